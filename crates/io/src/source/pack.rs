//! Reads the pieces of a plan into a minibatch.

use std::ops::Range;

use cinetik_core::{Array, Numbers, Result, Sequences, Value};
use parking_lot::Mutex;
use rayon::prelude::*;

use super::cursor::{Piece, Plan};
use crate::{Minibatch, MinibatchData, Samples, Selection, StreamInformation, Tolerance};

impl Piece {
    fn steps(&self, stream: usize) -> Range<usize> {
        self.steps.clone().unwrap_or_else(|| 0..self.chunk.length(self.sequence, stream))
    }

    fn read(&self, stream: usize, out: &mut Samples) -> Result<()> {
        self.chunk.read(Selection { sequence: self.sequence, stream, steps: self.steps(stream), seed: self.seed }, out)
    }

    fn read_all(&self, streams: &[StreamInformation]) -> Result<Vec<Samples>> {
        let read = |(i, stream)| {
            let mut samples = Samples::new(stream, 0, None)?;
            self.read(i, &mut samples).map(|()| samples)
        };
        streams.iter().enumerate().map(read).collect()
    }
}

impl Plan {
    /// For pieces that only need copying.
    pub fn copy(&self, streams: &[StreamInformation]) -> Result<Minibatch> {
        self.pack(streams, |_| None, |piece, stream, out| self.pieces[piece].read(stream, out))
    }

    /// Decodes the pieces in parallel. `None` if all were malformed and excused.
    pub fn decode(
        self,
        streams: &[StreamInformation],
        tolerance: &Tolerance,
        spares: &Spares,
    ) -> Result<Option<Minibatch>> {
        let results: Vec<_> = self.pieces.par_iter().map(|piece| piece.read_all(streams)).collect();
        let (mut pieces, mut decoded) = (Vec::new(), Vec::new());
        for (piece, result) in self.pieces.into_iter().zip(results) {
            match result {
                Ok(samples) => {
                    pieces.push(piece);
                    decoded.push(samples);
                }
                Err(error) => tolerance.excuse(error)?,
            }
        }
        let plan = Self { pieces, ..self };
        if decoded.is_empty() {
            return Ok(None);
        }
        let minibatch = plan.pack(streams, |i| spares.take(i), |piece, i, out| out.append(&decoded[piece][i]))?;
        spares.keep(&minibatch);
        Ok(Some(minibatch))
    }

    fn pack(
        &self,
        streams: &[StreamInformation],
        spare: impl Fn(usize) -> Option<Numbers>,
        append: impl Fn(usize, usize, &mut Samples) -> Result<()>,
    ) -> Result<Minibatch> {
        let begins: Vec<_> = self.pieces.iter().map(|piece| piece.begins).collect();
        let pack_stream = |i, stream| -> Result<_> {
            let lengths: Vec<_> = self.pieces.iter().map(|piece| piece.steps(i).len()).collect();
            let mut samples = Samples::new(stream, lengths.iter().sum(), spare(i))?;
            (0..self.pieces.len()).try_for_each(|piece| append(piece, i, &mut samples))?;
            let value = Value::packed(samples.into_array()?, Sequences::new(lengths).with_begins(&begins[..])?)?;
            Ok(MinibatchData::new(value, self.ends_sweep))
        };
        let named = streams.iter().enumerate().map(|(i, stream)| {
            let data =
                pack_stream(i, stream).map_err(|error| error.within(format_args!("stream '{}'", stream.name)))?;
            Ok((&stream.name, data))
        });
        named.collect()
    }
}

/// Recent minibatches, whose memory is used again once nobody else holds it. Fresh pages for a minibatch of images
/// would cost a third as much as decoding them.
#[derive(Default)]
pub(super) struct Spares(Mutex<Vec<(usize, Array)>>);

impl Spares {
    /// Those being decoded, the one in use, and the one before it.
    const MINIBATCHES: usize = 5;

    fn take(&self, stream: usize) -> Option<Numbers> {
        let mut arrays = self.0.lock();
        let free = arrays.iter().position(|(owner, array)| *owner == stream && !array.is_shared())?;
        arrays.remove(free).1.into_numbers()
    }

    fn keep(&self, minibatch: &Minibatch) {
        let mut arrays = self.0.lock();
        arrays.splice(..0, minibatch.iter().map(|(_, data)| data.value.data().clone()).enumerate());
        arrays.truncate(Self::MINIBATCHES * minibatch.iter().count());
    }
}

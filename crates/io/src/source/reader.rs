use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};

use cinetik_core::{Dictionary, Result, ensure, failed};

use super::builder::Options;
use super::cursor::{Cursor, Plan};
use super::pack::Spares;
use super::timeline::Timeline;
use crate::fault::warn;
use crate::fork::Unforkable;
use crate::pool::pool;
use crate::{Builder, Dealing, Deserializer, Minibatch, Shuffle, Source, StreamInformation, Worker};

/// With two under way, no thread idles while the last image of one is decoded.
const MINIBATCHES_AHEAD: usize = 2;
/// Data that repeats would fill a minibatch of any size, and memory with it.
const MAX_REPEATED: usize = 1 << 26;

/// Minibatches from one or more deserializers: shuffled, repeated, cut and shared out as its [`Builder`] says.
pub struct MinibatchSource {
    timeline: Timeline,
    cursor: Cursor,
    /// The minibatches that follow if `request` is repeated.
    ahead: VecDeque<Decoding>,
    request: Option<(usize, Worker)>,
    spares: Arc<Spares>,
}

struct Decoding {
    result: Receiver<Result<Option<Minibatch>>>,
    cursor_after: Cursor,
}

impl MinibatchSource {
    pub fn builder(deserializer: impl Deserializer) -> Builder {
        Builder::new(vec![Box::new(deserializer)])
    }

    pub(super) fn new(deserializer: Box<dyn Deserializer>, options: Options) -> Self {
        let timeline = Timeline::new(deserializer, options);
        Self { timeline, cursor: Cursor::default(), ahead: VecDeque::new(), request: None, spares: Arc::default() }
    }

    /// Minibatches of `samples` until the data ends. An error is the last item.
    pub fn minibatches(&mut self, samples: usize) -> impl Iterator<Item = Result<Minibatch>> {
        let mut has_failed = false;
        std::iter::from_fn(move || {
            let next = if has_failed { None } else { self.next_minibatch(samples).transpose() };
            has_failed |= matches!(next, Some(Err(_)));
            next
        })
    }

    fn next_copied(&mut self, samples: usize, worker: Worker) -> Result<Option<Minibatch>> {
        let before = self.cursor.bookmark();
        let plan = self.cursor.plan(&mut self.timeline, samples, worker);
        let copy = |plan: Plan| (!plan.pieces.is_empty()).then(|| plan.copy(self.timeline.streams())).transpose();
        plan.and_then(copy).inspect_err(|_| self.cursor = before)
    }

    fn next_decoded(&mut self, samples: usize, worker: Worker) -> Result<Option<Minibatch>> {
        loop {
            let Decoding { result, cursor_after } = match self.ahead.pop_front() {
                Some(decoding) => decoding,
                None => {
                    let mut cursor = self.cursor.clone();
                    let plan = cursor.plan(&mut self.timeline, samples, worker)?;
                    if plan.pieces.is_empty() {
                        self.cursor = cursor;
                        return Ok(None);
                    }
                    self.start_decoding(plan, cursor)?
                }
            };
            self.decode_ahead(&cursor_after, samples, worker);
            let result = result.recv().unwrap_or_else(|_| Err(failed!("a reader's thread has stopped")));
            let minibatch = result.inspect_err(|_| self.ahead.clear())?;
            self.cursor = cursor_after;
            // A worker whose whole share was damaged must not get ahead of the others, if they can do without it.
            if minibatch.is_some() || worker.dealing() == Dealing::Exact && worker.count() > 1 {
                return Ok(minibatch);
            }
        }
    }

    fn decode_ahead(&mut self, from: &Cursor, samples: usize, worker: Worker) {
        while self.ahead.len() < MINIBATCHES_AHEAD {
            let mut cursor = self.ahead.back().map_or(from, |last| &last.cursor_after).clone();
            // An error is dropped here, and met again when its minibatch is due.
            let plan = cursor.plan(&mut self.timeline, samples, worker).ok().filter(|plan| !plan.pieces.is_empty());
            let Some(Ok(decoding)) = plan.map(|plan| self.start_decoding(plan, cursor)) else { return };
            self.ahead.push_back(decoding);
        }
    }

    fn start_decoding(&self, plan: Plan, cursor_after: Cursor) -> Result<Decoding> {
        let (streams, tolerance) = (self.streams().to_vec(), self.timeline.options.tolerance.clone());
        let (spares, (sender, result)) = (self.spares.clone(), sync_channel(1));
        let job = Unforkable::new();
        pool()?.spawn_fifo(move || {
            _ = sender.send(plan.decode(&streams, &tolerance, &spares));
            drop((sender, job));
        });
        Ok(Decoding { result, cursor_after })
    }
}

impl Source for MinibatchSource {
    fn streams(&self) -> &[StreamInformation] {
        self.timeline.streams()
    }

    fn next_share(&mut self, samples: usize, worker: Worker) -> Result<Option<Minibatch>> {
        ensure!(samples > 0, "the minibatch size must be positive");
        let Options { max_samples, max_sweeps, .. } = self.timeline.options;
        let is_bounded = max_sweeps.is_some() || samples.min(max_samples.unwrap_or(samples)) <= MAX_REPEATED;
        ensure!(is_bounded, "without max_sweeps, a minibatch has up to {MAX_REPEATED} samples, not {samples}");
        let previous = self.request.replace((samples, worker));
        if previous != self.request {
            self.ahead.clear();
        }
        let (options, chunks) = (&self.timeline.options, self.timeline.chunk_count());
        if previous.is_none()
            && worker.dealing() == Dealing::Turns
            && options.shuffle != Shuffle::Off
            && options.truncation.is_none()
            && worker.rank() >= chunks
        {
            warn(format_args!(
                "worker {} gets no data: without mpiexec, shuffled data is shared out by chunk, and has {chunks}",
                worker.rank()
            ));
        }
        match self.timeline.cache.deserializer.decodes_on_read() {
            true => self.next_decoded(samples, worker),
            false => self.next_copied(samples, worker),
        }
    }

    fn checkpoint(&self) -> Result<Dictionary> {
        Ok(self.cursor.checkpoint())
    }

    fn restore(&mut self, checkpoint: &Dictionary) -> Result<()> {
        let restored = self.cursor.restored(&mut self.timeline, checkpoint);
        self.cursor = restored.map_err(|error| error.within("restoring a minibatch source"))?;
        self.ahead.clear();
        Ok(())
    }

    fn is_infinite(&self) -> bool {
        self.timeline.options.max_samples.is_none() && self.timeline.options.max_sweeps.is_none()
    }
}

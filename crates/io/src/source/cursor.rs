//! A place on the timeline, and the choice of each minibatch from there.

use std::ops::Range;
use std::sync::Arc;

use cinetik_core::{Dictionary, Result, ensure};

use super::Dealer;
use super::timeline::{Entry, Timeline, Window};
use crate::{Chunk, Dealing, Shuffle, Worker};

/// The only entry in CNTK's own checkpoints: the samples that have gone by.
const SAMPLES: &str = "minibatchSourcePosition";

/// A sequence of a minibatch, or some steps of one.
#[derive(Clone)]
pub(super) struct Piece {
    pub chunk: Arc<dyn Chunk>,
    pub sequence: usize,
    /// `None` for all that each stream has.
    pub steps: Option<Range<usize>>,
    pub begins: bool,
    pub seed: u64,
}

/// What goes into a minibatch.
#[derive(Default)]
pub(super) struct Plan {
    pub pieces: Vec<Piece>,
    pub ends_sweep: bool,
}

/// A sequence that truncation is working through.
#[derive(Clone)]
struct Lane {
    chunk_index: usize,
    /// Its `steps` are those still to come.
    rest: Piece,
    ends_sweep: bool,
}

/// Cheap to clone, which is how a source looks ahead and how it stays put on an error.
#[derive(Clone, Default)]
pub(super) struct Cursor {
    sweep: usize,
    first_chunk: usize,
    /// Among the entries of the window that `sweep` and `first_chunk` name.
    entry: usize,
    /// What has gone by in all sweeps, to any worker.
    sequences: usize,
    samples: usize,
    lanes: Vec<Option<Lane>>,
    /// Among how many the lanes were last shared.
    workers: Option<usize>,
    /// The window used last. It outlives its turn, so that the next finds shared chunks still loaded.
    window: Option<Arc<Window>>,
}

impl Cursor {
    /// The same place, without holding on to the window.
    pub fn bookmark(&self) -> Self {
        Self { window: None, ..self.clone() }
    }

    pub fn plan(&mut self, timeline: &mut Timeline, samples: usize, worker: Worker) -> Result<Plan> {
        match (timeline.options.truncation, worker.dealing()) {
            (Some(steps), dealing) => {
                let lanes = match dealing {
                    Dealing::Exact => (samples / steps).max(1),
                    Dealing::Plenty => (samples / steps).max(worker.count()),
                    Dealing::Turns => (samples / steps / worker.count()).max(1).saturating_mul(worker.count()),
                };
                self.plan_truncated(timeline, lanes, steps, worker)
            }
            (None, Dealing::Turns) => self.plan_in_turns(timeline, samples, worker),
            (None, _) => self.plan_whole(timeline, samples, worker),
        }
    }

    fn plan_whole(&mut self, timeline: &mut Timeline, samples: usize, worker: Worker) -> Result<Plan> {
        let (mut plan, mut room, mut dealer) = (Plan::default(), samples, Dealer::new(worker, self.sequences));
        while (room > 0 || dealer.wants_more())
            && let Some(entry) = self.peek(timeline)?
            && (entry.samples as usize <= room || dealer.wants_more())
        {
            if dealer.deal(entry.samples as usize) {
                plan.pieces.push(self.piece(timeline, entry));
            }
            room = room.saturating_sub(entry.samples as usize);
            plan.ends_sweep |= self.advance(timeline, entry)?;
        }
        Ok(plan)
    }

    fn plan_in_turns(&mut self, timeline: &mut Timeline, samples: usize, worker: Worker) -> Result<Plan> {
        let (mut plan, mut room, mut own_room) = (Plan::default(), samples, worker.share_of(samples));
        let is_shuffled = timeline.options.shuffle != Shuffle::Off;
        let is_left_out = is_shuffled && worker.rank() >= timeline.chunk_count();
        let wants_more = |plan: &Plan, own_room| !is_left_out && (own_room > 0 || plan.pieces.is_empty());
        // Passing over others' sequences while they fit leaves all workers in one place, if sequences are equally long.
        while (room > 0 || wants_more(&plan, own_room))
            && let Some(entry) = self.peek(timeline)?
        {
            let turn = if is_shuffled { self.first_chunk + entry.chunk as usize } else { self.sequences };
            let (is_own, size) = (worker.owns(turn), entry.samples as usize);
            let fits = if is_own { size <= own_room } else { size <= room || own_room > 0 };
            if !fits && !plan.pieces.is_empty() {
                break;
            }
            if is_own {
                plan.pieces.push(self.piece(timeline, entry));
                own_room = own_room.saturating_sub(size);
            }
            room = room.saturating_sub(size);
            let ends_sweep = self.advance(timeline, entry)?;
            // Where chunks are empty, a worker may find nothing in sweep after sweep.
            if ends_sweep && plan.ends_sweep && plan.pieces.is_empty() && is_shuffled {
                break;
            }
            plan.ends_sweep |= ends_sweep;
        }
        Ok(plan)
    }

    /// Every worker follows all lanes, so any worker's checkpoint serves them all.
    fn plan_truncated(&mut self, timeline: &mut Timeline, lanes: usize, steps: usize, worker: Worker) -> Result<Plan> {
        for i in 0..lanes {
            if self.lanes.get(i).is_some_and(Option::is_some) {
                continue;
            }
            let Some(entry) = self.peek(timeline)? else { break };
            let rest = Piece { steps: Some(0..entry.samples as usize), ..self.piece(timeline, entry) };
            let chunk_index = self.loaded().chunks[entry.chunk as usize].0;
            let lane = Lane { chunk_index, rest, ends_sweep: self.advance(timeline, entry)? };
            self.lanes.resize(self.lanes.len().max(i + 1), None);
            self.lanes[i] = Some(lane);
        }
        // Lanes that change hands start afresh, as the state that they carry stays with the worker who had them.
        let changes_hands = self.workers.replace(worker.count()).is_some_and(|before| before != worker.count());
        let mut plan = Plan::default();
        for (i, place) in self.lanes.iter_mut().enumerate() {
            let Some(Lane { rest, ends_sweep, .. }) = place else { continue };
            let Range { start, end } = rest.steps.clone().unwrap_or_default();
            let cut = end.min(start.saturating_add(steps));
            if worker.owns(i) {
                // State carries over by place in the minibatch, so empty sequences stand in for lanes that ran dry.
                if start > 0 {
                    plan.pieces.resize(i / worker.count(), Piece { steps: Some(0..0), begins: true, ..rest.clone() });
                }
                plan.pieces.push(Piece {
                    steps: Some(start..cut),
                    begins: start == 0 || changes_hands,
                    ..rest.clone()
                });
            }
            rest.steps = Some(cut..end);
            if cut == end {
                plan.ends_sweep |= *ends_sweep;
                *place = None;
            }
        }
        Ok(plan)
    }

    /// The next entry, with its window loaded, or `None` at the end of the data.
    fn peek(&mut self, timeline: &mut Timeline) -> Result<Option<Entry>> {
        loop {
            let reached = |limit: Option<usize>, count| limit.is_some_and(|limit| count >= limit);
            if reached(timeline.options.max_samples, self.samples) || reached(timeline.options.max_sweeps, self.sweep) {
                return Ok(None);
            }
            if self.window.as_ref().is_none_or(|window| (window.sweep, window.first) != (self.sweep, self.first_chunk))
            {
                // Keeping a whole window would double the memory, unless the next is made of the same chunks.
                self.window.take_if(|window| window.chunks.len() > 1 && window.chunks.len() < timeline.chunk_count());
                self.window = Some(Arc::new(timeline.window(self.sweep, self.first_chunk)?));
            }
            if let Some(&entry) = self.loaded().entries.get(self.entry) {
                return Ok(Some(entry));
            }
            ensure!(self.entry == 0, "the checkpoint is of other data: it lies past the end of a window");
            (self.sweep, self.first_chunk) = timeline.after(self.loaded());
        }
    }

    fn loaded(&self) -> &Window {
        self.window.as_ref().expect("peek has loaded the window")
    }

    fn piece(&self, timeline: &Timeline, entry: Entry) -> Piece {
        let (chunk, step) = (self.loaded().chunks[entry.chunk as usize].1.clone(), entry.step as usize);
        let steps = timeline.options.frame_mode.then_some(step..step + 1);
        let seed = timeline.seed(self.sweep).rotate_left(40) ^ self.sequences as u64;
        Piece { chunk, sequence: entry.sequence as usize, steps, begins: true, seed }
    }

    /// Steps over `entry`, and tells whether it was the last of a sweep.
    fn advance(&mut self, timeline: &mut Timeline, entry: Entry) -> Result<bool> {
        let sweep = self.sweep;
        self.samples += entry.samples as usize;
        self.sequences += 1;
        self.entry += 1;
        if self.entry == self.loaded().entries.len() {
            ((self.sweep, self.first_chunk), self.entry) = (timeline.after(self.loaded()), 0);
            // The chunks that are left in the sweep may all be empty.
            if self.sweep == sweep {
                self.peek(timeline)?;
            }
        }
        Ok(self.sweep > sweep)
    }

    pub fn checkpoint(&self) -> Dictionary {
        let lanes = self.lanes.iter().map(|lane| match lane {
            Some(Lane { chunk_index, rest, ends_sweep }) => Dictionary::new()
                .with("chunk", *chunk_index)
                .with("sequence", rest.sequence)
                .with("step", rest.steps.as_ref().map_or(0, |steps| steps.start))
                .with("seed", rest.seed as usize)
                .with("endsSweep", *ends_sweep),
            None => Dictionary::new(),
        });
        Dictionary::from_iter(self.workers.map(|workers| ("workers", workers)))
            .with(SAMPLES, self.samples)
            .with("sequences", self.sequences)
            .with("sweep", self.sweep)
            .with("firstChunk", self.first_chunk)
            .with("entry", self.entry)
            .with("lanes", lanes.collect::<Vec<_>>())
    }

    /// The cursor of `checkpoint`. It takes over this one's window, which spares loading that again.
    pub fn restored(&self, timeline: &mut Timeline, checkpoint: &Dictionary) -> Result<Self> {
        let count = |key| -> Result<usize> {
            let count = checkpoint.required(key)?;
            ensure!(count < usize::MAX / 2, "entry '{key}' is too large: {count}");
            Ok(count)
        };
        let mut cursor = Self { window: self.window.clone(), ..Self::default() };
        if !checkpoint.contains_key("sweep") {
            cursor.skip_to(timeline, count(SAMPLES)?)?;
            return Ok(cursor);
        }
        (cursor.samples, cursor.sequences) = (count(SAMPLES)?, count("sequences")?);
        (cursor.sweep, cursor.first_chunk, cursor.entry) = (count("sweep")?, count("firstChunk")?, count("entry")?);
        ensure!(cursor.first_chunk < timeline.chunk_count(), "the checkpoint is of other data, with more chunks");
        cursor.workers = checkpoint.optional("workers")?;
        cursor.peek(timeline)?;
        for lane in checkpoint.optional::<Vec<&Dictionary>>("lanes")?.unwrap_or_default() {
            cursor.lanes.push(if lane.is_empty() { None } else { Some(Lane::restored(timeline, lane)?) });
        }
        Ok(cursor)
    }

    /// Walks from the start until `samples` have gone by. Once one sweep is measured, whole ones are jumped.
    fn skip_to(&mut self, timeline: &mut Timeline, samples: usize) -> Result<()> {
        while self.samples < samples
            && let Some(entry) = self.peek(timeline)?
        {
            if self.advance(timeline, entry)? && self.sweep == 1 {
                self.sweep = (samples / self.samples).max(1);
                (self.samples, self.sequences) = (self.samples * self.sweep, self.sequences * self.sweep);
            }
        }
        Ok(())
    }
}

impl Lane {
    fn restored(timeline: &Timeline, saved: &Dictionary) -> Result<Self> {
        let (chunk_index, sequence, step) =
            (saved.required("chunk")?, saved.required("sequence")?, saved.required("step")?);
        ensure!(timeline.options.truncation.is_some(), "the checkpoint is of a source with truncation");
        ensure!(chunk_index < timeline.chunk_count(), "the checkpoint is of other data, with more chunks");
        let chunk = timeline.cache.get(chunk_index)?;
        ensure!(sequence < chunk.sequence_count(), "the checkpoint is of other data, with more sequences");
        let length = (0..timeline.streams().len()).map(|stream| chunk.length(sequence, stream)).min().unwrap_or(0);
        ensure!(step < length, "the checkpoint is of other data, with longer sequences");
        let seed = saved.required::<usize>("seed")? as u64;
        let rest = Piece { chunk, sequence, steps: Some(step..length), begins: false, seed };
        Ok(Self { chunk_index, rest, ends_sweep: saved.required("endsSweep")? })
    }
}

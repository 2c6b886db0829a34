//! Moves a primitive into the map that first reads its result: an activation ends a product, an update ends a
//! gradient, and a gather needs no buffer.

use cinetik_ir::Op;
use cinetik_ir::plan::{Buffer, Home, Instruction, Step, Task, View};

use super::{Job, Map, Read};

/// Merges within runs of jobs that have the same key, and leaves `None` where a job has moved.
pub fn merge<Key: PartialEq>(jobs: &mut [(Key, Option<Job>)], buffers: &[Buffer]) {
    let (mut readers, mut writers) = (vec![Vec::new(); buffers.len()], vec![Vec::new(); buffers.len()]);
    for (at, job) in jobs.iter().enumerate().filter_map(|(at, job)| Some((at, job.1.as_ref()?))) {
        job.reads().into_iter().for_each(|view| readers[view.buffer].push(at));
        job.writes().iter().for_each(|view| writers[view.buffer].push(at));
    }
    for at in 0..jobs.len() {
        let (earlier, [(key, Some(Job::Map(map))), ..]) = jobs.split_at_mut(at) else { continue };
        for read in 0..map.reads.len() {
            let Read::Memory(View { buffer, .. }) = map.reads[read] else { continue };
            let &[source] = &writers[buffer][..] else { continue };
            let Some((same, Some(Job::Map(producer)))) = earlier.get(source) else { continue };
            let is_overwritten = |view: &View| writers[view.buffer].iter().any(|writer| (source..=at).contains(writer));
            let can_wait = readers[buffer][0] == at && !producer.reads[0].views().iter().any(is_overwritten);
            if same == key && can_wait && fits(producer, map, read, &buffers[buffer]) {
                let is_needed = readers[buffer].len() > 1 || matches!(buffers[buffer].home, Home::Output(_));
                take_in(map, read, producer.reads[0].clone(), is_needed);
                earlier[source].1 = None;
            }
        }
    }
}

fn fits(producer: &Map, map: &Map, read: usize, buffer: &Buffer) -> bool {
    let Read::Memory(view) = &map.reads[read] else { return false };
    let is_whole = |view: &View| view.is_dense(buffer.space) && view.width() == buffer.width;
    let reads_buffer = |other: &&Read| other.views().iter().any(|other| other.buffer == view.buffer);
    let can_host = match &producer.reads[..] {
        // What can fail must stay before the assignments.
        [Read::Element(kernel)] => !matches!(kernel.task, Task::Primitive(Op::Gather)),
        [Read::Core(..)] => map.core().is_none() && !map.needs_teams(),
        _ => false,
    };
    can_host
        && (producer.fused.steps.len(), producer.shares) == (2, 1)
        && is_whole(&producer.writes[0])
        && (map.space == buffer.space && is_whole(view) && view.line().0 == map.fused.width)
        && map.reads.iter().filter(reads_buffer).count() == 1
}

fn take_in(map: &mut Map, read: usize, computed: Read, is_needed: bool) {
    let old = std::mem::replace(&mut map.reads[read], computed);
    let loaded = map.fused.steps.iter().position(|step| step.instruction == Instruction::Load(read));
    if let (Read::Memory(view), Some(value), true) = (old, loaded, is_needed) {
        map.writes.push(view);
        let store = Instruction::Store { write: map.writes.len() - 1, value };
        map.fused.steps.push(Step { instruction: store, wide: map.fused.steps[value].wide });
    }
}

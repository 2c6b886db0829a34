//! A trainer's checkpoint, in CNTK's two files: the model, and beside it `.ckp` with all else.
//!
//! Two files cannot be replaced at once. So both are first written under names that end in `.next`, the state last,
//! and then renamed, the state last. A `.ckp.next` thus means that the new pair is whole, wherever its model lies.

use std::fs;
use std::path::{Path, PathBuf};

use cinetik_core::{Dictionary, Error, Result, ensure};
use cinetik_formats::v2::Restoration;
use cinetik_formats::{atomic, dictionary};
use cinetik_graph::execute::Carried;
use cinetik_graph::{Function, Item};

use super::Trainer;
use crate::distributed::Team;
use crate::distributed::checkpoint::LOCAL;
use crate::{Learner, profiler};

const VERSION: usize = 1;
/// How often each random op has drawn. CNTK ignores this entry.
const DRAWS: &str = "RandomDraws";
/// What recurrences take over to the next minibatch, which CNTK neither saves nor reads.
const CARRIED: &str = "CarriedState";
/// For each of several workers, its own draws, external state and part of each learner. CNTK ignores this too.
const WORKERS: &str = "Workers";
const LEARNERS: &str = "Learners";
const EXTERNAL: &str = "ExternalState";

pub(crate) fn random_ops(function: &Function) -> impl Iterator<Item = Function> {
    function.search(usize::MAX).into_iter().filter_map(|item| match item {
        Item::Function(op) if !op.is_block() && op.attributes().contains_key("rngSeed") => Some(op),
        _ => None,
    })
}

/// The names of one checkpoint's files.
pub(crate) struct Files {
    /// The model, and the state.
    settled: [PathBuf; 2],
    next: [PathBuf; 2],
}

pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

impl Files {
    pub fn of(model: &Path) -> Self {
        // A link stays a link: what it points to is replaced.
        let settled = [model.to_owned(), with_suffix(model, ".ckp")].map(|path| path.canonicalize().unwrap_or(path));
        Self { next: settled.clone().map(|path| with_suffix(&path, ".next")), settled }
    }

    /// The latest pair that belongs together.
    fn current(&self) -> [&Path; 2] {
        let ([model, state], [next_model, next_state]) = (&self.settled, &self.next);
        match (next_model.exists(), next_state.exists()) {
            (true, true) => [next_model, next_state],
            (false, true) => [model, next_state],
            (_, false) => [model, state],
        }
    }

    pub fn exist(&self) -> bool {
        self.current().iter().all(|path| path.exists())
    }

    /// Gives a whole new pair its names.
    fn settle(&self) -> Result<()> {
        for (next, settled) in self.next.iter().zip(&self.settled) {
            if self.next[1].exists() && next.exists() {
                fs::rename(next, settled).map_err(Error::io(settled))?;
                atomic::sync_folder(settled)?;
            }
        }
        Ok(())
    }

    fn replace(&self, contents: [&Dictionary; 2]) -> Result<()> {
        self.settle()?;
        let model = dictionary::stage(contents[0], &self.next[0])?;
        let state = dictionary::stage(contents[1], &self.next[1])?;
        model.commit()?;
        state.commit()?;
        self.settle()
    }
}

impl Trainer {
    /// Saves the model at `path`, and the learners and the caller's own `external` state at `path` + `.ckp`.
    ///
    /// After a crash or a full disk, restoring finds the old checkpoint or the new one, whole.
    ///
    /// With distributed learners all workers call this together, and the main one writes what each has.
    pub fn save_checkpoint(&self, path: impl AsRef<Path>, external: Dictionary) -> Result<()> {
        let _span = profiler::span("Checkpoint");
        self.synchronize()?;
        let draws: Vec<_> = random_ops(&self.function).map(|op| op.draws() as usize).collect();
        let own = Dictionary::new().with(DRAWS, draws).with(EXTERNAL, external);
        let own = own.with(CARRIED, self.carried.checkpoint(&self.function)?);
        let with_learners = |entry: fn(&Learner) -> Result<Dictionary>| {
            Result::<_>::Ok(own.clone().with(LEARNERS, self.learners.iter().map(entry).collect::<Result<Vec<_>>>()?))
        };
        let write = |workers: Vec<Dictionary>| {
            let mut state = with_learners(Learner::shared_checkpoint)?;
            state.extend((!workers.is_empty()).then(|| (WORKERS.into(), workers.into())));
            let state = state.with("Version", VERSION).with("DistributedState", Dictionary::new());
            Files::of(path.as_ref()).replace([&cinetik_formats::v2::to_dictionary(&self.function)?, &state])
        };
        match &self.team {
            Some(team) => team.save(&with_learners(Learner::own_checkpoint)?, write),
            None => write(Vec::new()),
        }
    }

    /// Goes on from a checkpoint, and returns its external state. A failure changes nothing.
    ///
    /// Any number of workers may restore it. Each gets what the worker of its rank saved, or else the main worker's.
    pub fn restore_checkpoint(&self, path: impl AsRef<Path>) -> Result<Dictionary> {
        self.restore_checkpoint_with(path.as_ref(), |_| Ok(()))
    }

    /// The same, if `accept` takes the external state once all else is known to fit.
    pub(crate) fn restore_checkpoint_with(
        &self,
        path: &Path,
        accept: impl FnOnce(&Dictionary) -> Result<()>,
    ) -> Result<Dictionary> {
        let files = Files::of(path);
        let [model_path, state_path] = files.current();
        let (model, state) = (Restoration::from_file(&self.function, model_path)?, dictionary::load(state_path)?);
        let restore_state = || {
            let (version, stored) =
                (state.optional("Version")?.unwrap_or(0), state.required::<Vec<&Dictionary>>(LEARNERS)?);
            ensure!(version <= VERSION, "the checkpoint has version {version}, and {VERSION} is the latest known");
            let (found, wanted) = (stored.len(), self.learners.len());
            ensure!(found == wanted, "the checkpoint has {found} learners, but the trainer has {wanted}");
            let workers: Vec<&Dictionary> = state.optional(WORKERS)?.unwrap_or_default();
            let parts = workers.iter().map(|it| it.required(LEARNERS)).collect::<Result<Vec<Vec<&Dictionary>>>>()?;
            ensure!(parts.iter().all(|it| it.len() == wanted), "a worker's state is not that of {wanted} learners");
            let rank = self.communicator().map_or(0, |communicator| communicator.rank());
            let mut restorations = Vec::new();
            for (index, (learner, shared)) in self.learners.iter().zip(stored).enumerate() {
                let parts: Vec<_> = parts.iter().map(|parts| parts[index]).collect();
                let wrapper = parts.get(rank).copied().filter(|own| own.contains_key(LOCAL)).unwrap_or(shared);
                let local = wrapper.optional(LOCAL)?.unwrap_or(wrapper);
                let distributed = learner.distributed_restoration(shared, &parts)?;
                restorations.push((learner, local, learner.restoration(local)?, distributed));
            }
            let own = workers.get(rank).copied().unwrap_or(&state);
            let external: &Dictionary = own.required(EXTERNAL)?;
            let draws: Vec<usize> = own.optional(DRAWS)?.unwrap_or_default();
            let carried: Vec<&Dictionary> = own.optional(CARRIED)?.unwrap_or_default();
            let carried = Carried::restored(&self.function, &carried)?;
            accept(external)?;
            restorations.iter().try_for_each(|(learner, local, ..)| learner.restore_user(local))?;
            for (_, _, local, distributed) in restorations {
                local.apply();
                distributed();
            }
            self.carried.set(&carried);
            self.team.iter().for_each(Team::part);
            Ok::<_, Error>((external.clone(), draws))
        };
        let (external, draws) = restore_state().map_err(|error| error.within(state_path.display()))?;
        model.apply()?;
        random_ops(&self.function).zip(draws).for_each(|(op, draws)| op.set_draws(draws as u64));
        Ok(external)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crash_at_any_point_of_a_save_leaves_a_matching_pair() {
        let numbered = |number: usize| Dictionary::new().with("number", number);
        for steps_done in 0..=4 {
            let folder = tempfile::tempdir().unwrap();
            let files = Files::of(&folder.path().join("model"));
            let numbers =
                || files.current().map(|path| dictionary::load(path).unwrap().required::<usize>("number").unwrap());
            files.replace([&numbered(1); 2]).unwrap();
            for step in 0..steps_done {
                match step {
                    0 | 1 => dictionary::save(&numbered(2), &files.next[step]).unwrap(),
                    _ => fs::rename(&files.next[step - 2], &files.settled[step - 2]).unwrap(),
                }
            }
            assert_eq!(numbers(), [if steps_done < 2 { 1 } else { 2 }; 2]);
            files.replace([&numbered(3); 2]).unwrap();
            assert_eq!((numbers(), fs::read_dir(folder.path()).unwrap().count()), ([3; 2], 2));
        }
    }
}

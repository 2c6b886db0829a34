//! Turns an instance's units into a script of launches, each after those that it needs.

use cinetik_core::Result;
use cinetik_ir::plan::Home;

use super::Instance;
use crate::driver::{Function, Node};
use crate::generate::{Action, Arg, Field, Launch, Timing, Unit};
use crate::run::script::{Entry, Mark, Script};
use crate::run::{Loaded, order};

impl Instance {
    fn node(&self, loaded: &Loaded, launch: &Launch, function: Function, step: Option<usize>) -> Result<Node> {
        let field = |field| self.packet.address() + self.layout.place(field);
        let args = launch.args.iter().map(|arg| match (*arg, step) {
            (Arg::Buffer(buffer), _) => self.fixed_address(loaded, buffer),
            (Arg::Field(Field::Rows(steps)), Some(step)) => field(Field::Starts(steps)) + 4 * step as u64,
            (Arg::Field(other), _) => field(other),
        });
        let overlaps = loaded.context.properties.version.0 >= 9 && !launch.writes_packet;
        let mut node = Node { function, geometry: launch.geometry, args: args.collect(), after: Vec::new(), overlaps };
        if launch.cluster > 1 {
            let resident = loaded.context.resident_clusters(&node)?.max(1);
            node.geometry.grid[0] = node.geometry.grid[0].min(resident * launch.cluster);
        }
        Ok(node)
    }

    fn transfers(&self) -> [Node; 2] {
        let node = |index: usize, args: Vec<u64>| {
            let geometry = self.work.transfers[index].geometry;
            Node { function: self.functions[index], geometry, args, after: Vec::new(), overlaps: false }
        };
        let (packet, results) = (self.packet.address(), self.workspace.address());
        let outgoing = self.outgoing.address();
        let first = node(0, vec![packet, outgoing, outgoing + self.layout.bytes(&self.capacity) as u64]);
        [first, node(1, vec![self.report.address(), packet, results, results + self.storage.reported_bytes as u64])]
    }

    /// The report goes out as soon as it can, so that the host readies the next call while this one's gradients run.
    pub(super) fn script(&self, loaded: &Loaded, with_weights: bool) -> Result<Script> {
        let mut functions = self.functions[2..].iter().copied();
        let with_functions = |unit: &'_ Unit| -> Vec<Option<Function>> {
            unit.actions.iter().map(|action| action.launch().and_then(|_| functions.next())).collect()
        };
        let all = self.work.units.iter().zip(self.work.units.iter().map(with_functions));
        let (units, functions): (Vec<&Unit>, Vec<_>) =
            all.filter(|it| with_weights || it.0.timing != Timing::WhenWeightsChange).unzip();
        let mut needs = order::needs(&units, &self.work.buffers, &self.storage.regions);
        let is_reported =
            |&buffer: &usize| matches!(self.work.buffers[buffer].home, Home::Output(it) if self.work.reported[it]);
        needs.push(
            (0..units.len()).filter(|&at| units[at].can_fail || units[at].writes.iter().any(is_reported)).collect(),
        );
        order::reduce(&mut needs);

        let ([packet, report], mut script) = (self.transfers(), Script::default());
        let (start, mut ends) = (self.has_small_packet().then(|| script.launch(packet, [])), Vec::<Mark>::new());
        let after = |needs: &[usize], ends: &[Mark]| -> Vec<Mark> {
            if needs.is_empty() { Vec::from_iter(start) } else { needs.iter().map(|&need| ends[need]).collect() }
        };
        let reporting = &needs[units.len()];
        for at in 0..=units.len() {
            if at == reporting.first().map_or(0, |last| last + 1) {
                script.launch(report.clone(), after(reporting, &ends));
            }
            let Some(unit) = units.get(at) else { break };
            let steps: Vec<Option<usize>> = match unit.timing {
                Timing::EachStep { steps, forward: true, .. } => {
                    (0..self.capacity.bound(steps).steps).map(Some).collect()
                }
                Timing::EachStep { steps, .. } => (0..self.capacity.bound(steps).steps).rev().map(Some).collect(),
                _ => vec![None],
            };
            let mut before = after(&needs[at], &ends);
            for step in steps {
                for (action, function) in unit.actions.iter().zip(&functions[at]) {
                    before = vec![match (action, *function) {
                        (Action::Launch(launch), Some(function)) => {
                            script.launch(self.node(loaded, launch, function, step)?, before)
                        }
                        (Action::Library(kernel), _) => script.push(Entry::Library(kernel.clone())),
                        (Action::Host(kernel), _) => script.push(Entry::Host(kernel.clone(), step)),
                        (Action::Launch(_), None) => unreachable!("every launch has a function"),
                    }];
                }
            }
            ends.push(before[0]);
        }
        Ok(script)
    }
}

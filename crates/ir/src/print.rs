//! Programs and plans as text.

use std::fmt::{self, Display, Formatter};

use crate::plan::{Home, Instruction, Kernel, Plan, Schedule, Task, View};
use crate::{Id, Op, Program, Signature, Space, Type};

fn join<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Display for Id {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

impl Display for Space {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Single => f.write_str("1"),
            Self::Given(index) => write!(f, "rows{index}"),
            Self::Touched(index) => write!(f, "touched{index}"),
        }
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.space == Space::Single {
            write!(f, "{}", self.shape)
        } else {
            write!(f, "{} x {}", self.space, self.shape)
        }
    }
}

impl Signature {
    fn name(&self, op: &Op) -> String {
        match op {
            Op::Const(bits) => f64::from_bits(*bits).to_string(),
            Op::Map(function) => format!("{function:?}"),
            Op::Rows { map, .. } => format!("Rows[{:?}]", self.maps[map.0]),
            Op::Conv { pass, window, .. } => format!("Conv{pass:?}{:?}", window.size.0),
            Op::Pool { kind, window } => format!("Pool{kind:?}{:?}", window.size.0),
            Op::Host(index) => format!("Host[{:?}]", self.hosts[*index].name()),
            _ => format!("{op:?}"),
        }
    }
}

impl Program {
    pub(crate) fn line(&self, id: Id) -> String {
        let node = &self[id];
        format!("{id}: {} = {} {}", node.ty, self.signature.name(&node.op), join(&node.args))
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.ids().try_for_each(|id| writeln!(f, "{}", self.line(id)))?;
        writeln!(f, "return {}", join(&self.outputs))
    }
}

impl Plan {
    /// One line that says what a kernel computes, from what and into what.
    pub fn describe(&self, kernel: &Kernel) -> String {
        let view = |view: &View| {
            let (name, index) = match self.buffers[view.buffer].home {
                Home::Input(index) => ("input", index),
                Home::Output(index) => ("output", index),
                Home::Literal(index) => ("literal", index),
                Home::Scalars => ("scalar", view.offset),
                Home::Kept { .. } => ("kept", view.buffer),
                Home::Scratch { .. } => ("scratch", view.buffer),
                Home::Local { .. } => ("local", view.buffer),
            };
            format!("{name}{index}{}", view.shape)
        };
        let task = match &kernel.task {
            Task::Primitive(op) => self.signature.name(op),
            Task::Fused(fused) => {
                let names = fused.steps.iter().filter_map(|step| match step.instruction {
                    Instruction::Apply(function, _) => Some(format!("{function:?}")),
                    Instruction::Reduce(kind, _) => Some(format!("Reduce{kind:?}")),
                    _ => None,
                });
                format!("Fused[{}]", join(names))
            }
        };
        format!("{} = {task} {}", join(kernel.writes.iter().map(view)), join(kernel.reads.iter().map(view)))
    }
}

impl Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for stage in &self.stages {
            match stage.schedule {
                Schedule::Weights => writeln!(f, "when weights change:"),
                Schedule::Whole => writeln!(f, "once:"),
                Schedule::Rows(space) => writeln!(f, "for blocks of {space}:"),
                Schedule::Loop { steps, forward: true } => writeln!(f, "loop forward over {steps}:"),
                Schedule::Loop { steps, forward: false } => writeln!(f, "loop backward over {steps}:"),
            }?;
            stage.kernels.iter().try_for_each(|kernel| writeln!(f, "    {}", self.describe(kernel)))?;
        }
        Ok(())
    }
}

//! The steps of a fused kernel as C++, wherever its operands live.

use cinetik_ir::plan::{Fused, Instruction};

use super::THREADS;
use super::source::{functor, number};

/// The most elements of a line that a thread keeps in registers. Longer lines are read again for each reduction.
const MOST_HELD: usize = 16;

/// A fused kernel's steps, and the C++ for its memory in terms of `line`, `col` and the element's number `e`.
pub struct Body<'a> {
    pub fused: &'a Fused,
    /// An expression for each read.
    pub loads: Vec<String>,
    /// For each write, the places to store to.
    pub stores: Vec<Vec<String>>,
}

impl Body<'_> {
    /// The value of a step that neither reduces nor stores, given the names of the earlier ones.
    fn value(&self, step: usize, name: &dyn Fn(usize) -> String) -> Option<String> {
        let instruction = &self.fused.steps[step].instruction;
        match *instruction {
            Instruction::Load(read) => Some(self.loads[read].clone()),
            Instruction::Const(bits) => Some(number(f64::from_bits(bits))),
            Instruction::Apply(function, _) => {
                let args: Vec<String> = instruction.operands().iter().map(|&operand| name(operand)).collect();
                Some(format!("{function:?}({})", args.join(", ")))
            }
            Instruction::Reduce(..) | Instruction::Store { .. } => None,
        }
    }

    /// The stores for each element, or those for each line.
    fn store(&self, wide: bool, name: &dyn Fn(usize) -> String) -> String {
        let stores =
            self.fused.steps.iter().filter(|step| step.wide == wide).filter_map(|step| match step.instruction {
                Instruction::Store { write, value } => {
                    Some(self.stores[write].iter().map(move |to| format!("{to} = {};\n", name(value))))
                }
                _ => None,
            });
        stores.flatten().collect()
    }

    /// Defines `tail`, for a kernel whose elements do not depend on one another.
    pub fn tail(&self) -> String {
        let width = self.fused.width.max(1);
        let locate = format!("const I line = e / {width}, col = e % {width};\n");
        let loads: String =
            self.loads.iter().enumerate().map(|(read, load)| format!("v[{read}] = {load};\n")).collect();
        let name = |step: usize| match self.fused.steps[step].instruction {
            Instruction::Load(read) => format!("v[{read}]"),
            _ => format!("s{step}"),
        };
        let computed = (0..self.fused.steps.len())
            .filter(|&step| !matches!(self.fused.steps[step].instruction, Instruction::Load(_)));
        let values: String =
            computed.filter_map(|step| Some(format!("const T s{step} = {};\n", self.value(step, &name)?))).collect();
        format!(
            "const auto tail = make_tail<{}>([&](I e, T core, T* v) {{\n{locate}{loads}}}, \
             [&](I e, const T* v) {{\n{locate}{values}{}if (col == 0) {{\n{}}}\n}});\n",
            self.loads.len(),
            self.store(true, &name),
            self.store(false, &name),
        )
    }

    /// Statements in which each `team` adjacent threads do one line: the first team line `first`, and none from `end` on.
    ///
    /// All threads must come here. Those without a line or an element repeat the last one's work, and store nothing.
    pub fn in_teams(&self, team: usize, first: &str, end: &str) -> String {
        let (steps, width) = (&self.fused.steps, self.fused.width);
        let turns = width.div_ceil(team);
        let held = (1..=MOST_HELD).contains(&turns);
        let name = |step: usize| if held && steps[step].wide { format!("s{step}[i]") } else { format!("s{step}") };
        let each = |statements: String| {
            let unroll = if held { "UNROLL" } else { "_Pragma(\"unroll 4\")" };
            format!(
                "{unroll} for (I i = 0; i < {turns}; i++) {{\nconst bool real = {} || i * {team} + lane < {width};\n\
                 const I col = real ? i * {team} + lane : {}, e = line * {width} + col;\n{statements}}}\n",
                width % team == 0,
                width.saturating_sub(1),
            )
        };
        // A step's level is the number of reductions that must come before it, one after another.
        let mut levels: Vec<usize> = Vec::new();
        for step in steps {
            let before = step.instruction.operands().iter().map(|&operand| levels[operand]).max().unwrap_or(0);
            levels.push(before + usize::from(matches!(step.instruction, Instruction::Reduce(..))));
        }
        let last = levels.iter().copied().max().unwrap_or(0);

        let mut text = format!(
            "const I lane = threadIdx.x % {team}, wanted = {first} + threadIdx.x / {team};\n\
             const bool live = wanted < {end};\nconst I line = live ? wanted : {end} - 1, col = 0, e = line * {width};\n"
        );
        let mut again = String::new();
        for level in 0..=last {
            let mut wide = String::new();
            for step in (0..steps.len()).filter(|&step| levels[step] == level) {
                match self.value(step, &name) {
                    Some(value) if !steps[step].wide => text += &format!("const T s{step} = {value};\n"),
                    Some(value) if held => {
                        text += &format!("T s{step}[{turns}];\n");
                        wide += &format!("s{step}[i] = {value};\n");
                    }
                    Some(value) => again += &format!("const T s{step} = {value};\n"),
                    None => {}
                }
            }
            let (mut across_lanes, mut across_warps) = (String::new(), String::new());
            for step in (0..steps.len()).filter(|&step| levels[step] == level + 1) {
                let Instruction::Reduce(kind, operand) = steps[step].instruction else { continue };
                let (function, combine) = (kind.combine(), functor(kind.combine()));
                text += &format!("T s{step} = {};\n", number(kind.identity()));
                wide += &format!("if (real) s{step} = {function:?}({}, s{step});\n", name(operand));
                across_lanes += &format!("s{step} = across_lanes<{team}>(s{step}, {combine});\n");
                if team > 32 {
                    across_lanes += &format!(
                        "__shared__ T w{step}[{}];\nif (lane % 32 == 0) w{step}[threadIdx.x / 32] = s{step};\n",
                        THREADS / 32
                    );
                    across_warps += &format!("s{step} = across_warps<{team}>(w{step}, {combine});\n");
                }
            }
            if !wide.is_empty() {
                text += &each(format!("{again}{wide}"));
            }
            if level < last {
                text += &format!("{across_lanes}{}{across_warps}", if team > 32 { "__syncthreads();\n" } else { "" });
            }
        }
        text += &each(format!("{again}if (live && real) {{\n{}}}\n", self.store(true, &name)));
        // A value for the whole line may overwrite one that the team has just read.
        let meet = if team > 32 { "__syncthreads();" } else { "__syncwarp();" };
        let narrow = self.store(false, &name);
        text + &if narrow.is_empty() { narrow } else { format!("{meet}\nif (live && lane == 0) {{\n{narrow}}}\n") }
    }
}

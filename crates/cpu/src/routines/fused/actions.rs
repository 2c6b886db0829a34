//! Turns a fused kernel's steps into actions on places.

use cinetik_ir::plan::{Instruction, Kernel, Step, View};
use cinetik_ir::{Reduction, Scalar, Space};

use super::scattered::Scattered;

/// Up to this many elements, starting on a line costs about as much as working through it.
const SHORT_LINE: usize = 64;

/// Where an action finds or leaves a value.
pub enum Place {
    /// A view, and the distance between its lines.
    Matrix(View, usize),
    Register {
        wide: bool,
    },
    Const(f64),
    /// A short line that is the same for all, laid out once for a whole tile, so that loops need not stop at each line.
    Repeated(View),
}

pub enum Action {
    Apply(Scalar, [usize; 3]),
    Reduce(Reduction, usize),
    /// The sum of each line of a product.
    Dot([usize; 2]),
    /// From a view that is no matrix, or a transposed one.
    Fetch(Scattered),
    Put(Scattered),
}

/// Merges each product that only a sum uses into that sum. The product's step stays, unused. The sum of a line of
/// products is written as a product that is not wide, of operands that are.
pub fn with_multiply_adds(steps: &[Step]) -> Vec<Step> {
    let mut uses = vec![0; steps.len()];
    steps.iter().flat_map(|step| step.instruction.operands()).for_each(|&operand| uses[operand] += 1);
    let merge = |step: &Step| {
        if let Instruction::Reduce(Reduction::Sum, product) = step.instruction
            && let instruction @ Instruction::Apply(Scalar::Mul, [a, b, _]) = steps[product].instruction
        {
            return (uses[product] == 1 && steps[a].wide && steps[b].wide).then_some(Step { instruction, wide: false });
        }
        let (merged, terms, products) = match step.instruction {
            Instruction::Apply(Scalar::Add, terms) => (Scalar::MulAdd, terms, 0..2),
            Instruction::Apply(Scalar::Sub, terms) => (Scalar::MulSub, terms, 1..2),
            _ => return None,
        };
        products.into_iter().find_map(|i| match steps[terms[i]] {
            Step { instruction: Instruction::Apply(Scalar::Mul, [a, b, _]), wide }
                if wide == step.wide && uses[terms[i]] == 1 =>
            {
                Some(Step { instruction: Instruction::Apply(merged, [a, b, terms[1 - i]]), wide })
            }
            _ => None,
        })
    };
    steps.iter().map(|step| merge(step).unwrap_or(*step)).collect()
}

/// The distance between a view's lines, if vector loops can work in it.
fn in_place(view: &View, space: Space) -> Option<usize> {
    view.matrix(space).filter(|_| view.line().0 == 1 || view.line().1 <= 1)
}

/// Gives each step's value a place, and lists the actions that compute them.
pub fn allocate(steps: &[Step], kernel: &Kernel) -> (Vec<Place>, Vec<(Action, usize)>) {
    let (mut last_use, mut stored) = (vec![None; steps.len()], vec![None; steps.len()]);
    for (index, step) in steps.iter().enumerate().rev() {
        if let Instruction::Store { write, value } = step.instruction {
            (last_use[index], stored[value]) = (Some(index), Some(write));
        }
        if last_use[index].is_some() {
            step.instruction.operands().iter().for_each(|&operand| _ = last_use[operand].get_or_insert(index));
        }
    }
    let is_read_after = |view: &View, index: usize| {
        let loads = |step: &Step| matches!(step.instruction, Instruction::Load(read) if kernel.reads[read].buffer == view.buffer);
        steps.iter().zip(&last_use).any(|(step, last)| loads(step) && *last > Some(index))
    };

    let (mut places, mut actions, mut free) = (Vec::new(), Vec::new(), [Vec::new(), Vec::new()]);
    let (mut place_of, mut written) = (vec![0; steps.len()], vec![false; kernel.writes.len()]);
    for (index, step) in steps.iter().enumerate().filter(|(index, _)| last_use[*index].is_some()) {
        for &operand in step.instruction.operands() {
            if let (Place::Register { wide }, true) = (&places[place_of[operand]], last_use[operand] == Some(index))
                && !free[usize::from(*wide)].contains(&place_of[operand])
            {
                free[usize::from(*wide)].push(place_of[operand]);
            }
        }
        let matrix = |view: &View| in_place(view, kernel.space).map(|stride| Place::Matrix(view.clone(), stride));
        let (place, action) = match step.instruction {
            Instruction::Const(bits) => (Some(Place::Const(f64::from_bits(bits))), None),
            Instruction::Load(read) => match matrix(&kernel.reads[read]) {
                None => (None, Some(Action::Fetch(Scattered::new(&kernel.reads[read])))),
                Some(Place::Matrix(view, 0)) if (2..=SHORT_LINE).contains(&view.line().0) => {
                    (Some(Place::Repeated(view)), None)
                }
                place => (place, None),
            },
            Instruction::Store { write, value } => {
                if !written[write] {
                    actions.push((Action::Put(Scattered::new(&kernel.writes[write])), place_of[value]));
                }
                continue;
            }
            Instruction::Apply(_, [x, y, _]) if steps[x].wide && !step.wide => {
                (None, Some(Action::Dot([place_of[x], place_of[y]])))
            }
            Instruction::Apply(function, args) => (None, Some(Action::Apply(function, args.map(|arg| place_of[arg])))),
            Instruction::Reduce(kind, x) => (None, Some(Action::Reduce(kind, place_of[x]))),
        };
        // A value that will be stored is computed right there, unless what is there now is still needed.
        let place = place.or_else(|| {
            let write = stored[index].filter(|&write| !is_read_after(&kernel.writes[write], index))?;
            matrix(&kernel.writes[write]).inspect(|_| written[write] = true)
        });
        let reused = if place.is_none() { free[usize::from(step.wide)].pop() } else { None };
        place_of[index] = reused.unwrap_or_else(|| {
            places.push(place.unwrap_or(Place::Register { wide: step.wide }));
            places.len() - 1
        });
        actions.extend(action.map(|action| (action, place_of[index])));
    }
    (places, actions)
}

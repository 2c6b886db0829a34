use std::cell::RefCell;
use std::ops::Deref;
use std::sync::Arc;

use cinetik_core::{Result, Shape, failed};
use cinetik_ir::{self as ir, Builder, Id, Program, Role, RowMap, Space};
use rustc_hash::{FxHashMap, FxHashSet};

use super::flat::{Action, Flat};
use super::wiring::{Feed, Tail, TailSource, Wiring};
use super::{Lowering, user};
use crate::{Type, Variable};

/// A program in which a graph has been lowered, and to which more may be added. It has every method of [`Builder`].
pub struct Draft {
    lowering: Lowering,
    slots: Vec<Option<Id>>,
    /// By a variable's id: the leaves, and the variables that were asked for.
    variables: RefCell<FxHashMap<usize, Id>>,
    states: RefCell<FxHashMap<usize, Id>>,
    row_sparse: RefCell<FxHashSet<Id>>,
}

/// How the graph is to be lowered.
pub(crate) struct Manner<'a> {
    pub training: bool,
    pub continues: bool,
    /// Variables whose gradients will be taken. A sparse one among them must enter as a dense one.
    pub differentiated: &'a [Variable],
}

/// How the arrays that a program gives make one result.
#[derive(Clone)]
pub(crate) enum Form {
    /// One array, to be read as this type.
    Rows(ir::Type),
    /// Some rows of a table of this shape, then their indices.
    SparseRows(Shape),
}

impl Draft {
    /// Lowers the `needed` slots of `flat`, which have `types`.
    pub(crate) fn new(flat: &Arc<Flat>, needed: &[bool], types: &[Type], manner: &Manner) -> Result<Self> {
        let lowering = Lowering {
            builder: Builder::new(flat.data_type()),
            flat: flat.clone(),
            training: manner.training,
            continues: manner.continues,
            step: 0.into(),
            wiring: RefCell::default(),
        };
        let differentiated: FxHashSet<_> = manner.differentiated.iter().map(Variable::id).collect();
        let (variables, states, row_sparse) = Default::default();
        let mut draft = Self { lowering, slots: vec![None; types.len()], variables, states, row_sparse };
        for (index, slot) in flat.slots.iter().enumerate().filter(|(index, slot)| needed[*index] && slot.step.is_none())
        {
            let id = draft.leaf(index, &types[index], differentiated.contains(&slot.variable.id()));
            draft.slots[index] = Some(id);
            draft.variables.get_mut().insert(slot.variable.id(), id);
        }
        for group in &flat.groups {
            let mut declared = Vec::new();
            for &step in group.members.iter().filter(|&&step| needed[flat.steps[step].outputs.start]) {
                let lowered = draft.step(step, types, group.is_loop, &mut declared);
                lowered.map_err(|error| error.within(flat.steps[step].node.label()))?;
            }
            for (slot, later) in declared {
                draft.define(later, draft.slot(slot)?);
            }
        }
        Ok(draft)
    }

    fn leaf(&self, slot: usize, ty: &Type, differentiated: bool) -> Id {
        let (flat, sparse) = (&self.flat, ty.is_sparse && !differentiated);
        let (variable, ty) = (&flat.slots[slot].variable, flat.ir_type(slot, ty));
        if let Some(number) = flat.fixed_number(slot) {
            self.splat(number, &ty)
        } else if variable.has_value() {
            let sparse = sparse && !flat.slots[slot].is_assigned && variable.is_constant();
            self.feed(Feed::Weight(variable.clone()), ty, if sparse { Role::Sparse } else { Role::Weight })
        } else {
            self.in_packed_order(self.feed(Feed::Argument(slot), ty, if sparse { Role::Sparse } else { Role::Data }))
        }
    }

    /// Lowers one step. An input that a delay reads ahead of its step is `declared`, to be defined after the loop.
    fn step(&mut self, index: usize, types: &[Type], in_loop: bool, declared: &mut Vec<(usize, Id)>) -> Result<()> {
        let (b, flat) = (&self.lowering, &self.lowering.flat);
        let step = &flat.steps[index];
        b.step.set(index);
        let mut inputs = Vec::with_capacity(step.inputs.len());
        for (position, &slot) in step.inputs.iter().enumerate() {
            let ty = || flat.ir_type(slot, &types[slot]);
            inputs.push(match self.slots[slot] {
                _ if !step.reads(position) => b.splat(0.0, &ty()),
                Some(id) => id,
                None => {
                    let later = b.declare(ty());
                    declared.push((slot, later));
                    *self.slots[slot].insert(later)
                }
            });
        }
        let outputs: Vec<_> = step.outputs.clone().map(|slot| flat.ir_type(slot, &types[slot])).collect();
        let aligned = |inputs: &[Id]| {
            let rows = inputs.iter().map(|&input| b.space(input)).max().unwrap_or(Space::Single);
            inputs.iter().map(|&input| b.align(input, rows)).collect::<Vec<_>>()
        };
        let results = match &step.action {
            Action::Primitive(op) if op.family().aligns_rows() => op.family().lower(b, &aligned(&inputs), &outputs)?,
            Action::Primitive(op) => op.family().lower(b, &inputs, &outputs)?,
            Action::ReduceSteps(kind) => vec![b.reduce_steps(*kind, inputs[0])],
            Action::User(function) if in_loop => user::lower(b, function, &aligned(&inputs), types),
            Action::User(function) => user::lower(b, function, &inputs, types),
        };
        for ((slot, result), ty) in step.outputs.clone().zip(results).zip(&outputs) {
            self.slots[slot] = Some(b.broadcast(result, ty));
        }
        Ok(())
    }

    pub(crate) fn slot(&self, slot: usize) -> Result<Id> {
        self.slots[slot].ok_or_else(|| failed!("{} was not lowered", self.flat.slots[slot].variable))
    }

    /// Lets [`Draft::value`] find the variables that the flat graph was made for.
    pub(crate) fn name_roots(&self, variables: &[Variable]) -> Result<()> {
        for (variable, &slot) in variables.iter().zip(&self.flat.roots) {
            self.variables.borrow_mut().insert(variable.id(), self.slot(slot)?);
        }
        Ok(())
    }

    /// The value of a variable that the computation was made for, of an input of those, or of any parameter or
    /// constant. [`Builder::assign`] takes that of a parameter, and then each run changes the parameter.
    pub fn value(&self, variable: &Variable) -> Result<Id> {
        if let Some(&id) = self.variables.borrow().get(&variable.id()) {
            return Ok(id);
        }
        let slot =
            self.flat.slots.iter().enumerate().find(|(_, slot)| slot.variable == *variable && variable.is_input());
        let id = match slot {
            // Only its lengths matter.
            Some((index, slot)) if slot.ty.shape.is_concrete() => {
                self.declare_zeros(&self.flat.ir_type(index, &slot.ty))
            }
            _ => self.feed(Feed::Weight(variable.clone()), ir::Type::single(variable.value()?.shape()), Role::Weight),
        };
        self.variables.borrow_mut().insert(variable.id(), id);
        Ok(id)
    }

    /// Zeros that no other node shares, so that they have a gradient of their own.
    fn declare_zeros(&self, ty: &ir::Type) -> Id {
        let zeros = self.declare(ty.clone());
        self.define(zeros, self.constant(0.0));
        zeros
    }

    /// Array number `index` of the state that each run is given. [`Builder::assign`] changes it in place.
    ///
    /// Its `role` is [`Role::Weight`] if it lasts, such as a momentum, and [`Role::Data`] if it is new for each run.
    pub fn state(&self, index: usize, shape: impl Into<Shape>, role: Role) -> Id {
        let new = || self.feed(Feed::State(index), ir::Type::single(shape), role);
        *self.states.borrow_mut().entry(index).or_insert_with(new)
    }

    /// The gradient of the sum of all elements of `root`, over the whole minibatch, for each of `variables`.
    pub fn gradients(&self, root: &Variable, variables: &[Variable]) -> Result<Vec<Id>> {
        self.gradients_from(&[(self.value(root)?, self.constant(1.0))], variables)
    }

    /// The same, from a (value, its gradient) pair for each root.
    pub fn gradients_from(&self, roots: &[(Id, Id)], variables: &[Variable]) -> Result<Vec<Id>> {
        let targets = variables.iter().map(|variable| self.value(variable)).collect::<Result<Vec<_>>>()?;
        Ok(cinetik_compile::differentiate(self, roots, &targets))
    }

    /// Asks that `gradient`, as a result, be a sparse array if it comes from products with sparse inputs alone.
    pub fn allow_sparse(&self, gradient: Id) -> Id {
        self.row_sparse.borrow_mut().insert(gradient);
        gradient
    }

    /// Data that is given once the rest has run. It comes after all other inputs, and has no feed.
    pub(crate) fn late_input(&self, ty: ir::Type) -> Id {
        self.in_packed_order(self.input(ty, Role::Data))
    }

    /// The outputs that give `results`, and how to read them.
    pub(crate) fn outputs(&self, results: &[Id]) -> (Vec<Id>, Vec<Form>) {
        let (mut outputs, mut forms) = (Vec::new(), Vec::new());
        for &result in results {
            let ty = self.ty(result);
            let wanted = ty.space == Space::Single && self.row_sparse.borrow().contains(&result);
            let sparse = wanted.then(|| self.builder.row_sparse(result)).flatten();
            let table_rows = |values| ty.width() / self.ty(values).width().max(1);
            // Indices travel as the program's numbers, which hold this many exactly.
            if let Some(sparse) = sparse.filter(|sparse| table_rows(sparse.values) <= 1 << 24) {
                let (picked, rows) = (self.touched_map(sparse.values), table_rows(sparse.values));
                let indices = self.rows_as(picked, self.iota(rows), 1, ir::Type::new(self.space(sparse.values), []));
                outputs.extend([sparse.values, indices]);
                forms.push(Form::SparseRows(ty.shape));
            } else {
                // An array changes its shape for nothing, where the program would make a copy.
                let ordered = self.in_value_order(result);
                outputs.push(if matches!(ty.space, Space::Touched(_)) { ordered } else { self.beneath(ordered) });
                forms.push(Form::Rows(ty));
            }
        }
        (outputs, forms)
    }

    /// The node whose elements `id` has, in the same order.
    fn beneath(&self, mut id: Id) -> Id {
        let program = self.program();
        while matches!(program[id].op, ir::Op::Reshape | ir::Op::Proxy) {
            id = program[id].args[0];
        }
        id
    }

    fn touched_map(&self, values: Id) -> ir::MapId {
        let Space::Touched(space) = self.space(values) else { unreachable!("a row-sparse gradient has touched rows") };
        self.row_map(RowMap::Touched(space))
    }

    /// The outputs that keep the delays' inputs for the next minibatch.
    pub(crate) fn tails(&self) -> Vec<Id> {
        // The value of a declaration itself would have to be copied out of its loop.
        let defined = |id| Some(self.node(id)).filter(|node| node.op == ir::Op::Later).map_or(id, |node| node.args[0]);
        let output = |tail: &Tail| match tail.source {
            TailSource::LastSteps(x) => {
                Some(self.rows(self.row_map(RowMap::Last(tail.steps)), defined(x), Lowering::BATCH))
            }
            TailSource::AllSteps(x) => Some(self.in_value_order(defined(x))),
            TailSource::Argument(_) => None,
        };
        self.wiring.borrow().tails.iter().filter_map(output).collect()
    }

    pub(crate) fn finish(self, outputs: &[Id]) -> Result<(Program, Wiring)> {
        Ok((self.lowering.builder.finish(outputs)?, self.lowering.wiring.into_inner()))
    }
}

impl Deref for Draft {
    type Target = Lowering;

    fn deref(&self) -> &Lowering {
        &self.lowering
    }
}

//! Makes programs. Each method simplifies as it builds, and equal nodes are made once.
//!
//! Methods trust their arguments' types, which the graph has checked; [`Builder::finish`] verifies the result.

mod maps;
mod products;
mod rows;
mod views;

use std::cell::{Ref, RefCell};
use std::sync::Arc;

use cinetik_core::{Array, DataType, Result, Shape};
use rustc_hash::FxHashMap;

pub use maps::Operand;
pub use rows::RowSparse;

use crate::{HostOp, Id, Input, MapId, Node, Op, Program, Role, RowMap, Space, Type};

/// Builds a [`Program`]. Its methods take `&self`, so that formulas can nest.
#[derive(Default)]
pub struct Builder(RefCell<State>);

#[derive(Default)]
struct State {
    program: Program,
    nodes: FxHashMap<Node, Id>,
    maps: FxHashMap<RowMap, MapId>,
    /// For each node, the latest loop that it follows from, as its `Later` node.
    loops: Vec<Option<Id>>,
    /// For each input that is assigned, the place of that among the effects.
    assignments: FxHashMap<usize, usize>,
}

impl Builder {
    /// Starts a program whose values are all computed as `data_type`.
    pub fn new(data_type: DataType) -> Self {
        let builder = Self::default();
        builder.0.borrow_mut().program.signature.data_type = data_type.computed_as();
        builder
    }

    /// The program so far. Drop it before building on.
    pub fn program(&self) -> Ref<'_, Program> {
        Ref::map(self.0.borrow(), |state| &state.program)
    }

    pub fn finish(self, outputs: &[Id]) -> Result<Program> {
        let program = Program { outputs: outputs.to_vec(), ..self.0.into_inner().program };
        program.verify()?;
        Ok(program)
    }

    pub fn data_type(&self) -> DataType {
        self.program().signature.data_type
    }

    pub fn node(&self, id: Id) -> Node {
        self.program()[id].clone()
    }

    pub fn ty(&self, id: Id) -> Type {
        self.program()[id].ty.clone()
    }

    pub fn shape(&self, id: Id) -> Shape {
        self.program()[id].ty.shape.clone()
    }

    pub fn space(&self, id: Id) -> Space {
        self.program()[id].ty.space
    }

    /// Adds a node as it is, unless an equal one exists. For ops that have no method of their own.
    pub fn push(&self, op: Op, args: &[Id], ty: Type) -> Id {
        let node = Node { op, args: args.into(), ty };
        let known = self.0.borrow().nodes.get(&node).copied();
        known.unwrap_or_else(|| {
            let id = self.append(node.clone());
            self.0.borrow_mut().nodes.insert(node, id);
            id
        })
    }

    fn append(&self, node: Node) -> Id {
        let state = &mut *self.0.borrow_mut();
        let id = Id(state.program.nodes.len());
        let inherited = node.args.iter().filter_map(|arg| state.loops[arg.0]).max();
        state.loops.push(if node.op == Op::Later { Some(id) } else { inherited });
        state.program.nodes.push(node);
        id
    }

    /// The next of the call's inputs. A sparse one is used like any value: products with it stay sparse.
    pub fn input(&self, ty: Type, role: Role) -> Id {
        let input = self.program().signature.inputs.len();
        self.0.borrow_mut().program.signature.inputs.push(Input { ty: ty.clone(), role });
        let op = match role {
            Role::Sparse => Op::Dense(self.row_map(RowMap::Sparse { input, columns: ty.line() })),
            Role::Data | Role::Weight => Op::Input(input),
        };
        self.push(op, &[], ty)
    }

    /// The next of the call's scalars.
    pub fn scalar(&self) -> Id {
        let index = self.program().signature.scalars;
        self.0.borrow_mut().program.signature.scalars += 1;
        self.push(Op::Scalar(index), &[], Type::single([]))
    }

    pub fn constant(&self, value: f64) -> Id {
        self.push(Op::Const(self.data_type().round(value).to_bits()), &[], Type::single([]))
    }

    /// `value` in every element of `ty`.
    pub fn splat(&self, value: f64, ty: &Type) -> Id {
        self.broadcast(self.constant(value), ty)
    }

    /// The number that fills `id`, if it is known.
    pub fn as_constant(&self, mut id: Id) -> Option<f64> {
        let program = self.program();
        while program[id].op.is_view() {
            id = program[id].args[0];
        }
        if let Op::Const(bits) = program[id].op { Some(f64::from_bits(bits)) } else { None }
    }

    /// An array that never changes, such as a table of indices.
    pub fn literal(&self, array: Array) -> Id {
        let (index, ty) = (self.program().signature.literals.len(), Type::single(array.shape()));
        self.0.borrow_mut().program.signature.literals.push(array);
        self.push(Op::Literal(index), &[], ty)
    }

    /// The vector 0, 1, .. `len` - 1.
    pub fn iota(&self, len: usize) -> Id {
        self.literal((0..len).map(|i| i as f64).collect::<Vec<_>>().into())
    }

    /// Numbers uniform in (0, 1), drawn from the call's seed number `seed`.
    pub fn random(&self, seed: usize, ty: Type) -> Id {
        self.push(Op::Random(seed), &[], ty)
    }

    /// A value that [`Builder::define`] gives later, so that a loop can use it through a shift.
    pub fn declare(&self, ty: Type) -> Id {
        self.append(Node { op: Op::Later, args: Default::default(), ty })
    }

    pub fn define(&self, declared: Id, value: Id) {
        let value = self.broadcast(value, &self.ty(declared));
        self.0.borrow_mut().program.nodes[declared.0].args = [value][..].into();
    }

    /// `value`, through which no gradient flows.
    pub fn detach(&self, value: Id) -> Id {
        if self.as_constant(value).is_some() { value } else { self.push(Op::Proxy, &[value], self.ty(value)) }
    }

    /// `value`, with the gradient of `surrogate`, which is itself not computed.
    pub fn with_gradient_of(&self, value: Id, surrogate: Id) -> Id {
        let ty = self.ty(value);
        self.push(Op::Proxy, &[value, self.broadcast(surrogate, &ty)], ty)
    }

    /// Calls `op` on the host, for results of these types.
    pub fn host(&self, op: Arc<dyn HostOp>, args: &[Id], results: &[Type]) -> Vec<Id> {
        let index = self.program().signature.hosts.len();
        self.0.borrow_mut().program.signature.hosts.push(op);
        let space = args.iter().fold(Space::Single, |space, &arg| space.join(self.space(arg)));
        let call = self.push(Op::Host(index), args, Type::new(space, 0));
        results.iter().enumerate().map(|(i, ty)| self.push(Op::Result(i), &[call], ty.clone())).collect()
    }

    /// Has `value` computed although no output needs it, for the sake of a host op's side effects.
    pub fn keep(&self, value: Id) {
        self.0.borrow_mut().program.effects.push(value);
    }

    /// Overwrites `target`, a node that [`Builder::input`] gave, after the pass. Of several the last one counts.
    pub fn assign(&self, target: Id, value: Id) {
        let ty = self.ty(target);
        self.push_assign(target, None, self.broadcast(value, &ty));
    }

    fn push_assign(&self, target: Id, rows: Option<MapId>, value: Id) {
        let Op::Input(input) = self.node(target).op else { unreachable!("only a dense input can be assigned") };
        let assign = self.push(Op::Assign { input, rows }, &[value], self.ty(value));
        let State { program: Program { effects, .. }, assignments, .. } = &mut *self.0.borrow_mut();
        match *assignments.entry(input).or_insert(effects.len()) {
            place if place < effects.len() => effects[place] = assign,
            _ => effects.push(assign),
        }
    }
}

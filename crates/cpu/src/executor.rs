//! A plan made ready for the CPU, and the binding of a call's memory.

use bytemuck::Pod;
use cinetik_core::{Array, Result};
use cinetik_ir::plan::{Home, Plan, Schedule};
use cinetik_ir::{Call, Executable, Role, Rows};
use cinetik_kernels::{Real, Span};
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::Cpu;
use crate::context::Frame;
use crate::memory::{Arena, Blank, Held, expect_outputs, read_only, with_scratch};
use crate::routines::{Loaded, Preparations};
use crate::schedule::Runner;

pub struct Executor<T: Real> {
    cpu: Cpu,
    plan: Plan,
    stages: Vec<Vec<Loaded<T>>>,
    preparations: Preparations<T>,
    literals: Vec<Vec<T>>,
    /// The inputs that the weights stage reads.
    weights: Vec<usize>,
    /// One for each call that has been in progress at once.
    spare: Mutex<Vec<Lasting>>,
}

/// What a call leaves for the next.
#[derive(Default)]
struct Lasting {
    rows: Rows,
    /// The kept buffers, then the preparations.
    arena: Arena,
    /// The versions of the weights that the kept buffers come from; none before the first call.
    weights: Option<Vec<u64>>,
    /// For each preparation, the version of the input that it was made from.
    prepared: Vec<Option<u64>>,
}

impl<T: Real + Pod> Executor<T> {
    pub fn new(cpu: Cpu, plan: Plan) -> Result<Self> {
        let kernels = cpu.instructions().kernels::<T>();
        let mut preparations = Preparations::default();
        let stages = plan.stages.iter().map(|stage| Loaded::stage(&plan, stage, kernels, &mut preparations)).collect();
        let literals = plan.signature.literals.iter().map(Array::to_vec).collect::<Result<_>>()?;
        let early = plan.stages.iter().filter(|stage| stage.schedule == Schedule::Weights);
        let reads = early.flat_map(|stage| &stage.kernels).flat_map(|kernel| &kernel.reads);

        let weights = reads.filter_map(|view| plan.input(view.buffer)).collect();
        Ok(Self { cpu, plan, stages, preparations, literals, weights, spare: Mutex::default() })
    }

    /// Says whether the weights stage has to run, and marks the preparations that have to be made again.
    fn refresh(&self, lasting: &mut Lasting, inputs: &[Array]) -> bool {
        let versions = self.weights.iter().map(|&input| inputs[input].version());
        let changed = !lasting.weights.as_ref().is_some_and(|old| versions.clone().eq(old.iter().copied()));
        if changed {
            lasting.weights = Some(versions.collect());
        }
        lasting.prepared.resize(self.preparations.len(), None);
        for (source, version) in self.preparations.sources().zip(&mut lasting.prepared) {
            let is_weight = |input: usize| self.plan.signature.inputs[input].role == Role::Weight;
            let current = match self.plan.buffers[source].home {
                Home::Input(input) if is_weight(input) => Some(inputs[input].version()),
                Home::Literal(_) => Some(0),
                Home::Kept { .. } if !changed => Some(0),
                _ => None,
            };
            *version = version.filter(|_| *version == current);
        }
        changed
    }

    fn run_with(
        &self,
        lasting: &mut Lasting,
        [scratch, private]: &mut [Arena; 2],
        call: &mut Call,
    ) -> Result<Vec<Array>> {
        let plan = &self.plan;
        plan.bind(&mut lasting.rows, call)?;
        let weights_changed = self.refresh(lasting, call.inputs);
        let Lasting { rows, arena, prepared, .. } = lasting;
        let versions: SmallVec<[u64; 32]> = call.inputs.iter().map(Array::version).collect();
        let size = |space, width: usize| rows.count(space) as u128 * width as u128;
        if plan.outputs.len() > 1 {
            let elements = plan.outputs.iter().map(|ty| size(ty.space, ty.width())).fold(0, u128::saturating_add);
            expect_outputs(elements.saturating_mul(size_of::<T>() as u128));
        }
        let mut outputs = SmallVec::<[Blank<T>; 8]>::new();
        for ty in &plan.outputs {
            outputs.push(Blank::new(size(ty.space, ty.width()))?);
        }
        let scratch = scratch.span::<T>(plan.scratch.iter().map(|&(space, width)| size(space, width)).sum())?;
        let kept = arena.span::<T>(plan.kept as u128 + self.preparations.size())?;
        let scalars: SmallVec<[T; 16]> = call.scalars.iter().map(|&x| T::from_f64(x)).collect();

        // An assigned input of another type is computed in a copy, and rounded back afterwards.
        let other_type = plan.assigned.iter().filter(|&&input| call.inputs[input].data_type() != T::DATA_TYPE);
        let mut converted =
            other_type.map(|&it| Ok((it, call.inputs[it].cast(T::DATA_TYPE)?))).collect::<Result<Vec<_>>>()?;
        {
            let mut arrays: SmallVec<[&mut Array; 32]> = call.inputs.iter_mut().collect();
            converted.iter_mut().for_each(|(input, copy)| arrays[*input] = copy);
            // These lists are filled where they lie: collecting would move all their room about.
            let mut held = SmallVec::<[Held<T>; 32]>::new();
            for (input, array) in arrays.drain(..).enumerate() {
                held.push(self.hold(input, array)?);
            }
            let results: SmallVec<[Span<T>; 8]> = outputs.iter_mut().map(Blank::span).collect();
            let area =
                |space| plan.scratch.iter().take_while(move |it| it.0 != space).map(|it| rows.count(it.0) * it.1);
            let spans = plan.buffers.iter().map(|buffer| {
                let count = rows.count(buffer.space);
                match buffer.home {
                    Home::Input(index) => held[index].span(),
                    Home::Output(index) => results[index],
                    Home::Literal(index) => read_only(&self.literals[index]),
                    Home::Scalars => read_only(&scalars),
                    Home::Kept { offset } => kept.skip(offset).take(buffer.width),
                    Home::Scratch { offset } => {
                        scratch.skip(area(buffer.space).sum::<usize>() + offset * count).take(buffer.width * count)
                    }
                    Home::Local { .. } => scratch.take(0),
                }
            });
            let mut buffers = SmallVec::<[Span<T>; 128]>::new();
            buffers.extend(spans);
            let kernels = self.cpu.instructions().kernels::<T>();
            let frame = Frame { plan, kernels, rows, buffers: &buffers, seeds: call.seeds, memo: call.memo };
            let mut runner = Runner::new(&frame, self.cpu.threads, private, &self.preparations, kept.skip(plan.kept));
            runner.ready.extend(prepared.iter().map(Option::is_some));
            for (stage, routines) in plan.stages.iter().zip(&self.stages) {
                if weights_changed || stage.schedule != Schedule::Weights {
                    runner.stage(stage, routines)?;
                }
            }
            for ((source, version), &ready) in self.preparations.sources().zip(&mut *prepared).zip(&runner.ready) {
                *version = ready.then_some(plan.input(source).map_or(0, |input| versions[input]));
            }
        }
        for index in self.stages.iter().flatten().filter_map(|routine| routine.renews) {
            // A copy in another type is about to be rounded.
            let input =
                plan.input(self.preparations.source(index)).filter(|&it| converted.iter().all(|copy| copy.0 != it));
            prepared[index] = input.map(|input| call.inputs[input].version());
        }
        for (input, copy) in converted {
            call.inputs[input] = copy.cast(call.inputs[input].data_type())?;
        }
        let shapes = plan.outputs.iter().map(|ty| ty.array_shape(rows.count(ty.space)));
        let mut arrays = Vec::with_capacity(outputs.len());
        for (shape, values) in shapes.zip(outputs.drain(..)) {
            arrays.push(Array::new(shape, values.written())?);
        }
        Ok(arrays)
    }

    fn hold<'a>(&self, input: usize, array: &'a mut Array) -> Result<Held<'a, T>> {
        Ok(match self.plan.signature.inputs[input].role {
            Role::Sparse => Held::Read((&[][..]).into()),
            _ if self.plan.assigned.binary_search(&input).is_ok() => Held::Assigned(array.values_mut()?.into()),
            _ => Held::Read(array.values()?),
        })
    }
}

impl<T: Real + Pod> Executable for Executor<T> {
    fn run(&self, call: &mut Call) -> Result<Vec<Array>> {
        let mut lasting = self.spare.lock().pop().unwrap_or_default();
        // After a failure the kept buffers may be half made, so they are dropped.
        let outputs = with_scratch(|arenas| self.run_with(&mut lasting, arenas, call))?;
        self.spare.lock().push(lasting);
        Ok(outputs)
    }

    fn rest(&self) {
        self.spare.lock().clear();
    }

    fn plan(&self) -> &Plan {
        &self.plan
    }
}

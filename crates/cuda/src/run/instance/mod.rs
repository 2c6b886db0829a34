//! A plan's kernels and memory for calls up to one capacity. It serves one call at a time.

mod calls;
mod launches;

use cinetik_core::{Array, Result, ensure, failed, with_element};
use cinetik_ir::plan::Home;
use cinetik_ir::{Call, Role, Rows, Type};

use super::Loaded;
use super::inputs::Inputs;
use super::packet::{ALIGNMENT, FAULT_BYTES, Layout, Writer};
use super::script::{Entry, Script};
use super::storage::{Region, Storage};
use crate::array;
use crate::capacity::Capacity;
use crate::driver::{Function, Memory, Pinned};
use crate::generate::{self, Action, Arg, Field, Target, Timing, Work};

/// A report is a signal, the fault record, and then the small outputs.
const REPORT_START: usize = ALIGNMENT + FAULT_BYTES;

/// A kernel fetches a packet of up to this many bytes. It takes 2 ns a byte, so the copy engine brings a larger one.
const SMALL_PACKET: usize = 1024;

pub struct Instance {
    pub capacity: Capacity,
    pub tf32: bool,
    work: Work,
    storage: Storage,
    layout: Layout,
    /// The kernel of each launch: the two transfers, and then those of the units.
    functions: Vec<Function>,
    workspace: Memory,
    packet: Memory,
    outgoing: Pinned,
    report: Pinned,
    /// Without the units for the weights, and with them.
    scripts: [Option<Script>; 2],
    /// The versions of the weights that the kept buffers follow from.
    versions: Option<Vec<u64>>,
}

/// Where one call has its arrays.
struct Bound<'a> {
    loaded: &'a Loaded,
    rows: &'a Rows,
    inputs: Vec<u64>,
    outputs: Vec<u64>,
}

impl Instance {
    pub fn new(loaded: &Loaded, target: &Target, capacity: Capacity) -> Result<Self> {
        let (context, plan) = (loaded.context, &loaded.plan);
        let work = generate::work(plan, &capacity, target)?;
        let storage = Storage::new(&work, &capacity, plan.signature.data_type.size());
        let workspace = context.allocate(storage.bytes)?;

        let launches = || work.units.iter().flat_map(|unit| &unit.actions).filter_map(Action::launch);
        let used = launches()
            .flat_map(|launch| &launch.args)
            .filter_map(|arg| if let Arg::Field(it) = arg { Some(*it) } else { None });
        let starts = work.units.iter().filter_map(|unit| match unit.timing {
            Timing::EachStep { steps, .. } => Some(Field::Starts(steps)),
            _ => None,
        });
        let layout = Layout::new(used.chain(starts).chain([Field::Scalars]), plan, &capacity);
        let (packet, outgoing) =
            (context.allocate(layout.bytes(&capacity))?, context.allocate_pinned(layout.bytes(&capacity))?);
        let report = context.allocate_pinned(REPORT_START + storage.reported_bytes)?;

        let kernels = work.transfers.iter().chain(launches()).map(|it| (&*it.name, &*it.source, it.geometry.shared));
        let functions = context.functions(&kernels.collect::<Vec<_>>())?;
        let (scripts, versions) = Default::default();
        Ok(Self {
            capacity,
            tf32: target.tf32,
            work,
            storage,
            layout,
            functions,
            workspace,
            packet,
            outgoing,
            report,
            scripts,
            versions,
        })
    }

    pub fn run(&mut self, loaded: &Loaded, rows: &Rows, call: &Call, inputs: &Inputs) -> Result<Vec<Array>> {
        let (plan, data_type) = (&loaded.plan, loaded.plan.signature.data_type);
        let shape = |ty: &Type| ty.array_shape(rows.count(ty.space));
        let (mut large, mut outputs) = (Vec::new(), vec![0; plan.outputs.len()]);
        for (index, ty) in plan.outputs.iter().enumerate().filter(|output| self.storage.reported[output.0].is_none()) {
            let (array, address) = array::allocate(loaded.context, shape(ty), data_type)?;
            large.push(array);
            outputs[index] = address;
        }
        let writer =
            Writer { bytes: self.outgoing.bytes(), address: self.packet.address(), plan, capacity: &self.capacity };
        let (inputs, length) = writer.write(&self.layout, rows, call, inputs, &outputs)?;
        if !self.has_small_packet() {
            self.outgoing.send(self.packet.address(), length)?;
        }
        let bound = Bound { loaded, rows, inputs, outputs };
        self.report.bytes()[..ALIGNMENT].fill(0);

        let weights = plan.signature.inputs.iter().zip(call.inputs.iter()).filter(|input| input.0.role == Role::Weight);
        let versions: Vec<u64> = weights.filter(|_| plan.assigned.is_empty()).map(|input| input.1.version()).collect();
        let has_kept = self.work.units.iter().any(|unit| unit.timing == Timing::WhenWeightsChange);
        let is_stale = has_kept && self.versions.take().is_none_or(|known| known != versions);
        let mut script =
            self.scripts[usize::from(is_stale)].take().map_or_else(|| self.script(loaded, is_stale), Ok)?;
        let outcome = script.entries.iter_mut().try_for_each(|entry| match entry {
            Entry::Launches(launches) => launches.run(loaded.context),
            Entry::Library(kernel) => self.multiply(kernel, &bound),
            Entry::Host(kernel, step) => self.call_host(kernel, *step, call, &bound),
        });
        self.scripts[usize::from(is_stale)] = Some(script);
        outcome?;
        self.versions = Some(versions);

        self.report.wait_for_signal()?;
        let report = self.report.bytes();
        let [found, index, limit, _] = bytemuck::pod_read_unaligned::<[u64; 4]>(&report[ALIGNMENT..REPORT_START]);
        ensure!(found == 0, "index {} is out of range for size {limit}", f64::from_bits(index));
        let mut large = large.into_iter();
        let output = |(ty, reported): (&Type, &Option<usize>)| match reported {
            Some(at) => {
                let bytes = &report[REPORT_START + at..][..rows.count(ty.space) * ty.width() * data_type.size()];
                with_element!(data_type, T => Array::new(shape(ty), bytemuck::cast_slice::<_, T>(bytes).to_vec()))
            }
            None => large.next().ok_or_else(|| failed!("internal error: an output has no array")),
        };
        plan.outputs.iter().zip(&self.storage.reported).map(output).collect()
    }

    fn has_small_packet(&self) -> bool {
        self.layout.bytes(&self.capacity) <= SMALL_PACKET
    }

    /// The address of a buffer that is the same in every call.
    fn fixed_address(&self, loaded: &Loaded, buffer: usize) -> u64 {
        match (self.storage.regions[buffer], self.work.buffers[buffer].home) {
            (Region::Workspace(at), _) => self.workspace.address() + at as u64,
            (_, Home::Literal(index)) => {
                array::address(loaded.context, &loaded.literals[index], loaded.plan.signature.data_type).unwrap_or(0)
            }
            _ => self.packet.address() + self.layout.place(Field::Scalars),
        }
    }
}

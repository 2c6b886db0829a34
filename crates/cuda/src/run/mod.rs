//! Runs plans. A call writes one packet, launches one graph, and waits for one report.

mod inputs;
mod instance;
mod order;
mod packet;
mod script;
mod storage;

use std::sync::Arc;

use cinetik_core::{Array, Result};
use cinetik_ir::plan::Plan;
use cinetik_ir::{Call, Executable, Rows};
use parking_lot::Mutex;

use crate::capacity::Capacity;
use crate::driver::Context;
use crate::touched::Sorting;
use crate::{Cuda, array};
use inputs::Uploads;
use instance::Instance;

/// The most idle instances that a plan keeps, each with buffers of its own.
const MOST_INSTANCES: usize = 4;

pub struct Loaded {
    context: &'static Context,
    gpu: Cuda,
    plan: Plan,
    literals: Vec<Array>,
    sorting: Option<Arc<Sorting>>,
    uploads: Uploads,
    /// What calls borrow, so that threads can share the plan. The instance used last comes last.
    rows: Mutex<Vec<Rows>>,
    instances: Mutex<Vec<Instance>>,
}

impl Loaded {
    pub fn new(gpu: Cuda, plan: Plan) -> Result<Self> {
        let context = gpu.context;
        let upload = |literal| array::upload(context, literal, plan.signature.data_type);
        let literals = plan.signature.literals.iter().map(upload).collect::<Result<_>>()?;
        let sorting = Sorting::new(&plan, context.properties);
        let (uploads, rows, instances) = Default::default();
        Ok(Self { context, gpu, plan, literals, sorting, uploads, rows, instances })
    }

    /// An idle instance that can serve a call, or else a new one, which takes the place of those it has outgrown.
    fn instance(&self, needed: Capacity) -> Result<Instance> {
        let (target, mut idle) = (self.gpu.target(), self.instances.lock());
        idle.retain(|instance| instance.tf32 == target.tf32);
        if let Some(found) = idle.iter().rposition(|it| it.capacity.holds(&needed) && it.capacity.suits(&needed)) {
            return Ok(idle.remove(found));
        }
        let mut capacity = needed.clone().with_room();
        idle.extract_if(.., |it| it.capacity.suits(&needed)).for_each(|outgrown| capacity.include(&outgrown.capacity));
        drop(idle);
        Instance::new(self, &target, capacity.clone()).or_else(|error| {
            let had_others = !std::mem::take(&mut *self.instances.lock()).is_empty();
            if had_others { Instance::new(self, &target, capacity) } else { Err(error) }
        })
    }

    fn run_with(&self, rows: &mut Rows, call: &mut Call) -> Result<Vec<Array>> {
        let mut needed = Capacity::bind(&self.plan, self.sorting.as_ref(), rows, call)?;
        let inputs = inputs::gather(self, call)?;
        needed.payload = packet::payload(&self.plan, &needed, rows, call, &inputs);
        let mut instance = self.instance(needed)?;
        let outputs = instance.run(self, rows, call, &inputs);
        if outputs.is_err() {
            // The device may not have read the packet yet.
            self.context.synchronize()?;
        }
        let mut idle = self.instances.lock();
        if idle.len() >= MOST_INSTANCES {
            idle.remove(0);
        }
        idle.push(instance);
        drop(idle);
        let outputs = outputs?;
        inputs.restore_types(call)?;
        Ok(outputs)
    }
}

impl Executable for Loaded {
    fn run(&self, call: &mut Call) -> Result<Vec<Array>> {
        let mut rows = self.rows.lock().pop().unwrap_or_default();
        let outputs = self.run_with(&mut rows, call);
        self.rows.lock().push(rows);
        outputs
    }

    fn plan(&self) -> &Plan {
        &self.plan
    }
}

//! Workers, and what a group of them can do together.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cinetik_core::{Array, DataType, Dictionary, Result, ensure, failed, invalid};
use cinetik_formats::dictionary;
use parking_lot::Mutex;

use crate::job::{Job, Pending};
use crate::link::{Link, Tag};
use crate::sum::{Summand, Summed, sum};
use crate::{Quantization, abort};

/// One process of a job.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct WorkerDescriptor {
    pub global_rank: usize,
    /// The name of its machine, or `localhost` for a process that runs alone.
    pub host_id: String,
}

impl WorkerDescriptor {
    pub fn is_main(&self) -> bool {
        self.global_rank == 0
    }
}

impl fmt::Display for WorkerDescriptor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "worker {} on {}", self.global_rank, self.host_id)
    }
}

/// A group of workers. Each must make the same calls in the same order, from one thread at a time.
///
/// A call fails, rather than waits for ever, if another worker makes a different one, fails or exits.
#[derive(Clone)]
pub struct Communicator {
    link: Link,
    workers: Arc<[WorkerDescriptor]>,
    quantization: Option<Quantization>,
}

/// All the processes that `mpiexec` started, or this one alone. The first call waits for all of them.
///
/// Workers that may run on the same cores then share those out, unless the number of threads has been set.
pub fn mpi_communicator() -> Result<Communicator> {
    static WORLD: Mutex<Option<Communicator>> = Mutex::new(None);
    let mut world = WORLD.lock();
    let known = world.take().map_or_else(Communicator::world, Ok)?;
    Ok(world.insert(known).clone())
}

/// The same workers, who quantise the gradients of [`Communicator::quantized_aggregate`] and of learners.
pub fn quantized_mpi_communicator(quantization: Quantization) -> Result<Communicator> {
    mpi_communicator()?.quantized(quantization)
}

impl Communicator {
    fn world() -> Result<Self> {
        let job = Job::get()?;
        let host = job.map_or("localhost", |job| &job.mpi.host);
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let cores = status.lines().find(|line| line.starts_with("Cpus_allowed:")).unwrap_or_default();
        let mut world = Self { link: Link::world(job), workers: Arc::default(), quantization: None };
        let seats = world.announce("starting", format!("{host}\n{cores}").as_bytes())?;
        let describe = |(global_rank, seat): (usize, &Vec<u8>)| {
            let host_id = String::from_utf8_lossy(seat).lines().next().unwrap_or_default().into();
            WorkerDescriptor { global_rank, host_id }
        };
        world.workers = seats.iter().enumerate().map(describe).collect();
        let neighbours = seats.iter().filter(|&seat| *seat == seats[world.rank()]).count();
        cinetik_cpu::share_cores(neighbours);
        cinetik_io::share_cores(neighbours);
        Ok(world)
    }

    /// In the order of their global ranks.
    pub fn workers(&self) -> &[WorkerDescriptor] {
        &self.workers
    }

    pub fn current_worker(&self) -> &WorkerDescriptor {
        &self.workers[self.rank()]
    }

    /// This worker's place among [`Communicator::workers`]. Outside of a sub-group that is its global rank.
    pub fn rank(&self) -> usize {
        self.link.own
    }

    /// The number of workers.
    pub fn size(&self) -> usize {
        self.link.size()
    }

    /// Whether this is the group's first worker, which writes checkpoints.
    pub fn is_main(&self) -> bool {
        self.rank() == 0
    }

    pub fn quantization(&self) -> Option<Quantization> {
        self.quantization
    }

    /// The same group, with `quantization`.
    pub fn quantized(&self, quantization: Quantization) -> Result<Self> {
        quantization.check().map(|()| Self { quantization: Some(quantization), ..self.clone() })
    }

    /// The group of some of these workers, this one among them. The others need not know of it.
    pub fn sub_group(&self, workers: &[WorkerDescriptor]) -> Result<Self> {
        if let Some(stranger) = workers.iter().find(|worker| !self.workers.contains(worker)) {
            return Err(invalid!("a sub-group cannot have {stranger}, which is not in the group"));
        }
        let workers: Arc<[_]> = self.workers.iter().filter(|worker| workers.contains(worker)).cloned().collect();
        let link = self.link.among(workers.iter().map(|worker| worker.global_rank).collect());
        let link = link.ok_or_else(|| invalid!("{} asked for a sub-group that it is not in", self.current_worker()))?;
        Ok(Self { link, workers, quantization: self.quantization })
    }

    /// The bytes that this process has sent to other workers, through any communicator.
    pub fn bytes_sent(&self) -> u64 {
        Job::joined().map_or(0, |job| job.bytes_sent.load(Relaxed))
    }

    /// Waits until all workers of the job have called this or exited, and ends MPI. A process that exits without calling
    /// it does so then.
    pub fn finalize() -> Result<()> {
        Job::joined().map_or(Ok(()), Job::leave)
    }

    /// Waits for all workers.
    pub fn barrier(&self) -> Result<()> {
        self.announce("at a barrier", &[]).map(drop)
    }

    /// The sum of each array over all workers, which get the same bits. The sums are dense, and `f32` or `f64`.
    pub fn aggregate(&self, arrays: &[Array]) -> Result<Vec<Array>> {
        Ok(self.sum_now(arrays, None, Vec::new())?.0)
    }

    /// The same with this communicator's quantisation. `residuals` starts empty, and carries what one call has lost
    /// over to the next.
    pub fn quantized_aggregate(&self, arrays: &[Array], residuals: &mut Vec<Array>) -> Result<Vec<Array>> {
        ensure!(self.quantization.is_some(), "quantized_aggregate needs a communicator that quantises");
        let fits = residuals.is_empty() || residuals.iter().map(Array::shape).eq(arrays.iter().map(Array::shape));
        ensure!(fits, "the residuals must be none, or have the shapes of the arrays");
        let before = if residuals.is_empty() { arrays } else { &residuals[..] };
        let start = |array: &Array| match residuals.is_empty() {
            true => Array::filled(array.shape(), widest(arrays), 0.0),
            false => array.to_dense()?.cast(widest(arrays)),
        };
        let sums;
        (sums, *residuals) =
            self.sum_now(arrays, self.quantization, before.iter().map(start).collect::<Result<_>>()?)?;
        Ok(sums)
    }

    fn sum_now(
        &self,
        arrays: &[Array],
        quantization: Option<Quantization>,
        residuals: Vec<Array>,
    ) -> Result<(Vec<Array>, Vec<Array>)> {
        let own = Summand::Dense(arrays.iter().map(Array::to_dense).collect::<Result<_>>()?);
        let mut facts: Vec<_> = arrays.iter().map(|it| format!("{} {}", it.data_type().name(), it.shape())).collect();
        facts.extend(quantization.map(|it| format!("{} bits", it.bits)));
        self.agree("arrays to aggregate", &facts)?;
        let work = sum(self.link.clone(), own, widest(arrays), quantization, residuals);
        match Pending::start(self.link.job, work)?.wait()? {
            Summed { sum: Summand::Dense(sums), residuals } => Ok((sums, residuals)),
            _ => unreachable!("a sum of dense arrays is dense"),
        }
    }

    /// Starts a sum that goes on in the background, in `data_type`, on a `channel` that no other is using.
    ///
    /// This is the trainer's way, and checks nothing: the workers must have agreed on the shapes, and must
    /// [`announce`](Self::announce) themselves before they wait. If the communicator quantises, `residuals` has a dense
    /// array of `data_type` for each that is summed.
    pub fn start_sum(
        &self,
        channel: usize,
        own: Summand,
        data_type: DataType,
        residuals: Vec<Array>,
    ) -> Result<Pending<Summed>> {
        let work = sum(self.link.tagged(Tag::FIRST_CHANNEL + channel), own, data_type, self.quantization, residuals);
        let pending = Pending::start(self.link.job, work)?;
        // Within a host a transfer is a copy, which would only take the core away from the caller.
        let is_local = self.workers.iter().all(|worker| worker.host_id == self.workers[0].host_id);
        Ok(if is_local { pending } else { pending.in_background() })
    }

    /// All workers' arrays, joined along their first axis. Scalars make a vector.
    pub fn concatenate(&self, array: &Array) -> Result<Array> {
        let own = if array.shape().is_empty() { array.reshape(1)? } else { array.clone() };
        let all = self.all_gather(&Dictionary::new().with("array", own.to_dense()?))?;
        let arrays = all.iter().map(|it| it.required("array")).collect::<Result<Vec<Array>>>()?;
        let whole: Vec<_> = arrays.iter().map(|array| (array, 0..array.shape()[0])).collect();
        Array::stack(&whole).map_err(|error| error.within("concatenating the workers' arrays"))
    }

    /// Every worker's dictionary, on every worker.
    pub fn all_gather(&self, own: &Dictionary) -> Result<Vec<Dictionary>> {
        let all = self.announce("gathering for all", &dictionary::to_bytes(own)?)?;
        all.iter().map(|bytes| dictionary::from_bytes(bytes)).collect()
    }

    /// Every worker's dictionary on the main worker, and none on the others.
    pub fn gather(&self, own: &Dictionary) -> Result<Vec<Dictionary>> {
        let all = self.deliver("gathering", &dictionary::to_bytes(own)?, |worker| worker == 0)?;
        all.iter().filter(|_| self.is_main()).map(|bytes| dictionary::from_bytes(bytes)).collect()
    }

    /// The main worker's dictionary, on every worker.
    pub fn broadcast(&self, own: &Dictionary) -> Result<Dictionary> {
        let bytes = if self.is_main() { dictionary::to_bytes(own)? } else { Vec::new() };
        let all = self.announce("broadcasting", &bytes)?;
        if self.is_main() { Ok(own.clone()) } else { dictionary::from_bytes(&all[0]) }
    }

    /// Gives all workers the same error, which names the first difference, unless they have the same `facts`.
    pub fn agree(&self, subject: &str, facts: &[String]) -> Result<()> {
        let all = self.announce(&format!("comparing {subject}"), facts.join("\0").as_bytes())?;
        let Some(other) = all.iter().position(|theirs| *theirs != all[0]) else { return Ok(()) };
        let texts = [0, other].map(|worker| String::from_utf8_lossy(&all[worker]));
        let [first, second] = texts.each_ref().map(|text| text.split('\0').chain(["nothing more"]));
        let (first, second) = first.zip(second).find(|(first, second)| first != second).unwrap_or_default();
        let [main, other] = [0, other].map(|worker| self.workers[worker].global_rank);
        Err(invalid!(
            "the workers have different {subject}: worker {main} has {first}, but worker {other} has {second}"
        ))
    }

    /// Every worker's `message`. It fails the job if another worker is not `doing` the same, such as "at a barrier".
    pub fn announce(&self, doing: &str, message: &[u8]) -> Result<Vec<Vec<u8>>> {
        self.deliver(doing, message, |_| true)
    }

    /// The same, but only those who `want` the message get more than word of what this worker is doing.
    fn deliver(&self, doing: &str, message: &[u8], wants: fn(usize) -> bool) -> Result<Vec<Vec<u8>>> {
        let (link, label) = (self.link.clone(), [doing.as_bytes(), b"\0"].concat());
        let (whole, label_length) = ([&label, message].concat(), label.len());
        let work = async move {
            let part = |worker| if wants(worker) { &whole[..] } else { &whole[..label_length] };
            let mut all = link.exchange(&(0..link.size()).map(part).collect::<Vec<_>>()).await?;
            all[link.own] = whole;
            Ok(all)
        };
        let mut all = Pending::start(self.link.job, work)?.wait()?;
        if let Some(other) = all.iter().position(|theirs| !theirs.starts_with(&label)) {
            let theirs = String::from_utf8_lossy(all[other].split(|&byte| byte == 0).next().unwrap_or_default());
            let [own, other] = [self.rank(), other].map(|worker| self.link.global_rank(worker));
            let cause = format!("the workers are out of step: worker {own} is {doing}, but worker {other} is {theirs}");
            abort(&cause);
            return Err(failed!("{cause}"));
        }
        all.iter_mut().for_each(|theirs| _ = theirs.drain(..label_length));
        Ok(all)
    }
}

fn widest(arrays: &[Array]) -> DataType {
    if arrays.iter().any(|it| it.data_type() == DataType::Float64) { DataType::Float64 } else { DataType::Float32 }
}

impl fmt::Debug for Communicator {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Communicator({}, of {})", self.current_worker(), self.size())
    }
}

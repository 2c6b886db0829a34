//! This process's part in a job: its exchanges under way, and how it leaves or fails.
//!
//! Each exchange is a future. Whoever waits for one polls them all, and so does a thread in the background while the
//! caller computes. A failure is final: the others are told, every wait ends with it, and leaving aborts the job.

use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use cinetik_core::{Result, failed};
use parking_lot::Mutex;

use crate::exit::leave_at_exit;
use crate::launcher::{LIBRARY_VARIABLE, Launcher};
use crate::link::{Link, Tag};
use crate::mpi::Mpi;

/// How often messages are moved on while the caller computes. A socket's buffer lasts about this long at 10 Gbit/s.
const BACKGROUND_PERIOD: Duration = Duration::from_millis(1);
/// A wait spins for this long. After that it naps, for a hundredth of the time that it has lasted.
const PATIENCE: Duration = Duration::from_millis(5);
/// The time that other workers get to print their own errors before the job is aborted.
const GRACE: Duration = Duration::from_millis(500);

static JOB: OnceLock<Result<Option<Job>, String>> = OnceLock::new();

pub(crate) struct Job {
    pub mpi: Mpi,
    pub bytes_sent: AtomicU64,
    /// Never dropped before they end, as MPI may still use their memory.
    tasks: Mutex<Vec<Pin<Box<dyn Future<Output = ()> + Send>>>>,
    background: OnceLock<Option<Thread>>,
    failure: OnceLock<String>,
    has_left: AtomicBool,
    /// A forked child is no part of the job.
    process: u32,
}

impl Job {
    /// Joins the job on the first call. There is none if this process is the only one.
    pub fn get() -> Result<Option<&'static Self>> {
        let job = JOB.get_or_init(|| Self::join().map_err(|error| error.to_string()));
        job.as_ref().map(Option::as_ref).map_err(|message| failed!("{message}"))
    }

    /// The job, if this process has joined one.
    pub fn joined() -> Option<&'static Self> {
        JOB.get()?.as_ref().ok()?.as_ref().filter(|job| job.process == std::process::id())
    }

    fn join() -> Result<Option<Self>> {
        let Some((launcher, size)) = Launcher::find().filter(|(_, size)| *size > 1) else { return Ok(None) };
        let Launcher { name, package, .. } = launcher;
        let mut causes = Vec::new();
        let started = |file: &String| Mpi::start(file).map_err(|error| causes.push(error.to_string())).ok();
        let Some(mpi) = launcher.libraries().iter().find_map(started) else {
            return Err(failed!(
                "{size} workers were started by {name}, but its library cannot be loaded. Install it (on Debian and \
                 Ubuntu: apt install {package}), or set {LIBRARY_VARIABLE} to its path. {}",
                causes[0]
            ));
        };
        if mpi.size != size {
            return Err(failed!(
                "{size} workers were started by {name}, but the MPI library finds {}. Set {LIBRARY_VARIABLE} to the \
                 library that belongs to this mpiexec",
                mpi.size
            ));
        }
        leave_at_exit();
        let (bytes_sent, tasks, background, failure, has_left) = Default::default();
        Ok(Some(Self { mpi, bytes_sent, tasks, background, failure, has_left, process: std::process::id() }))
    }

    /// Moves every exchange on, and tells whether any is left.
    fn poll(&self) -> bool {
        let (mut tasks, mut context) = (self.tasks.lock(), Context::from_waker(Waker::noop()));
        tasks.retain_mut(|task| self.failure.get().is_some() || task.as_mut().poll(&mut context).is_pending());
        !tasks.is_empty() && self.failure.get().is_none()
    }

    fn poll_in_background(&'static self) {
        let work = || loop {
            thread::park();
            thread::sleep(BACKGROUND_PERIOD);
            while self.poll() {
                thread::sleep(BACKGROUND_PERIOD);
            }
        };
        let spawn = || thread::Builder::new().name("cinetik-mpi".into()).spawn(work).ok();
        let thread = self.background.get_or_init(|| Some(self.mpi.allows_threads.then(spawn)??.thread().clone()));
        thread.iter().for_each(Thread::unpark);
    }

    fn peers(&self) -> impl Iterator<Item = usize> {
        (0..self.mpi.size).filter(|&peer| peer != self.mpi.rank)
    }

    /// Ends all communication, and tells the other workers why.
    pub fn fail(&'static self, cause: String) {
        if self.failure.set(cause).is_ok() && self.mpi.is_running() {
            let cause = self.failure.wait().as_bytes();
            self.peers().for_each(|peer| std::mem::forget(self.mpi.send(peer, Tag::FAILURE, cause)));
        }
    }

    /// Takes on another worker's failure, if word of one has come.
    fn listen(&self) {
        let Some((peer, length)) = self.peers().find_map(|peer| Some((peer, self.mpi.probe(peer, Tag::FAILURE)?)))
        else {
            return;
        };
        let mut cause = vec![0; length];
        let mut request = self.mpi.receive(peer, Tag::FAILURE, &mut cause);
        while !request.is_done() {}
        drop(request);
        _ = self.failure.set(format!("worker {peer} failed: {}", String::from_utf8_lossy(&cause)));
    }

    fn check(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |cause| Err(failed!("{cause}")))
    }

    /// Waits until all workers leave. One that waits for anything else from this one fails.
    pub fn leave(&'static self) -> Result<()> {
        if self.failure.get().is_some() || self.has_left.load(Relaxed) || !self.mpi.is_running() {
            return Ok(());
        }
        let link = Link::world(Some(self)).tagged(Tag::FAREWELL);
        let farewells = Pending::start(Some(self), async move { link.share::<u8>(&[]).await });
        self.has_left.store(true, Relaxed);
        farewells?.wait().map(|_| self.mpi.finalize())
    }

    /// Leaves as the process exits with `status`, and ends the whole job if anything has gone wrong.
    pub fn exit(&'static self, status: i32) {
        if status != 0 && !self.has_left.load(Relaxed) {
            self.fail(format!("it exited with status {status}"));
        }
        if let Err(error) = self.leave() {
            eprintln!("worker {}: {error}", self.mpi.rank);
        }
        if self.failure.get().is_some() {
            thread::sleep(GRACE);
            self.mpi.abort(if status == 0 { 1 } else { status });
        }
    }
}

/// Gives up the job that this process has joined, if any. The other workers fail with `cause` when they next wait,
/// and all are ended once this process exits.
pub fn abort(cause: &str) {
    if let Some(job) = Job::joined() {
        job.fail(cause.into());
    }
}

/// An exchange that goes on in the background. Dropping it unfinished fails the job, as the others wait for its end.
#[must_use]
pub struct Pending<T> {
    job: Option<&'static Job>,
    result: Arc<Mutex<Option<T>>>,
}

impl<T: Send + 'static> Pending<T> {
    /// Without a job there is nobody to wait for, and `work` runs to its end at once.
    pub(crate) fn start(
        job: Option<&'static Job>,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<Self> {
        let result = Arc::new(Mutex::new(None));
        let Some(job) = job else {
            let (mut work, mut context) = (std::pin::pin!(work), Context::from_waker(Waker::noop()));
            loop {
                if let Poll::Ready(value) = work.as_mut().poll(&mut context) {
                    *result.lock() = Some(value?);
                    return Ok(Self { job, result });
                }
            }
        };
        job.check()?;
        if job.has_left.load(Relaxed) || job.process != std::process::id() || !job.mpi.is_running() {
            return Err(failed!("this process cannot reach the other workers: it has finalized MPI, or was forked"));
        }
        let place = result.clone();
        job.tasks.lock().push(Box::pin(async move {
            match work.await {
                Ok(value) => *place.lock() = Some(value),
                Err(error) => job.fail(error.to_string()),
            }
        }));
        job.poll();
        Ok(Self { job: Some(job), result })
    }

    /// Has the exchange go on while this thread does something else.
    pub(crate) fn in_background(self) -> Self {
        self.job.into_iter().for_each(Job::poll_in_background);
        self
    }

    pub fn wait(mut self) -> Result<T> {
        let (job, started) = (self.job.take(), Instant::now());
        loop {
            if let Some(value) = self.result.lock().take() {
                return Ok(value);
            }
            let (job, waited) = (job.expect("without a job, work ends as it starts"), started.elapsed());
            job.check()?;
            if waited > PATIENCE {
                job.listen();
                thread::sleep((waited / 100).min(PATIENCE));
            } else {
                thread::yield_now();
            }
            job.poll();
        }
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        if let Some(job) = self.job {
            job.fail(format!("worker {} broke off in the middle of an exchange", job.mpi.rank));
        }
    }
}

//! The threads that kernels run on.
//!
//! A step has hundreds of parallel regions, some of a few microseconds, so workers spin for a moment before they
//! sleep. Part `i` of a region goes to worker `i`, whose cache then still holds its share of the weights.

#![allow(unsafe_code)]

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicUsize};
use std::thread::Thread;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

/// How long a worker waits for more work before it sleeps: longer than the gap between two steps.
const PATIENCE: Duration = Duration::from_micros(300);
const MOST_THREADS: usize = 1024;

static THREADS: AtomicUsize = AtomicUsize::new(0);
static DEFAULT_THREADS: AtomicUsize = AtomicUsize::new(0);
/// The process that the workers belong to, and the workers. A forked child has none of its parent's threads.
static WORKERS: Mutex<(u32, Vec<Worker>)> = Mutex::new((0, Vec::new()));

/// The most threads that one call uses: by default, the cores that the process may run on.
pub fn threads() -> usize {
    if DEFAULT_THREADS.load(Relaxed) == 0 {
        share_cores(1);
    }
    Some(THREADS.load(Relaxed)).filter(|&set| set > 0).unwrap_or(DEFAULT_THREADS.load(Relaxed))
}

/// Makes the default of [`threads`] this process's share of its cores, on which so many `processes` run.
pub fn share_cores(processes: usize) {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    DEFAULT_THREADS.store((cores / processes.max(1)).clamp(1, MOST_THREADS), Relaxed);
}

/// Sets [`threads`], to at most 1024. Zero restores the default.
pub fn set_threads(count: usize) {
    THREADS.store(count.min(MOST_THREADS), Relaxed);
}

type Job<'a> = &'a (dyn Fn(usize) + Sync);

const IDLE: u8 = 0;
const POSTED: u8 = 1;
const RUNNING: u8 = 2;

#[derive(Default)]
#[repr(align(128))]
struct Mailbox {
    state: AtomicU8,
    job: AtomicPtr<Job<'static>>,
    panicked: AtomicBool,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

struct Worker {
    mailbox: Arc<Mailbox>,
    thread: Thread,
}

impl Mailbox {
    /// Runs the posted job, unless another thread has taken it.
    fn serve(&self, part: usize) {
        // Looking first leaves the cache line with a worker that is already at it.
        if self.state.load(Relaxed) == POSTED && self.state.compare_exchange(POSTED, RUNNING, AcqRel, Relaxed).is_ok() {
            // SAFETY: `Team::run` keeps the job alive until the state is idle again.
            let job = unsafe { *self.job.load(Relaxed) };
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| job(part))) {
                *self.panic.lock() = Some(panic);
                self.panicked.store(true, Relaxed);
            }
            self.state.store(IDLE, Release);
        }
    }

    /// Waits for `state`, and calls `rest` now and then with the time spent so far.
    fn wait(&self, state: u8, rest: impl Fn(Duration)) {
        let mut since = None;
        loop {
            for _ in 0..256 {
                if self.state.load(Acquire) == state {
                    return;
                }
                std::hint::spin_loop();
            }
            rest(since.get_or_insert_with(Instant::now).elapsed());
        }
    }
}

impl Worker {
    fn spawn(part: usize) -> Option<Self> {
        let mailbox = Arc::new(Mailbox::default());
        let shared = mailbox.clone();
        let work = move || loop {
            shared
                .wait(POSTED, |waited| if waited > PATIENCE { std::thread::park() } else { std::thread::yield_now() });
            shared.serve(part);
        };
        let handle = std::thread::Builder::new().name(format!("cinetik-{part}")).spawn(work).ok()?;
        Some(Self { mailbox, thread: handle.thread().clone() })
    }
}

/// The workers, held by one call from its first parallel region on. While another call has them, this one does every
/// part itself: the machine is busy anyway, and the results are the same.
#[derive(Default)]
pub struct Team(Option<MutexGuard<'static, (u32, Vec<Worker>)>>);

impl Team {
    /// Calls `job` with each number below `parts`, and returns when all are done.
    pub fn run(&mut self, parts: usize, job: Job) {
        let workers = if parts > 1 { self.workers(parts - 1) } else { &[] };
        for worker in workers {
            worker.mailbox.job.store(std::ptr::from_ref(&job).cast_mut().cast(), Relaxed);
            worker.mailbox.state.store(POSTED, Release);
            worker.thread.unpark();
        }
        let own = catch_unwind(AssertUnwindSafe(|| [0].into_iter().chain(workers.len() + 1..parts).for_each(job)));
        // A worker that has not woken yet is not worth waiting for.
        workers.iter().zip(1..).for_each(|(worker, part)| worker.mailbox.serve(part));
        workers.iter().for_each(|worker| worker.mailbox.wait(IDLE, |_| std::thread::yield_now()));
        let failed = workers.iter().map(|worker| &worker.mailbox).filter(|mailbox| mailbox.panicked.load(Relaxed));
        let panics = failed.inspect(|it| it.panicked.store(false, Relaxed)).filter_map(|it| it.panic.lock().take());
        if let Some(panic) = panics.chain(own.err()).last() {
            resume_unwind(panic);
        }
    }

    /// Lets other calls have the workers, for as long as this one runs a user's code.
    pub fn release(&mut self) {
        self.0 = None;
    }

    fn workers(&mut self, wanted: usize) -> &[Worker] {
        if self.0.is_none() {
            self.0 = WORKERS.try_lock();
            if let Some((process, workers)) = self.0.as_deref_mut()
                && std::mem::replace(process, std::process::id()) != *process
            {
                std::mem::forget(std::mem::take(workers));
            }
        }
        let Some((_, workers)) = self.0.as_deref_mut() else { return &[] };
        workers.extend((workers.len() + 1..=wanted).map_while(Worker::spawn));
        &workers[..wanted.min(workers.len())]
    }
}

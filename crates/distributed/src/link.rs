//! The two kinds of exchange from which all others are made. In both, every worker of a group writes to every other.

use std::future::{pending, poll_fn};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use cinetik_core::{Result, ensure};

use crate::job::Job;
use crate::mpi::{LONGEST_MESSAGE, Request};

/// Messages with one tag arrive in order. Exchanges that run at the same time have different tags.
pub(crate) struct Tag;

impl Tag {
    /// For exchanges that the caller waits for.
    pub const FOREGROUND: usize = 0;
    pub const FAREWELL: usize = 1;
    pub const FAILURE: usize = 2;
    pub const FIRST_CHANNEL: usize = 3;
}

/// A group of workers, who are numbered by their place in it.
#[derive(Clone)]
pub(crate) struct Link {
    pub job: Option<&'static Job>,
    /// Each worker's rank in the job.
    ranks: Arc<[usize]>,
    pub own: usize,
    tag: usize,
}

impl Link {
    pub fn world(job: Option<&'static Job>) -> Self {
        let (own, size) = job.map_or((0, 1), |job| (job.mpi.rank, job.mpi.size));
        Self { job, ranks: (0..size).collect(), own, tag: Tag::FOREGROUND }
    }

    /// The group of these ranks, if this worker is among them.
    pub fn among(&self, ranks: Arc<[usize]>) -> Option<Self> {
        let own = ranks.iter().position(|&rank| rank == self.ranks[self.own])?;
        Some(Self { job: self.job.filter(|_| ranks.len() > 1), ranks, own, tag: self.tag })
    }

    pub fn tagged(&self, tag: usize) -> Self {
        Self { tag, ..self.clone() }
    }

    pub fn size(&self) -> usize {
        self.ranks.len()
    }

    pub fn global_rank(&self, worker: usize) -> usize {
        self.ranks[worker]
    }

    /// The other workers, starting after this one so that not all write to the same worker first.
    fn peers(&self) -> impl Iterator<Item = usize> + use<> {
        let (own, size) = (self.own, self.size());
        (1..size).map(move |ahead| (own + ahead) % size)
    }

    fn send<'a, T: Pod>(&self, job: &'a Job, messages: &[&'a [T]]) -> Result<Vec<Request<'a>>> {
        let lengths = self.peers().map(|peer| size_of_val(messages[peer]));
        let (longest, total) = lengths.fold((0, 0), |(longest, total), it| (it.max(longest), total + it as u64));
        ensure!(longest <= LONGEST_MESSAGE, "a message of {longest} bytes is over MPI's limit of {LONGEST_MESSAGE}");
        job.bytes_sent.fetch_add(total, Relaxed);
        Ok(self.peers().map(|peer| job.mpi.send(self.ranks[peer], self.tag, cast_slice(messages[peer]))).collect())
    }

    /// Sends each other worker its message, and fills its place with what it sends, which is known to be as long.
    pub async fn swap<T: Pod + Send + Sync>(&self, messages: &[&[T]], places: Vec<&mut [T]>) -> Result<()> {
        let Some(job) = self.job else { return Ok(()) };
        let longest = places.iter().map(|place| size_of_val(*place)).max().unwrap_or(0);
        ensure!(longest <= LONGEST_MESSAGE, "a message of {longest} bytes is over MPI's limit of {LONGEST_MESSAGE}");
        let sends = self.send(job, messages)?;
        self.receive(job, places, sends).await;
        Ok(())
    }

    /// Sends each other worker its message, and gives what each has sent. This worker's own place is empty.
    pub async fn exchange<T: Pod + Send + Sync>(&self, messages: &[&[T]]) -> Result<Vec<Vec<T>>> {
        let mut received = vec![Vec::new(); self.size()];
        let Some(job) = self.job else { return Ok(received) };
        let sends = self.send(job, messages)?;
        for peer in self.peers() {
            received[peer] = vec![T::zeroed(); self.length_from(job, self.ranks[peer]).await.div_ceil(size_of::<T>())];
        }
        self.receive(job, received.iter_mut().map(Vec::as_mut_slice).collect(), sends).await;
        Ok(received)
    }

    /// Gives every worker's message, this one's too.
    pub async fn share<T: Pod + Send + Sync>(&self, message: &[T]) -> Result<Vec<Vec<T>>> {
        let mut received = self.exchange(&vec![message; self.size()]).await?;
        received[self.own] = message.to_vec();
        Ok(received)
    }

    async fn receive<'a, T: Pod>(&self, job: &'a Job, places: Vec<&'a mut [T]>, mut requests: Vec<Request<'a>>) {
        for (peer, place) in places.into_iter().enumerate().filter(|(peer, _)| *peer != self.own) {
            requests.push(job.mpi.receive(self.ranks[peer], self.tag, cast_slice_mut(place)));
        }
        while !requests.iter_mut().all(Request::is_done) {
            pause().await;
        }
    }

    /// Waits for the next message from `rank`, and gives its length.
    async fn length_from(&self, job: &'static Job, rank: usize) -> usize {
        loop {
            // A farewell is a worker's last message, so whatever it sent before is found after it.
            let has_left = job.mpi.probe(rank, Tag::FAREWELL).is_some();
            if let Some(length) = job.mpi.probe(rank, self.tag) {
                return length;
            }
            if has_left {
                job.fail(format!(
                    "worker {rank} has ended while worker {} waits for it. If it had no error of its own, its data \
                     may have run out first: a worker without data must go on with empty minibatches",
                    job.mpi.rank
                ));
                // Returning would free memory from which MPI may still be sending.
                pending::<()>().await;
            }
            pause().await;
        }
    }
}

/// Goes on at the next poll.
pub(crate) async fn pause() {
    let mut has_paused = false;
    poll_fn(|_| if std::mem::replace(&mut has_paused, true) { Poll::Ready(()) } else { Poll::Pending }).await
}

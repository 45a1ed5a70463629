//! The queue in which the batches of running playbooks wait for a writer thread.
//!
//! A durable commit costs as much as hundreds of rows, so a writer commits all the batches that are waiting in one
//! transaction. The busier the daemon is, the less each batch costs, and no timer delays a batch that comes alone.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::error::{Error, Result};
use crate::model::limits::MIB;
use crate::store::{self, LiveBatch, Store};

/// The limit on the text of all batches that have been accepted and not yet committed.
const MAX_QUEUED_BYTES: usize = 96 * MIB;

/// A transaction takes no further batch once it has reached either of these.
const MAX_BATCHES_PER_COMMIT: usize = 64;
const MAX_BYTES_PER_COMMIT: usize = 4 * MIB;

/// The run's highest committed `seq`, or why the batch was refused.
type BatchResult = store::Result<u32>;

pub struct Queue {
    /// A channel to each of `threads`.
    writers: Vec<mpsc::Sender<Job>>,
    threads: Vec<JoinHandle<()>>,
    /// Holds one permit for each byte that the queue can still accept.
    free_bytes: Arc<Semaphore>,
}

/// The bytes that one batch has reserved in the queue. Dropping it frees them.
pub struct QueuePermit(OwnedSemaphorePermit);

#[derive(Debug, thiserror::Error)]
#[error("the queue is full")]
pub struct QueueFull;

struct Job {
    batch: LiveBatch,
    permit: QueuePermit,
    reply: oneshot::Sender<BatchResult>,
}

impl QueuePermit {
    /// Reserves what is needed to hold `total_bytes`, without waiting. A permit never shrinks.
    pub fn try_grow_to(&mut self, total_bytes: usize) -> std::result::Result<(), QueueFull> {
        let missing_bytes = total_bytes.saturating_sub(self.bytes());
        let missing_bytes = u32::try_from(missing_bytes).unwrap_or(u32::MAX);

        let free_bytes = Arc::clone(self.0.semaphore());
        let Ok(extra) = free_bytes.try_acquire_many_owned(missing_bytes) else {
            return Err(QueueFull);
        };
        self.0.merge(extra);
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.0.num_permits()
    }
}

impl Queue {
    /// Starts as many writer threads as the database lets write at once.
    pub fn start(store: &Arc<Store>) -> Self {
        let mut writers = Vec::new();
        let mut threads = Vec::new();
        for _ in 0..store.parallel_writers() {
            let store = Arc::clone(store);
            let (sender, jobs) = mpsc::channel();
            writers.push(sender);
            threads.push(thread::spawn(move || run_writer(&store, &jobs)));
        }

        Self {
            writers,
            threads,
            free_bytes: Arc::new(Semaphore::new(MAX_QUEUED_BYTES)),
        }
    }

    pub fn waiting_bytes(&self) -> usize {
        MAX_QUEUED_BYTES - self.free_bytes.available_permits()
    }

    /// A permit for no bytes, which the caller grows as a batch arrives.
    pub fn empty_permit(&self) -> QueuePermit {
        let permit = Arc::clone(&self.free_bytes).try_acquire_many_owned(0);
        QueuePermit(permit.expect("the semaphore is never closed"))
    }

    /// Queues a batch and waits until it is committed. Returns the run's highest committed `seq`.
    pub async fn submit(&self, batch: LiveBatch, permit: QueuePermit) -> Result<u32> {
        // A run always goes to the same writer, which keeps its batches in order.
        let writer_index = batch.uuid.as_u128() % self.writers.len() as u128;
        let writer = &self.writers[writer_index as usize];

        // If the writer is gone, the job is dropped with its `reply`, and the wait below reports that.
        let (reply, pending_reply) = oneshot::channel();
        let _ = writer.send(Job { batch, permit, reply });

        let Ok(result) = pending_reply.await else {
            return Err(Error::WriterFailed);
        };
        Ok(result?)
    }
}

/// Waits for the writers to let go of the store, because SQLite folds its WAL into the file only when it is closed.
impl Drop for Queue {
    fn drop(&mut self) {
        // A writer ends when its channel is closed and empty.
        self.writers.clear();
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}

/// Commits jobs and replies to them until the queue is dropped.
fn run_writer(store: &Store, jobs: &mpsc::Receiver<Job>) {
    while let Some(group) = next_group(jobs) {
        let batches: Vec<&LiveBatch> = group.iter().map(|job| &job.batch).collect();

        // A bug that one group meets must not stop the recording of every later run.
        // Its jobs are dropped without a reply, which `submit` reports.
        let Ok(results) = panic::catch_unwind(AssertUnwindSafe(|| commit(store, &batches))) else {
            continue;
        };

        for (job, result) in group.into_iter().zip(results) {
            // A client that has hung up will send its batch again.
            let _ = job.reply.send(result);
        }
    }
}

/// Waits for one job, and adds those that are already waiting. Returns `None` once the channel is closed.
fn next_group(jobs: &mpsc::Receiver<Job>) -> Option<Vec<Job>> {
    let first = jobs.recv().ok()?;
    let mut bytes = first.permit.bytes();
    let mut group = vec![first];

    while group.len() < MAX_BATCHES_PER_COMMIT && bytes < MAX_BYTES_PER_COMMIT {
        let Ok(job) = jobs.try_recv() else {
            break;
        };
        bytes += job.permit.bytes();
        group.push(job);
    }
    Some(group)
}

/// Stores the batches, in one transaction if it can. Returns a result for each batch, in the same order.
fn commit(store: &Store, batches: &[&LiveBatch]) -> Vec<BatchResult> {
    let error = match store.receive(batches) {
        Ok(results) => return results,
        Err(error) => error,
    };
    if error.is_transient() || batches.len() == 1 {
        return vec![Err(error); batches.len()];
    }

    // The database refused one of the batches. Each is tried alone, so that the others are still stored.
    let mut results = Vec::new();
    for &batch in batches {
        results.extend(commit(store, &[batch]));
    }
    results
}

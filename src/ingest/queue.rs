//! Batches wait here for a writer, which commits all that is waiting at once. A durable commit costs as much as
//! hundreds of rows, so the busier the daemon, the less each batch costs, and no timer delays a lone one.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use crate::model::limits::MIB;
use crate::store::{self, LiveBatch, Store};

/// The text of all batches that have been accepted and not yet committed.
const QUEUED_BYTES: usize = 96 * MIB;
/// One transaction takes no further batch once it has this many, or this much.
const GROUP_BATCHES: usize = 64;
const GROUP_BYTES: usize = 4 * MIB;

pub struct Queue {
    /// A run always goes to the same writer.
    writers: Vec<mpsc::Sender<Job>>,
    threads: Vec<JoinHandle<()>>,
    space: Arc<Semaphore>,
}

/// A batch's share of the queue, given back when it is dropped.
pub struct QueuePermit(OwnedSemaphorePermit);

struct Job {
    delivery: LiveBatch,
    permit: QueuePermit,
    answer: oneshot::Sender<store::Result<u32>>,
}

impl QueuePermit {
    /// False if the queue is too full.
    pub fn grow_to(&mut self, bytes: usize) -> bool {
        let more = u32::try_from(bytes.saturating_sub(self.0.num_permits())).unwrap_or(u32::MAX);
        self.0
            .semaphore()
            .clone()
            .try_acquire_many_owned(more)
            .map(|permit| self.0.merge(permit))
            .is_ok()
    }
}

impl Queue {
    pub fn start(store: &Arc<Store>) -> Self {
        let start_writer = |_| {
            let (store, (sender, jobs)) = (store.clone(), mpsc::channel());
            (sender, std::thread::spawn(move || write_groups(&store, &jobs)))
        };
        let (writers, threads) = (0..store.parallel_writers()).map(start_writer).unzip();
        Self {
            writers,
            threads,
            space: Arc::new(Semaphore::new(QUEUED_BYTES)),
        }
    }

    pub fn waiting_bytes(&self) -> usize {
        QUEUED_BYTES - self.space.available_permits()
    }

    pub fn permit(&self) -> QueuePermit {
        QueuePermit(
            self.space
                .clone()
                .try_acquire_many_owned(0)
                .expect("the semaphore is never closed"),
        )
    }

    /// Waits for the commit, and gives the run's highest durable `seq`.
    pub async fn deliver(&self, delivery: LiveBatch, permit: QueuePermit) -> super::Result<u32> {
        let (answer, answered) = oneshot::channel();
        let writer = &self.writers[(delivery.uuid.as_u128() % self.writers.len() as u128) as usize];
        // If the writer is gone, so is `answer`, which the wait below reports.
        let _ = writer.send(Job {
            delivery,
            permit,
            answer,
        });
        Ok(answered.await.map_err(|_| super::Error::WriterFailed)??)
    }
}

/// Waits for the writers to let go of the store. Only when it is closed does SQLite fold its WAL into the file.
impl Drop for Queue {
    fn drop(&mut self) {
        self.writers.clear();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

fn write_groups(store: &Store, jobs: &mpsc::Receiver<Job>) {
    while let Ok(first) = jobs.recv() {
        let mut bytes = first.permit.0.num_permits();
        let mut group = vec![first];
        while group.len() < GROUP_BATCHES
            && bytes < GROUP_BYTES
            && let Ok(job) = jobs.try_recv()
        {
            bytes += job.permit.0.num_permits();
            group.push(job);
        }
        let deliveries: Vec<_> = group.iter().map(|job| &job.delivery).collect();
        // A bug met by one group must not stop the recording of every later run.
        let answers = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| commit(store, &deliveries)));
        for (job, answer) in group.into_iter().zip(answers.unwrap_or_default()) {
            // A sender that has hung up will ask again.
            let _ = job.answer.send(answer);
        }
    }
}

fn commit(store: &Store, deliveries: &[&LiveBatch]) -> Vec<store::Result<u32>> {
    match store.receive(deliveries) {
        Ok(answers) => answers,
        Err(error) if error.is_transient() || deliveries.len() == 1 => vec![Err(error); deliveries.len()],
        // The database refused one batch, which must not harm the others.
        Err(_) => deliveries.chunks(1).flat_map(|alone| commit(store, alone)).collect(),
    }
}

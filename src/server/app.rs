//! The state that all request handlers share, and the limits on how much of their work runs at once.

use std::sync::Arc;

use axum::extract::State;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use super::counters::Counters;
use super::problem::Problem;
use crate::ingest::Queue;
use crate::redact::Redactor;
use crate::store::{CONNECTIONS, POSTGRES_WRITERS, Reader, Store};

const MAX_CONCURRENT_QUERIES: usize = 8;
const MAX_CONCURRENT_IMPORTS: usize = 3;
/// The health check, the tokens, the webhooks and the two jobs of upkeep each use one connection at a time.
const SINGLE_CONNECTION_USERS: usize = 5;
// Nothing that has its permit may then wait for a connection.
const _: () = assert!(
    MAX_CONCURRENT_QUERIES + MAX_CONCURRENT_IMPORTS + POSTGRES_WRITERS + SINGLE_CONNECTION_USERS
        <= CONNECTIONS as usize
);
pub const MAX_OPEN_STREAMS: usize = 256;

pub struct App {
    pub store: Arc<Store>,
    pub redactor: Arc<Redactor>,
    pub counters: Counters,
    /// Batches of events wait here until they are committed.
    pub queue: Queue,
    query_limit: ConcurrencyLimit,
    /// The health check has a limit of its own, so that it does not wait behind slow queries.
    pub health_limit: ConcurrencyLimit,
    pub import_limit: ConcurrencyLimit,
    /// Limits the parsing and masking of batches to one for each processor.
    pub parse_limit: ConcurrencyLimit,
    pub stream_limit: ConcurrencyLimit,
    /// Ends the event streams, which would otherwise hold up a daemon that is stopping.
    pub stop: CancellationToken,
}

/// The extractor by which a handler gets the [`App`].
pub type AppState = State<Arc<App>>;

impl App {
    pub fn new(store: &Arc<Store>, redactor: Arc<Redactor>, stop: CancellationToken) -> Self {
        let processors = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            store: store.clone(),
            redactor,
            counters: Counters::default(),
            queue: Queue::start(store),
            query_limit: ConcurrencyLimit::new(MAX_CONCURRENT_QUERIES),
            health_limit: ConcurrencyLimit::new(1),
            import_limit: ConcurrencyLimit::new(MAX_CONCURRENT_IMPORTS),
            parse_limit: ConcurrencyLimit::new(processors),
            stream_limit: ConcurrencyLimit::new(MAX_OPEN_STREAMS),
            stop,
        }
    }

    /// Runs `work` on a thread that may block. It counts against the limit on queries.
    pub async fn with_store<T, E>(
        &self,
        work: impl FnOnce(&Store) -> Result<T, E> + Send + 'static,
    ) -> Result<T, Problem>
    where
        T: Send + 'static,
        E: Into<Problem>,
    {
        let store = self.store.clone();
        self.query_limit
            .run_blocking(move || work(&store).map_err(Into::into))
            .await?
    }

    /// Runs `query` on a thread that may block, in one read transaction.
    pub async fn with_reader<T, E>(
        &self,
        query: impl FnOnce(&mut Reader) -> Result<T, E> + Send + 'static,
    ) -> Result<T, Problem>
    where
        T: Send + 'static,
        E: Into<Problem>,
    {
        let read = move |store: &Store| -> Result<T, Problem> {
            let mut reader = store.reader()?;
            query(&mut reader).map_err(Into::into)
        };
        self.with_store(read).await
    }
}

/// Limits how many pieces of one kind of work are in progress at once.
pub struct ConcurrencyLimit(Arc<Semaphore>);

impl ConcurrencyLimit {
    fn new(max_concurrent: usize) -> Self {
        Self(Arc::new(Semaphore::new(max_concurrent)))
    }

    /// Waits for a permit, and then runs `work` on a thread that may block.
    pub async fn run_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Problem> {
        let permit = self.0.clone().acquire_owned().await.map_err(Problem::internal)?;
        let task = tokio::task::spawn_blocking(move || {
            // The thread holds the permit, because the work goes on even if the client hangs up.
            let _permit = permit;
            work()
        });
        task.await.map_err(Problem::internal)
    }

    /// Takes a permit without waiting. Returns `None` if all are in use.
    pub fn try_acquire(&self) -> Option<OwnedSemaphorePermit> {
        self.0.clone().try_acquire_owned().ok()
    }
}

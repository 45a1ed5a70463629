//! The state that all request handlers share, and the limits on how much of their work runs at once.
//!
//! The store is not among it. A handler reaches that only through the [`Access`](super::access::Access) of its request.

use std::sync::Arc;

use axum::extract::State;
use tokio_util::sync::CancellationToken;

use super::access::{History, MAX_CONCURRENT_QUERIES};
use super::concurrency::ConcurrencyLimit;
use super::counters::Counters;
use crate::ingest::Queue;
use crate::redact::Redactor;
use crate::store::{CONNECTIONS, POSTGRES_WRITERS, Store};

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
    pub history: Arc<History>,
    pub redactor: Arc<Redactor>,
    pub counters: Counters,
    /// Batches of events wait here until they are committed.
    pub queue: Queue,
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
            history: Arc::new(History::new(store.clone())),
            redactor,
            counters: Counters::default(),
            queue: Queue::start(store),
            import_limit: ConcurrencyLimit::new(MAX_CONCURRENT_IMPORTS),
            parse_limit: ConcurrencyLimit::new(processors),
            stream_limit: ConcurrencyLimit::new(MAX_OPEN_STREAMS),
            stop,
        }
    }
}

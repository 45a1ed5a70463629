//! The HTTP side: the routes, and the daemon that serves them. The CLI calls the same routes for a local database.

mod api;
mod body;
mod daemon;
mod extract;
mod guard;
mod importing;
mod metrics;
mod pages;
mod problem;
mod upkeep;

use std::sync::Arc;

use axum::extract::State;
use axum::http::{Method, StatusCode, Uri};
use axum::{Json, Router};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

pub use api::imports::{ImportLine, NDJSON};
pub use daemon::Daemon;
pub use guard::Tokenless;
pub use importing::NO_ANSIBLE_OUTPUT;
pub use problem::Problem;

use crate::ingest::Queue;
use crate::redact::Redactor;
use crate::store::{self, CONNECTIONS, Reader, Store};

/// With the queue's writers and upkeep, these stay within the database's connections, so none waits for one.
const QUERIES_AT_ONCE: usize = CONNECTIONS as usize / 2;
const IMPORTS_AT_ONCE: usize = 3;
const STREAMS_AT_ONCE: usize = 256;

struct App {
    store: Arc<Store>,
    redactor: Arc<Redactor>,
    counters: metrics::Counters,
    queue: Queue,
    query_turns: Arc<Semaphore>,
    import_turns: Arc<Semaphore>,
    parse_turns: Arc<Semaphore>,
    stream_turns: Arc<Semaphore>,
    /// Ends the streams, which would otherwise hold up a daemon that is stopping.
    stop: CancellationToken,
}

type Shared = State<Arc<App>>;

impl App {
    async fn with_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> store::Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        let store = self.store.clone();
        Ok(in_turn(&self.query_turns, move || work(&store)).await??)
    }

    async fn ask<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Reader) -> store::Result<T> + Send + 'static,
    ) -> Result<Json<T>, Problem> {
        self.with_store(|store| query(&mut store.reader()?)).await.map(Json)
    }
}

/// Runs blocking work off the async threads. The turn lasts as long as the work, even if the client hangs up.
async fn in_turn<T: Send + 'static>(
    turns: &Arc<Semaphore>,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Problem> {
    let turn = turns.clone().acquire_owned().await.map_err(Problem::internal)?;
    tokio::task::spawn_blocking(move || (work(), turn).0)
        .await
        .map_err(Problem::internal)
}

/// Keep a clone of `store` outside the async runtime: closing a PostgreSQL connection blocks.
pub fn router(store: &Arc<Store>, redactor: Arc<Redactor>, stop: CancellationToken) -> Router {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let [query_turns, import_turns, parse_turns, stream_turns] =
        [QUERIES_AT_ONCE, IMPORTS_AT_ONCE, cores, STREAMS_AT_ONCE].map(|turns| Arc::new(Semaphore::new(turns)));
    let (queue, counters) = (Queue::start(store), metrics::Counters::default());
    let app = Arc::new(App {
        store: store.clone(),
        redactor,
        counters,
        queue,
        query_turns,
        import_turns,
        parse_turns,
        stream_turns,
        stop,
    });
    api::routes()
        .merge(pages::routes())
        .fallback(async |uri: Uri| {
            Problem::new(
                StatusCode::NOT_FOUND,
                format!("there is no route {}; /api/v1/openapi.json lists them", uri.path()),
            )
        })
        .method_not_allowed_fallback(async |method: Method, uri: Uri| {
            Problem::new(
                StatusCode::METHOD_NOT_ALLOWED,
                format!("{} does not take {method}", uri.path()),
            )
        })
        .layer(axum::middleware::from_fn_with_state(app.clone(), metrics::count))
        .with_state(app)
}

//! Sends requests to the daemon's routes in this process, with no socket between.

use std::io::{self, Read};
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use futures_util::{TryStreamExt, stream};
use tempfile::TempDir;
use tokio::runtime::{self, Handle, Runtime};
use tokio_util::io::{StreamReader, SyncIoBridge};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use super::error::ClientError;
use super::operator::operator;
use super::request::{ApiRequest, Reply, Upload};
use crate::redact::Redactor;
use crate::server;
use crate::store::{Location, Store};

const UPLOAD_CHUNK_BYTES: usize = 128 * 1024;

/// Fields are dropped in the order in which they are declared. So the store closes after the router and the runtime
/// have let go of it, and outside the runtime, as it must. Its temporary folder goes last.
pub struct LocalTransport {
    router: Router,
    runtime: Handle,
    /// These two are `None` within a daemon, which owns the runtime and the store itself.
    _owned_runtime: Option<Runtime>,
    _owned_store: Option<Arc<Store>>,
    temporary_folder: Option<TempDir>,
}

impl LocalTransport {
    /// Uses routes that are already running on `runtime`.
    pub fn for_router(router: Router, runtime: Handle) -> Self {
        Self {
            router,
            runtime,
            _owned_runtime: None,
            _owned_store: None,
            temporary_folder: None,
        }
    }

    /// Starts a runtime and routes of its own for `store`.
    pub fn for_store(store: Arc<Store>, redactor: Arc<Redactor>) -> io::Result<Self> {
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        let never_cancelled = CancellationToken::new();
        Ok(Self {
            router: server::router(&store, redactor, operator(), never_cancelled),
            runtime: runtime.handle().clone(),
            _owned_runtime: Some(runtime),
            _owned_store: Some(store),
            temporary_folder: None,
        })
    }

    /// Starts a runtime and routes for an empty database, which is deleted when the transport is dropped.
    pub fn for_temporary_database(redactor: Arc<Redactor>) -> io::Result<Self> {
        let folder = tempfile::tempdir()?;
        let store = Store::new(Location::Sqlite(folder.path().join("empty.db")));

        let mut transport = Self::for_store(Arc::new(store), redactor)?;
        transport.temporary_folder = Some(folder);
        Ok(transport)
    }

    pub fn has_temporary_database(&self) -> bool {
        self.temporary_folder.is_some()
    }

    pub fn send(&self, request: ApiRequest) -> Result<Reply, ClientError> {
        let builder = request.http_builder("");
        let body = match request.upload {
            Some(upload) => streamed_body(upload),
            None => Body::empty(),
        };
        let handling = self.router.clone().oneshot(builder.body(body)?);
        // The router cannot fail, since it turns each error into a response.
        let Ok(response) = self.runtime.block_on(handling);

        let status = response.status();
        let chunks = response.into_body().into_data_stream().map_err(io::Error::other);
        let blocking_reader = SyncIoBridge::new_with_handle(StreamReader::new(chunks), self.runtime.clone());
        Ok(Reply {
            status,
            body: Box::new(blocking_reader),
        })
    }
}

/// Makes a body that reads `upload` as the route takes it. The reads block, which holds up nothing, because a route
/// reads its body on a thread that may block.
fn streamed_body(mut upload: Upload) -> Body {
    let chunks = std::iter::from_fn(move || {
        let mut chunk = Vec::with_capacity(UPLOAD_CHUNK_BYTES);
        match upload.by_ref().take(UPLOAD_CHUNK_BYTES as u64).read_to_end(&mut chunk) {
            Ok(0) => None,
            Ok(_) => Some(Ok(chunk)),
            Err(error) => Some(Err(error)),
        }
    });
    Body::from_stream(stream::iter(chunks))
}

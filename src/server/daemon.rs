//! Listens until a signal says to stop, then finishes the requests that it has accepted.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::middleware::from_fn_with_state;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use super::guard::{self, Guard, Tokenless};
use super::{pages, router, upkeep};
use crate::model::retention::Retention;
use crate::redact::Redactor;
use crate::store::Store;
use crate::webhook::{self, Webhook};

/// An unfinished request loses nothing: its sender was never acknowledged, and sends again.
const FAREWELL: Duration = Duration::from_secs(20);
/// For a TLS handshake, a request's headers, or the next request. Heartbeats come twice as often.
const HEADER_WAIT: Duration = Duration::from_secs(30);
const HEADER_BYTES: usize = 128 * 1024;
/// Further clients wait to be accepted.
const CONNECTIONS: u32 = 4096;
/// SIGXFSZ. Handling it turns a write past a limit on file size into an error, as on a full disk.
const FILE_TOO_LARGE: SignalKind = SignalKind::from_raw(25);

pub struct Daemon {
    pub store: Arc<Store>,
    pub redactor: Arc<Redactor>,
    pub tls: Option<rustls::ServerConfig>,
    /// A prefix that a proxy leaves on the paths: empty, or a slash and a name.
    pub base_path: String,
    /// Where people reach the pages, for the links that webhooks get.
    pub public_url: String,
    pub webhooks: Vec<Webhook>,
    pub tokenless: Tokenless,
    pub allowed_hosts: Vec<String>,
    pub incomplete_after: Duration,
    pub retention: Retention,
}

#[derive(Clone)]
struct Service {
    routes: Router,
    base_path: Arc<str>,
    tls: Option<TlsAcceptor>,
    stop: CancellationToken,
}

impl Daemon {
    /// `ready` is called once signals are handled.
    pub fn serve(self, listener: std::net::TcpListener, ready: impl FnOnce()) -> io::Result<()> {
        listener.set_nonblocking(true)?;
        let runtime = tokio::runtime::Runtime::new()?;
        let guard = Arc::new(Guard::new(self.store.clone(), self.tokenless, self.allowed_hosts));
        let stop = CancellationToken::new();
        let service = Service {
            routes: router(&self.store, self.redactor, stop.clone())
                .layer(from_fn_with_state(guard, guard::check))
                .layer(from_fn_with_state(
                    self.base_path.as_str().into(),
                    pages::browser::attend,
                )),
            base_path: self.base_path.into(),
            tls: self.tls.map(|config| Arc::new(config).into()),
            stop,
        };
        let served = runtime.block_on(async {
            let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
            let (_handled, listener) = (signal(FILE_TOO_LARGE)?, TcpListener::from_std(listener)?);
            let places = Arc::new(Semaphore::new(CONNECTIONS as usize));
            upkeep::start(Arc::downgrade(&self.store), self.incomplete_after, self.retention);
            webhook::start(&self.store, self.webhooks, &self.public_url);
            ready();
            tokio::select! {
                () = service.accept(listener, &places) => {}
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            tracing::info!("stopping");
            service.stop.cancel();
            if timeout(FAREWELL, places.acquire_many(CONNECTIONS)).await.is_err() {
                tracing::warn!("some requests were still open and are dropped");
            }
            Ok(())
        });
        runtime.shutdown_timeout(Duration::from_secs(1));
        served
    }
}

impl Service {
    async fn accept(&self, listener: TcpListener, places: &Arc<Semaphore>) {
        while let Ok(place) = places.clone().acquire_owned().await {
            match listener.accept().await {
                Ok((stream, _)) => {
                    let service = self.clone();
                    tokio::spawn(async move { (service.connect(stream).await, place) });
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(Duration::from_millis(500)).await;
                }
            }
        }
    }

    async fn connect(self, stream: TcpStream) {
        // Without it a reply is merely slower.
        let _ = stream.set_nodelay(true);
        let Some(tls) = &self.tls else {
            return self.converse(stream).await;
        };
        match timeout(HEADER_WAIT, tls.accept(stream))
            .await
            .map_err(io::Error::from)
            .flatten()
        {
            Ok(stream) => self.converse(stream).await,
            Err(error) => tracing::debug!(%error, "a TLS handshake failed"),
        }
    }

    async fn converse(self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let base_path = self.base_path;
        let routes = self
            .routes
            .map_request(move |request| without_base_path(request, &base_path));
        let mut builder = http1::Builder::new();
        builder
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_WAIT)
            .max_buf_size(HEADER_BYTES);
        let mut connection =
            std::pin::pin!(builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)));
        if self.stop.run_until_cancelled(connection.as_mut()).await.is_none() {
            connection.as_mut().graceful_shutdown();
            // A connection's failure is its client's to see.
            let _ = connection.await;
        }
    }
}

fn without_base_path<B>(mut request: Request<B>, base_path: &str) -> Request<B> {
    let target = request
        .uri()
        .path_and_query()
        .and_then(|target| target.as_str().strip_prefix(base_path));
    if let Some(uri) = target
        .filter(|rest| rest.starts_with('/'))
        .and_then(|rest| rest.parse().ok())
    {
        *request.uri_mut() = uri;
    }
    request
}

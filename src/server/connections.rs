//! Accepts TCP connections, and serves HTTP/1 on each, over TLS if the daemon has a certificate.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use super::access::PeerAddress;
use super::proxied_path;

/// How long a client may take over a TLS handshake or a request's headers, or stay idle between requests. A callback's
/// heartbeats come twice as often, and so keep its connection open.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_HEADER_BYTES: usize = 128 * 1024;
/// Further clients wait to be accepted.
const MAX_CONNECTIONS: u32 = 4096;
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(500);

/// Serves one router on any number of connections. Each connection has a clone of it.
#[derive(Clone)]
pub struct HttpServer {
    router: Router,
    base_path: Arc<str>,
    tls: Option<TlsAcceptor>,
    /// Once it is cancelled, each connection finishes its current request and closes.
    stop: CancellationToken,
    /// Each open connection holds one of these permits.
    permits: Arc<Semaphore>,
}

impl HttpServer {
    pub fn new(
        router: Router,
        base_path: Arc<str>,
        tls: Option<rustls::ServerConfig>,
        stop: CancellationToken,
    ) -> Self {
        Self {
            router,
            base_path,
            tls: tls.map(|config| TlsAcceptor::from(Arc::new(config))),
            stop,
            permits: Arc::new(Semaphore::new(MAX_CONNECTIONS as usize)),
        }
    }

    /// Accepts connections until this future is dropped. Each is served by a task of its own, which then goes on.
    pub async fn accept_connections(&self, listener: TcpListener) {
        while let Ok(permit) = self.permits.clone().acquire_owned().await {
            match listener.accept().await {
                Ok((stream, peer)) => {
                    let server = self.clone();
                    tokio::spawn(async move {
                        server.serve_connection(stream, PeerAddress(peer.ip())).await;
                        drop(permit);
                    });
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                }
            }
        }
    }

    /// Waits until no connection is open.
    pub async fn all_closed(&self) {
        let _all_permits = self.permits.acquire_many(MAX_CONNECTIONS).await;
    }

    async fn serve_connection(self, stream: TcpStream, peer: PeerAddress) {
        // If this fails, replies are only slower.
        let _ = stream.set_nodelay(true);

        let Some(acceptor) = &self.tls else {
            self.serve_http(stream, peer).await;
            return;
        };
        match tls_handshake(acceptor, stream).await {
            Ok(tls_stream) => self.serve_http(tls_stream, peer).await,
            Err(error) => tracing::debug!(%error, "a TLS handshake failed"),
        }
    }

    /// Answers requests until the connection closes or the daemon stops. A connection's failure is not logged, because
    /// its client sees it.
    async fn serve_http(self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, peer: PeerAddress) {
        let base_path = self.base_path;
        let service = self.router.map_request(move |mut request: Request<Incoming>| {
            request.extensions_mut().insert(peer);
            proxied_path::restore(request, &base_path)
        });

        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new());
        builder.header_read_timeout(HEADER_TIMEOUT);
        builder.max_buf_size(MAX_HEADER_BYTES);
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(service)));

        let has_closed = self.stop.run_until_cancelled(connection.as_mut()).await.is_some();
        if !has_closed {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    }
}

async fn tls_handshake(acceptor: &TlsAcceptor, stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
    timeout(HEADER_TIMEOUT, acceptor.accept(stream)).await?
}

//! Listens until a signal says to stop, then finishes the requests that it has accepted.

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{router, upkeep};
use crate::store::Store;

/// An unfinished request loses nothing: its sender was never acknowledged, and sends again.
const FAREWELL: Duration = Duration::from_secs(20);

/// A running run that is silent for `incomplete_after` is marked incomplete. `ready` is called once signals are handled.
pub fn serve(
    store: &Arc<Store>,
    listener: TcpListener,
    incomplete_after: Duration,
    ready: impl FnOnce(),
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Runtime::new()?;
    upkeep::start(Arc::downgrade(store), incomplete_after);
    let served = runtime.block_on(async {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let listener =
            tokio::net::TcpListener::from_std(listener)?.tap_io(|connection| drop(connection.set_nodelay(true)));
        let stop = CancellationToken::new();
        let serving = axum::serve(listener, router(store)).with_graceful_shutdown(stop.clone().cancelled_owned());
        let serving = tokio::spawn(serving.into_future());
        ready();
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
        stop.cancel();
        if tokio::time::timeout(FAREWELL, serving).await.is_err() {
            tracing::warn!("some requests were still open and are dropped");
        }
        Ok(())
    });
    runtime.shutdown_timeout(Duration::from_secs(1));
    served
}

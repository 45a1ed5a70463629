//! Runs the daemon until a signal says to stop.
//!
//! One cancellation token stops everything: the connections and their event streams, upkeep, the webhook senders and
//! the start-up job. The daemon waits for all of them, each within a timeout, and then closes the store. Only closing
//! it makes SQLite fold its WAL into the database file.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::middleware::from_fn_with_state;
use axum::{Extension, Router};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::access::{AnonymousAccess, Gate, Guard, Provider, SignInSettings};
use super::app::App;
use super::connections::HttpServer;
use super::site::Site;
use super::{metrics, pages, routes, upkeep};
use crate::model::access::{Who, WhoKind};
use crate::model::retention::Retention;
use crate::redact::Redactor;
use crate::store::Store;
use crate::webhook::{Sender, Webhook};

/// How long a daemon that is stopping waits for open requests. Dropping one loses nothing, because its sender was
/// never acknowledged and will send again.
const REQUEST_SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(20);
/// How long it then waits for the background jobs, which may be held up by a webhook or by the database.
const JOB_SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);
/// How long it then waits for any thread that is still blocked.
const THREAD_SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(1);

/// The signal for a write past the limit on a file's size.
const SIGXFSZ: SignalKind = SignalKind::from_raw(25);

pub struct Daemon {
    pub store: Arc<Store>,
    pub redactor: Arc<Redactor>,
    pub tls: Option<rustls::ServerConfig>,
    /// The prefix that a proxy leaves on the paths, such as `/playlog`. It may be empty.
    pub base_path: String,
    /// Where people reach the pages, for the links that are sent to webhooks.
    pub public_url: String,
    pub webhooks: Vec<Webhook>,
    pub anonymous_access: AnonymousAccess,
    pub allowed_hosts: Vec<String>,
    pub sign_in: SignInSettings,
    pub provider: Option<Provider>,
    /// How long a running run may be silent before it is marked as incomplete.
    pub incomplete_after: Duration,
    pub retention: Retention,
}

impl Daemon {
    /// Serves requests until SIGTERM or SIGINT comes, and then closes the store.
    ///
    /// `on_ready` is called once those signals are handled. `startup_job` then runs beside the requests, on a thread of
    /// the daemon's runtime that may block. It is given the routes without the guard, and must return soon after the
    /// token is cancelled.
    pub fn serve(
        self,
        listener: std::net::TcpListener,
        on_ready: impl FnOnce(),
        startup_job: impl FnOnce(Router, CancellationToken) + Send + 'static,
    ) -> io::Result<()> {
        // Closing a PostgreSQL connection blocks, so the store's last reference must be dropped outside the runtime.
        let store = self.store.clone();

        let runtime = Runtime::new()?;
        let outcome = runtime.block_on(self.run_until_signal(listener, on_ready, startup_job));
        runtime.shutdown_timeout(THREAD_SHUTDOWN_TIMEOUT);

        drop(store);
        outcome
    }

    async fn run_until_signal(
        self,
        listener: std::net::TcpListener,
        on_ready: impl FnOnce(),
        startup_job: impl FnOnce(Router, CancellationToken) + Send + 'static,
    ) -> io::Result<()> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        // Unhandled, this signal would kill the daemon. Handled, it lets the write fail as it does on a full disk.
        let _file_too_large = signal(SIGXFSZ)?;

        listener.set_nonblocking(true)?;
        let listener = TcpListener::from_std(listener)?;

        let stop = CancellationToken::new();
        let app = Arc::new(App::new(&self.store, self.redactor.clone(), stop.clone()));
        let router = routes::internal_router(app.clone(), Who::new(WhoKind::Daemon, "start-up"));
        let mut jobs = self.start_background_jobs(&stop);
        let server = self.into_http_server(app);

        on_ready();
        let job_stop = stop.clone();
        jobs.spawn_blocking(move || startup_job(router, job_stop));

        tokio::select! {
            () = server.accept_connections(listener) => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }

        tracing::info!("stopping");
        stop.cancel();
        wait_for_shutdown(server, jobs).await;
        Ok(())
    }

    fn start_background_jobs(&self, stop: &CancellationToken) -> JoinSet<()> {
        let mut jobs = JoinSet::new();
        jobs.spawn(upkeep::watch_for_silent_runs(
            self.store.clone(),
            self.incomplete_after,
            stop.clone(),
        ));
        jobs.spawn(upkeep::keep_deleting_old_runs(
            self.store.clone(),
            self.retention.clone(),
            stop.clone(),
        ));

        for (index, webhook) in self.webhooks.iter().enumerate() {
            let sender = Sender::new(webhook.clone(), index + 1, self.public_url.clone());
            jobs.spawn(sender.run(self.store.clone(), stop.clone()));
        }
        jobs
    }

    /// Puts the guard and the browser's middleware in front of the routes.
    fn into_http_server(self, app: Arc<App>) -> HttpServer {
        let stop = app.stop.clone();
        let guard = Arc::new(Guard::new(
            app.history.clone(),
            self.sign_in,
            self.provider,
            self.anonymous_access,
            self.allowed_hosts,
        ));
        let base_path: Arc<str> = self.base_path.into();
        let site = Site {
            base_path: base_path.clone(),
            has_tls: self.tls.is_some(),
        };

        // The layer that is added last is the outer one, so the guard's refusals are counted, and shown as pages too.
        let guarded_router = routes::router_behind(Gate::Guarded(guard.clone()), app.clone())
            .layer(Extension(guard))
            .layer(Extension(site.clone()))
            .layer(from_fn_with_state(app, metrics::count_response))
            .layer(from_fn_with_state(site, pages::browser::adapt_for_browsers));
        HttpServer::new(guarded_router, base_path, self.tls, stop)
    }
}

/// Waits for the requests and then for the jobs, all of which have been told to stop.
async fn wait_for_shutdown(server: HttpServer, mut jobs: JoinSet<()>) {
    if timeout(REQUEST_SHUTDOWN_TIMEOUT, server.all_closed()).await.is_err() {
        tracing::warn!("some requests were still open and are dropped");
    }

    // Dropping the router waits for the queue's writers. The database may hold those up, so it counts as a job.
    jobs.spawn_blocking(move || drop(server));

    let all_jobs_ended = async { while jobs.join_next().await.is_some() {} };
    if timeout(JOB_SHUTDOWN_TIMEOUT, all_jobs_ended).await.is_err() {
        tracing::debug!("some background jobs had not ended and are dropped");
    }
}

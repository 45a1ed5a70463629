//! `/metrics`, in Prometheus's text format. Each request fills a new registry from the counters and the database.

use std::collections::HashSet;
use std::sync::atomic::AtomicU64;

use axum::extract::Request;
use axum::http::header;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use prometheus_client::encoding::{EncodeLabelSet, prometheus_text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;

use super::access::Access;
use super::app::{App, AppState};
use super::counters::Counters;
use super::problem::Problem;
use crate::model::access::Team;
use crate::model::objects::Run;
use crate::query::filter::Filter;
use crate::store::{self, ENDED_STATUSES, FailingSeries, PendingSeries, Reader};

/// Only the most recently run series have metrics, which bounds the number of label values.
const MAX_SERIES: usize = 200;
/// A series with open failures or pending changes is reported however long ago it ran, up to this many.
const MAX_FAILING_SERIES: usize = 2000;

type SecondsGauge = Gauge<f64, AtomicU64>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct ResponseLabels {
    class: &'static str,
}

type Labels = Vec<(&'static str, String)>;

/// The figures that come from the database.
struct History {
    running_runs: i64,
    /// The last run of each series that has ended.
    last_runs: Vec<Run>,
    failing_series: Vec<FailingSeries>,
    pending_series: Vec<PendingSeries>,
}

/// The middleware that counts responses by their status.
pub async fn count_response(app: AppState, request: Request, next: Next) -> Response {
    let response = next.run(request).await;
    app.counters.count_response(response.status());
    response
}

/// The daemon's health, and each series' open failures, pending changes and last run that has ended.
#[utoipa::path(get, path = "/metrics", responses((status = OK, body = String, content_type = "text/plain")))]
pub async fn metrics(app: AppState, access: Access) -> Result<Response, Problem> {
    // The daemon's own metrics are still served while the database is down.
    let history = access.with_reader(read_history).await.ok();

    let mut registry = Registry::with_prefix("playlog");
    // The encoder adds `_info` to the name of an info metric.
    let version = Info::new([("version", env!("CARGO_PKG_VERSION"))]);
    registry.register("build", "The daemon's version", version);
    let database_up = ConstGauge::new(i64::from(history.is_some()));
    registry.register("database_up", "Whether the database answers", database_up);
    // The daemon's traffic is that of all teams.
    if access.sees_everything() {
        register_traffic(&mut registry, &app);
    }
    if history.is_some()
        && let Ok(Some(count)) = access.waiting_delivery_count().await
    {
        let waiting = ConstGauge::new(count);
        registry.register("webhooks_waiting", "Messages that webhooks have not yet taken", waiting);
    }
    if let Some(history) = &history {
        register_history(&mut registry, history);
    }

    let mut text = String::new();
    prometheus_text::encode(&mut text, &registry).map_err(Problem::internal)?;
    Ok(([(header::CONTENT_TYPE, prometheus_text::CONTENT_TYPE)], text).into_response())
}

fn read_history(reader: &mut Reader) -> store::Result<History> {
    Ok(History {
        running_runs: reader.running_count()?,
        last_runs: reader.last_of_each_series(MAX_SERIES)?,
        failing_series: reader.failing_series(MAX_FAILING_SERIES)?,
        pending_series: reader.pending_series(&Filter::default(), MAX_FAILING_SERIES)?,
    })
}

/// Registers the metrics of requests and of the queue. The encoder adds `_total` to the name of a counter.
fn register_traffic(registry: &mut Registry, app: &App) {
    let queue_bytes = ConstGauge::new(app.queue.waiting_bytes());
    registry.register("queue_bytes", "Events accepted and not yet committed", queue_bytes);

    let batches = app.counters.batches.clone();
    registry.register("batches", "Batches and heartbeats acknowledged", batches);

    let responses = responses_by_class(&app.counters);
    registry.register("http_responses", "Responses by class of status", responses);
}

fn register_history(registry: &mut Registry, history: &History) {
    let running = ConstGauge::new(history.running_runs);
    registry.register("runs_running", "Runs in progress", running);

    let failing = history
        .failing_series
        .iter()
        .map(|series| (&series.run, series.open_count));
    let real_runs = history.last_runs.iter().filter(|run| !run.metadata.is_dry_run());
    let open_failures = counts_by_series(failing, real_runs);
    registry.register(
        "open_failures",
        "Failures that no later run has shown to be over",
        open_failures,
    );

    let pending = history.pending_series.iter().map(|series| (&series.run, series.count));
    let dry_runs = history.last_runs.iter().filter(|run| run.metadata.is_dry_run());
    registry.register(
        "pending_changes",
        "Changes that a dry run predicted and no later run has applied, counting each host's",
        counts_by_series(pending, dry_runs),
    );

    let statuses = statuses_by_series(&history.last_runs);
    registry.register("last_run_status", "1 for the status of the series' last run", statuses);

    let starts = seconds_by_series(&history.last_runs, |run| Some(run.started_at.millis()));
    registry.register(
        "last_run_timestamp_seconds",
        "When the series' last run started",
        starts,
    );

    let ordered_times = seconds_by_series(&history.last_runs, |run| Some(run.ordered_at.millis()));
    registry.register(
        "last_run_ordered_timestamp_seconds",
        "When the series' last run started, or was first heard of if its clock was ahead",
        ordered_times,
    );

    let durations = seconds_by_series(&history.last_runs, |run| run.duration_ms);
    registry.register(
        "last_run_duration_seconds",
        "How long the series' last run took",
        durations,
    );
}

fn responses_by_class(counters: &Counters) -> Family<ResponseLabels, Counter> {
    let family = Family::<ResponseLabels, Counter>::default();
    for (class, counter) in [
        ("2xx", &counters.responses_2xx),
        ("3xx", &counters.responses_3xx),
        ("4xx", &counters.responses_4xx),
        ("5xx", &counters.responses_5xx),
    ] {
        family.get_or_create(&ResponseLabels { class }).inc_by(counter.get());
    }
    family
}

/// Gives a gauge to the series of each counted run, and one of 0 to the other series among `recent_runs`.
fn counts_by_series<'a>(
    counted: impl Iterator<Item = (&'a Run, i64)>,
    recent_runs: impl Iterator<Item = &'a Run>,
) -> Family<Labels, Gauge> {
    let family = Family::<Labels, Gauge>::default();
    let mut reported_ids = HashSet::new();
    for (run, count) in counted.chain(recent_runs.map(|run| (run, 0))) {
        if !reported_ids.insert(&run.series_id) {
            continue;
        }
        let labels = vec![
            ("series", run.series.clone().unwrap_or_default()),
            ("series_id", run.series_id.clone().unwrap_or_default()),
            ("team", run.team.as_ref().map(Team::to_string).unwrap_or_default()),
            ("environment", run.metadata.environment.clone().unwrap_or_default()),
            ("repository", run.metadata.repository_name().unwrap_or_default()),
        ];
        family.get_or_create(&labels).set(count);
    }
    family
}

/// The labels of the series of one of `last_runs`. It has its id among them only if another has the same text, because
/// a new label would break the graphs and alerts that exist for it.
fn series_labels(run: &Run, last_runs: &[Run]) -> Labels {
    let mut labels = vec![("series", run.series.clone().unwrap_or_default())];
    let shares_text = |other: &Run| other.series == run.series && other.id != run.id;
    if last_runs.iter().any(shares_text) {
        labels.push(("series_id", run.series_id.clone().unwrap_or_default()));
    }
    labels
}

/// Gives each series a gauge for each status that a run can end with: 1 for that of its last run, and 0 for the rest.
fn statuses_by_series(last_runs: &[Run]) -> Family<Labels, Gauge> {
    let family = Family::<Labels, Gauge>::default();
    for run in last_runs {
        for status in ENDED_STATUSES {
            let mut labels = series_labels(run, last_runs);
            labels.push(("status", status.to_string()));
            family.get_or_create(&labels).set(i64::from(run.status == status));
        }
    }
    family
}

/// Gives each series a gauge, in seconds, unless `millis_of` finds no value in its last run.
fn seconds_by_series(last_runs: &[Run], millis_of: fn(&Run) -> Option<i64>) -> Family<Labels, SecondsGauge> {
    let family = Family::<Labels, SecondsGauge>::default();
    for run in last_runs {
        if let Some(millis) = millis_of(run) {
            let labels = series_labels(run, last_runs);
            family.get_or_create(&labels).set(millis as f64 / 1000.0);
        }
    }
    family
}

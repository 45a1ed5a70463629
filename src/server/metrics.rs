//! `/metrics`, in Prometheus's text format.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use axum::extract::{Request, State};
use axum::http::header;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::{App, Shared};
use crate::model::objects::Run;
use crate::model::status::{RunStatus, Vocabulary};

/// The most recently run series have metrics, which bounds the number of label values.
const SERIES: usize = 200;

#[derive(Default)]
pub struct Counters {
    /// By the first digit of the status.
    responses: [AtomicU64; 6],
    pub batches: AtomicU64,
}

pub(super) async fn count(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let response = next.run(request).await;
    app.counters
        .responses
        .get(usize::from(response.status().as_u16() / 100))
        .map(|count| count.fetch_add(1, Relaxed));
    response
}

/// The daemon's health, and each series' last run that has ended.
#[utoipa::path(get, path = "/metrics", responses((status = OK, body = String, content_type = "text/plain")))]
pub(super) async fn metrics(app: Shared) -> Response {
    let history = app.with_store(|store| {
        let mut reader = store.reader()?;
        Ok((
            reader.running_count()?,
            reader.waiting_delivery_count()?,
            reader.last_of_each_series(SERIES)?,
        ))
    });
    let (history, counters, mut page) = (history.await.ok(), &app.counters, Page::default());
    page.family(
        "build_info",
        "gauge",
        "The daemon's version",
        [(format!("version=\"{}\"", env!("CARGO_PKG_VERSION")), 1)],
    );
    page.single(
        "database_up",
        "gauge",
        "Whether the database answers",
        u8::from(history.is_some()),
    );
    page.single(
        "queue_bytes",
        "gauge",
        "Events accepted and not yet committed",
        app.queue.waiting_bytes(),
    );
    page.single(
        "batches_total",
        "counter",
        "Batches and heartbeats acknowledged",
        counters.batches.load(Relaxed),
    );
    let responses = (2..6).map(|class| (format!("class=\"{class}xx\""), counters.responses[class].load(Relaxed)));
    page.family(
        "http_responses_total",
        "counter",
        "Responses by class of status",
        responses,
    );
    if let Some((running, unsent, runs)) = history {
        page.single("runs_running", "gauge", "Runs in progress", running);
        page.single(
            "webhooks_waiting",
            "gauge",
            "Messages that webhooks have not yet taken",
            unsent,
        );
        page.series(&runs);
    }
    (
        [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
        page.0,
    )
        .into_response()
}

#[derive(Default)]
struct Page(String);

impl Page {
    fn family(
        &mut self,
        name: &str,
        kind: &str,
        help: &str,
        samples: impl IntoIterator<Item = (String, impl Display)>,
    ) {
        self.0 += &format!("# HELP playlog_{name} {help}.\n# TYPE playlog_{name} {kind}\n");
        for (labels, value) in samples {
            let labels = if labels.is_empty() {
                labels
            } else {
                format!("{{{labels}}}")
            };
            self.0 += &format!("playlog_{name}{labels} {value}\n");
        }
    }

    fn single(&mut self, name: &str, kind: &str, help: &str, value: impl Display) {
        self.family(name, kind, help, [(String::new(), value)]);
    }

    fn series(&mut self, runs: &[Run]) {
        let endings = || RunStatus::ALL.iter().filter(|&&status| status != RunStatus::Running);
        let statuses = runs.iter().flat_map(|run| {
            endings().map(move |&status| {
                (
                    format!("{},status=\"{status}\"", label(run)),
                    u8::from(run.status == status),
                )
            })
        });
        self.family(
            "last_run_status",
            "gauge",
            "1 for the status of the series' last run",
            statuses,
        );
        let starts = runs
            .iter()
            .map(|run| (label(run), run.started_at.millis() as f64 / 1000.0));
        self.family(
            "last_run_timestamp_seconds",
            "gauge",
            "When the series' last run started",
            starts,
        );
        let durations = runs
            .iter()
            .filter_map(|run| Some((label(run), run.duration_ms? as f64 / 1000.0)));
        self.family(
            "last_run_duration_seconds",
            "gauge",
            "How long the series' last run took",
            durations,
        );
    }
}

fn label(run: &Run) -> String {
    let series = run.series.as_deref().unwrap_or_default();
    format!(
        "series=\"{}\"",
        series.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
    )
}

//! The routes that follow a run as server-sent events. A stream polls the database, so it follows a run whichever
//! daemon records it. Each event's id is a position from which a client can resume.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use tokio::sync::OwnedSemaphorePermit;

use super::openapi::FiltersOf;
use crate::model::objects::RunRef;
use crate::model::time::Time;
use crate::query::filter::{Filter, List, NextRun, Unfiltered};
use crate::report::progress::{PositionedUpdate, StreamPosition, Update, next_updates};
use crate::server::access::Access;
use crate::server::app::{App, AppState, MAX_OPEN_STREAMS};
use crate::server::extract::{RunPath, filter_names_and, query_of, query_parameters};
use crate::server::problem::Problem;

const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// A stream ends after this long. Its client then connects again, and so shows that its token is still valid.
const MAX_STREAM_DURATION: Duration = Duration::from_secs(5 * 60);
/// How long a browser is told to wait before it connects again.
const RECONNECT_DELAY: Duration = Duration::from_secs(1);

const LAST_EVENT_ID_PARAMETER: &str = "last_event_id";

/// A run from its start, and then as it goes on. The events are `run`, `task`, `result`, `notice` and `end`.
#[utoipa::path(
    get,
    path = "/runs/{run}/stream",
    params(
        RunPath,
        (
            "last_event_id" = Option<String>,
            Query,
            description = "Go on after this event, as with the header Last-Event-ID",
        ),
    ),
    responses(
        (status = OK, body = String, content_type = "text/event-stream"),
        (status = NO_CONTENT, description = "The client has already been sent the run's end"),
    ),
)]
pub async fn follow_run(
    State(app): AppState,
    access: Access,
    RunPath(run): RunPath,
    parts: Parts,
) -> Result<Response, Problem> {
    let request = StreamRequest::read::<Unfiltered>(&parts)?;
    let followed_id = request.resume_from.and_then(StreamPosition::run_id);
    let run = match (run, followed_id) {
        // Another run may have become the last since the client first connected.
        (RunRef::Last, Some(id)) => RunRef::Id(id),
        _ => run,
    };
    let run = access.with_reader(move |reader| reader.run(run)).await?.run;

    let Some(position) = request.resume_from else {
        let start = StreamPosition::start_of(run.id);
        return open_stream(&app, access, request.filter, start, to_event(start, &Update::Run(run)));
    };
    if followed_id != Some(run.id) {
        let detail = format!("Last-Event-ID: it is not from the stream of run {}", run.id);
        return Err(Problem::bad_request(detail));
    }
    open_stream(&app, access, request.filter, position, resumed_comment())
}

/// Sends `waiting`, and then follows the next run that is recorded.
#[utoipa::path(
    get,
    path = "/stream",
    params(
        FiltersOf<NextRun>,
        (
            "last_event_id" = Option<String>,
            Query,
            description = "Go on after this event, as with the header Last-Event-ID",
        ),
    ),
    responses(
        (status = OK, body = String, content_type = "text/event-stream"),
        (status = NO_CONTENT, description = "The client has already been sent the run's end"),
    ),
)]
pub async fn follow_next_run(State(app): AppState, access: Access, parts: Parts) -> Result<Response, Problem> {
    let request = StreamRequest::read::<NextRun>(&parts)?;
    // A client that resumes does not need the id, but the query tells it at once if the database is down.
    let highest_id = access.with_reader(|reader| reader.highest_id()).await?;

    if let Some(position) = request.resume_from {
        return open_stream(&app, access, request.filter, position, resumed_comment());
    }
    let start = StreamPosition::Waiting {
        after: highest_id,
        since: Time::now(),
    };
    open_stream(
        &app,
        access,
        request.filter,
        start,
        to_event(start, &Update::Waiting {}),
    )
}

struct StreamRequest {
    /// Chooses the run to wait for.
    filter: Filter,
    /// The id of the last event that the client got on an earlier connection.
    resume_from: Option<StreamPosition>,
}

impl StreamRequest {
    /// Reads the query and headers of a stream that takes the filters of list `L`.
    fn read<L: List>(parts: &Parts) -> Result<Self, Problem> {
        let known_names = filter_names_and::<L>(&[LAST_EVENT_ID_PARAMETER]);
        let mut filter = Filter::default();
        let mut resume_from = None;

        for parameter in query_parameters(query_of(parts)) {
            parameter.require_known(&known_names)?;
            if parameter.name == LAST_EVENT_ID_PARAMETER {
                resume_from = Some(parameter.parse_with(str::parse::<StreamPosition>)?);
            } else {
                parameter.apply_to_filter::<L>(&mut filter)?;
            }
        }

        // A browser that connects again repeats the address and adds this header, so the header is the more recent.
        if let Some(header) = parts.headers.get("last-event-id")
            && !header.is_empty()
        {
            let position = String::from_utf8_lossy(header.as_bytes())
                .parse::<StreamPosition>()
                .map_err(|reason| Problem::bad_request(format!("Last-Event-ID: {reason}")))?;
            resume_from = Some(position);
        }

        Ok(Self { filter, resume_from })
    }
}

/// Replies with `first_event`, and then with whatever happens after `position`.
fn open_stream(
    app: &App,
    access: Access,
    filter: Filter,
    position: StreamPosition,
    first_event: Event,
) -> Result<Response, Problem> {
    // A browser connects again whenever a stream closes, and only this status makes it stop.
    if matches!(position, StreamPosition::Ended { .. }) {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let stopping = app.stop.clone().cancelled_owned();
    let poller = Poller::new(app, access, filter, position)?;
    let later_events = stream::unfold(poller, Poller::next_events).flat_map(stream::iter);

    let events = stream::iter([first_event.retry(RECONNECT_DELAY)])
        .chain(later_events)
        .take_until(stopping)
        .map(Ok::<Event, Infallible>);
    let body = Sse::new(events).keep_alive(KeepAlive::default());

    // This header keeps nginx from holding the events back.
    Ok(([("x-accel-buffering", "no")], body).into_response())
}

/// Polls the database for one open stream.
struct Poller {
    access: Access,
    filter: Arc<Filter>,
    position: StreamPosition,
    has_run_ended: bool,
    deadline: Instant,
    /// Counts this stream against [`MAX_OPEN_STREAMS`].
    _permit: OwnedSemaphorePermit,
}

impl Poller {
    fn new(app: &App, access: Access, filter: Filter, position: StreamPosition) -> Result<Self, Problem> {
        let Some(permit) = app.stream_limit.try_acquire() else {
            let detail = format!("{MAX_OPEN_STREAMS} streams are open already; try later");
            return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail));
        };
        Ok(Self {
            access,
            filter: Arc::new(filter),
            position,
            has_run_ended: false,
            deadline: Instant::now() + MAX_STREAM_DURATION,
            _permit: permit,
        })
    }

    /// Waits for more events, and returns them with the poller. Returns `None` when the stream is over.
    async fn next_events(mut self) -> Option<(Vec<Event>, Self)> {
        while !self.has_run_ended && Instant::now() < self.deadline {
            // A failure ends the stream. The client learns the reason when it connects again.
            let events = self.poll().await.ok()?;
            if !events.is_empty() {
                return Some((events, self));
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        None
    }

    /// Returns an event for each update after the current position, and moves past them.
    async fn poll(&mut self) -> Result<Vec<Event>, Problem> {
        let position = self.position;
        let filter = self.filter.clone();
        let updates = self
            .access
            .with_reader(move |reader| next_updates(reader, position, &filter))
            .await?;

        let mut events = Vec::with_capacity(updates.len());
        for PositionedUpdate { position, update } in updates {
            events.push(to_event(position, &update));
            self.position = position;
            self.has_run_ended = matches!(update, Update::End(_));
        }
        Ok(events)
    }
}

/// What a resumed stream begins with. Clients ignore a comment, but it starts the reply at once.
fn resumed_comment() -> Event {
    Event::default().comment("resumed")
}

fn to_event(position: StreamPosition, update: &Update) -> Event {
    // An update is serialized as `{"event": NAME, "data": OBJECT}`.
    let json = serde_json::json!(update);
    let name = json["event"].as_str().unwrap_or_default();
    Event::default()
        .event(name)
        .id(position.to_string())
        .data(json["data"].to_string())
}

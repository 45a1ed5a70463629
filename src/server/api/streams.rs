//! Server-sent events. A stream polls the database, so it follows a run whichever daemon records it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::{StatusCode, request::Parts};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use tokio::sync::OwnedSemaphorePermit;

use crate::model::objects::RunRef;
use crate::model::time::Time;
use crate::query::filter::{Filter, List, NextRun, Unfiltered};
use crate::report::progress::{Position, Update, look};
use crate::server::extract::{FilterOf, RunPath, each_parameter, query_of};
use crate::server::{App, Problem, STREAMS_AT_ONCE, Shared};

const PAUSE: Duration = Duration::from_millis(200);
/// Then the client connects again, and so shows that its token still holds.
const LIFETIME: Duration = Duration::from_secs(5 * 60);
const RESUME: &str = "last_event_id";

/// A run from its start, and then as it goes on. The events are `run`, `task`, `result`, `notice` and `end`.
#[utoipa::path(
    get, path = "/runs/{run}/stream",
    params(RunPath, ("last_event_id" = Option<String>, Query, description = "Go on after this event, as with the header Last-Event-ID")),
    responses((status = OK, body = String, content_type = "text/event-stream")),
)]
pub async fn follow_run(app: Shared, RunPath(run): RunPath, parts: Parts) -> Result<Response, Problem> {
    let (filter, resumed) = read_request::<Unfiltered>(&parts)?;
    // By now "last" may be another run.
    let run = match (run, resumed) {
        (RunRef::Last, Some(Position::In(id, _))) => RunRef::Id(id),
        _ => run,
    };
    let run = app.ask(move |reader| reader.run(run)).await?.0.run;
    match resumed {
        None => respond(app.0, filter, Position::In(run.id, [0; 3]), Some(Update::Run(run))),
        Some(position @ Position::In(id, _)) if id == run.id => respond(app.0, filter, position, None),
        Some(_) => Err(Problem::bad_request(format!(
            "Last-Event-ID: it is not from the stream of run {}",
            run.id
        ))),
    }
}

/// Sends `waiting`, and then follows the next run that is recorded.
#[utoipa::path(
    get, path = "/stream",
    params(FilterOf<NextRun>, ("last_event_id" = Option<String>, Query, description = "Go on after this event, as with the header Last-Event-ID")),
    responses((status = OK, body = String, content_type = "text/event-stream")),
)]
pub async fn follow_next_run(app: Shared, parts: Parts) -> Result<Response, Problem> {
    let (filter, resumed) = read_request::<NextRun>(&parts)?;
    let latest = app.ask(|reader| reader.highest_id()).await?.0;
    let position = resumed.unwrap_or(Position::Waiting(latest, Time::now()));
    respond(app.0, filter, position, resumed.is_none().then_some(Update::Waiting {}))
}

fn read_request<L: List>(parts: &Parts) -> Result<(Filter, Option<Position>), Problem> {
    let (mut filter, mut position) = (Filter::default(), None);
    let known: Vec<_> = L::parameters()
        .map(|parameter| parameter.name)
        .chain([RESUME])
        .collect();
    each_parameter(query_of(parts), &known, |name, value| {
        match L::parameters().find(|parameter| parameter.name == name) {
            Some(parameter) => parameter.apply(&mut filter, value),
            None => value.parse().map(|parsed| position = Some(parsed)),
        }
    })?;
    // A browser that connects again repeats the address, and adds the header.
    let header = parts.headers.get("last-event-id").filter(|id| !id.is_empty());
    let header = header
        .map(|id| String::from_utf8_lossy(id.as_bytes()).parse())
        .transpose();
    Ok((
        filter,
        header
            .map_err(|reason: String| Problem::bad_request(format!("Last-Event-ID: {reason}")))?
            .or(position),
    ))
}

struct Follower {
    app: Arc<App>,
    filter: Arc<Filter>,
    position: Position,
    ends_at: Instant,
    _turn: OwnedSemaphorePermit,
}

fn respond(app: Arc<App>, filter: Filter, position: Position, first: Option<Update>) -> Result<Response, Problem> {
    let turn = app.stream_turns.clone().try_acquire_owned().map_err(|_| {
        Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            format!("{STREAMS_AT_ONCE} streams are open already; try later"),
        )
    })?;
    let stop = app.stop.clone().cancelled_owned();
    let follower = Follower {
        app,
        filter: filter.into(),
        position,
        ends_at: Instant::now() + LIFETIME,
        _turn: turn,
    };
    let later = stream::unfold(Some(follower), async |follower| follower?.next().await).flat_map(stream::iter);
    let first = first.map_or(Event::default().comment("resumed"), |update| event(position, &update));
    let events = stream::iter([first.retry(Duration::from_secs(1))])
        .chain(later)
        .take_until(stop)
        .map(Ok::<_, Infallible>);
    // The header keeps nginx from holding the events back.
    Ok((
        [("x-accel-buffering", "no")],
        Sse::new(events).keep_alive(KeepAlive::default()),
    )
        .into_response())
}

impl Follower {
    /// The next events, and the follower if more may come. After a failure the client learns why by connecting again.
    async fn next(mut self) -> Option<(Vec<Event>, Option<Self>)> {
        while Instant::now() < self.ends_at {
            let (position, filter) = (self.position, self.filter.clone());
            let updates = self
                .app
                .ask(move |reader| look(reader, position, &filter))
                .await
                .ok()?
                .0;
            if let Some((position, last)) = updates.last() {
                self.position = *position;
                let events = updates
                    .iter()
                    .map(|(position, update)| event(*position, update))
                    .collect();
                return Some((events, (!matches!(last, Update::End(_))).then_some(self)));
            }
            tokio::time::sleep(PAUSE).await;
        }
        None
    }
}

fn event(position: Position, update: &Update) -> Event {
    let tagged = serde_json::json!(update);
    let name = tagged["event"].as_str().unwrap_or_default();
    Event::default()
        .event(name)
        .id(position.to_string())
        .data(tagged["data"].to_string())
}

//! Where a callback sends its events.

use std::io::{BufRead, BufReader};
use std::sync::atomic::Ordering;

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use flate2::bufread::MultiGzDecoder;
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::Answer;
use crate::event_io::capped::Capped;
use crate::event_io::{EventReader, ReadError};
use crate::ingest::QueuePermit;
use crate::model::limits::{BATCH_BYTES, MIB};
use crate::redact::Redactor;
use crate::server::body::whole;
use crate::server::extract::{NoParameters, Segments};
use crate::server::{Problem, Shared, in_turn};
use crate::store::{Batch, LiveBatch};

#[derive(Serialize, ToSchema)]
pub struct Acknowledgement {
    /// Every event up to this `seq` is durable.
    acked: u32,
}

/// Takes a run's next events as JSON lines, gzipped or not. A repeat is harmless, and an empty body is a heartbeat.
#[utoipa::path(
    post, path = "/runs/{uuid}/events", params(("uuid" = String, Path, format = "uuid")),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = OK, body = Acknowledgement)),
)]
pub async fn send_events(
    app: Shared,
    Segments(uuid): Segments<Uuid>,
    _: NoParameters,
    body: Body,
) -> Answer<Acknowledgement> {
    let mut permit = app.queue.permit();
    let body = whole(body, BATCH_BYTES, |bytes| reserve(&mut permit, bytes)).await?;
    let redactor = app.redactor.clone();
    let (batch, permit) = in_turn(&app.parse_turns, move || {
        prepare(&body, &redactor, &mut permit).map(|batch| (batch, permit))
    })
    .await??;
    let acked = app.queue.deliver(LiveBatch { uuid, batch }, permit).await;
    let acked = acked.inspect_err(|error| tracing::debug!(%uuid, %error, "a batch was refused"))?;
    app.counters.batches.fetch_add(1, Ordering::Relaxed);
    Ok(Json(Acknowledgement { acked }))
}

fn reserve(permit: &mut QueuePermit, bytes: usize) -> Result<(), Problem> {
    let busy = || {
        Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "too many events are waiting to be stored; send again shortly",
        )
    };
    permit.grow_to(bytes).then_some(()).ok_or_else(busy)
}

fn prepare(body: &[u8], redactor: &Redactor, permit: &mut QueuePermit) -> Result<Batch, Problem> {
    let text: Box<dyn BufRead> = if body.starts_with(b"\x1f\x8b") {
        Box::new(BufReader::new(Capped::new(
            MultiGzDecoder::new(body),
            BATCH_BYTES as u64,
        )))
    } else {
        Box::new(body)
    };
    let mut reader = EventReader::new(text);
    Batch::gather(|| {
        let mut events = reader.read(MIB).map_err(|error| match error {
            ReadError::Io(error) => Problem::unreadable(&error, format!("cannot unpack the body: {error}")),
            other => other.into(),
        })?;
        redactor.events(&mut events);
        reserve(permit, reader.position()).map(|()| events)
    })
}

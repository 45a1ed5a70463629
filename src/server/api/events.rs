//! The route to which a callback sends its events.

use std::io::{BufRead, BufReader};

use axum::Json;
use axum::body::Body;
use flate2::bufread::MultiGzDecoder;
use serde::Serialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::JsonResult;
use crate::event_io::capped::Capped;
use crate::event_io::{EventReader, ReadError};
use crate::import::is_gzip;
use crate::ingest::QueuePermit;
use crate::model::limits::{MAX_BATCH_BYTES, MIB};
use crate::redact::Redactor;
use crate::server::access::Access;
use crate::server::app::AppState;
use crate::server::body::read_all_reserving;
use crate::server::extract::{NoParameters, Segments};
use crate::server::problem::Problem;
use crate::store::{Batch, LiveBatch};

/// A body is parsed in steps of about this much text, and space in the queue is reserved after each.
const PARSE_STEP_BYTES: usize = MIB;

#[derive(Serialize, ToSchema)]
pub struct Acknowledgement {
    /// Every event up to this `seq` is durable.
    acked: u32,
}

/// A batch that is ready for the queue, with the space that was reserved for it there.
struct ParsedBatch {
    batch: Batch,
    permit: QueuePermit,
}

/// Takes a run's next events as JSON lines, gzipped or not. A repeat is harmless, and an empty body is a heartbeat.
#[utoipa::path(
    post,
    path = "/runs/{uuid}/events",
    params(("uuid" = String, Path, format = "uuid")),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = OK, body = Acknowledgement)),
)]
pub async fn send_events(
    app: AppState,
    access: Access,
    Segments(uuid): Segments<Uuid>,
    _: NoParameters,
    body: Body,
) -> JsonResult<Acknowledgement> {
    let submitter = access.submitter(None)?;

    // The body counts against the queue's size from its first byte, which bounds the memory that senders can take.
    let mut permit = app.queue.empty_permit();
    let body = read_all_reserving(body, MAX_BATCH_BYTES, |bytes| Ok(permit.try_grow_to(bytes)?)).await?;

    let redactor = app.redactor.clone();
    let parse = move || parse_and_mask(&body, &redactor, permit);
    let ParsedBatch { batch, permit } = app.parse_limit.run_blocking(parse).await??;

    match app.queue.submit(LiveBatch { uuid, submitter, batch }, permit).await {
        Ok(acked) => {
            app.counters.batches.inc();
            Ok(Json(Acknowledgement { acked }))
        }
        Err(error) => {
            tracing::debug!(%uuid, %error, "a batch was refused");
            Err(error.into())
        }
    }
}

/// Turns a body into a batch with its secrets masked. `permit` grows to the size of the decompressed text.
fn parse_and_mask(body: &[u8], redactor: &Redactor, mut permit: QueuePermit) -> Result<ParsedBatch, Problem> {
    let mut reader = EventReader::new(decompress_if_gzipped(body));
    let next_events = || -> Result<_, Problem> {
        let mut events = reader.read(PARSE_STEP_BYTES).map_err(unreadable_events)?;
        redactor.mask_and_cut(&mut events);
        permit.try_grow_to(reader.position())?;
        Ok(events)
    };
    let batch = Batch::gather(next_events)?;
    Ok(ParsedBatch { batch, permit })
}

fn decompress_if_gzipped(body: &[u8]) -> Box<dyn BufRead + '_> {
    if !is_gzip(body) {
        return Box::new(body);
    }
    let text = Capped::new(MultiGzDecoder::new(body), MAX_BATCH_BYTES as u64);
    Box::new(BufReader::new(text))
}

fn unreadable_events(error: ReadError) -> Problem {
    match error {
        // The body is in memory, so only its decompression can fail in this way.
        ReadError::Io(cause) => Problem::unreadable_body(&cause, format!("cannot unpack the body: {cause}")),
        other => other.into(),
    }
}

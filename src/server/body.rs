//! Request bodies that cannot stall or overrun, and replies that are too large to hold in memory.

use std::fs::File;
use std::io::{self, BufWriter, Seek};
use std::pin::Pin;
use std::time::{Duration, Instant};

use axum::body::{Body, BodyDataStream, Bytes, HttpBody};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};
use tokio::time::timeout;
use tokio_util::io::ReaderStream;

use super::Problem;
use crate::model::limits::MIB;

/// A client may keep the daemon waiting this long at a time, and in all this long plus a second for each [`PACE_BYTES`].
const PAUSE: Duration = Duration::from_secs(30);
const PACE_BYTES: u32 = 16 * 1024;
/// Of a refused body. Most clients read no reply until they have sent everything.
const DISCARDED_BYTES: usize = 64 * MIB;

pub type Chunks = Pin<Box<dyn Stream<Item = io::Result<Bytes>> + Send>>;

/// Ends after its first error.
pub fn chunks(body: Body) -> Chunks {
    let next = async |state: Option<(BodyDataStream, Duration)>| {
        let ((mut data, patience), asked_at) = (state?, Instant::now());
        let chunk = match timeout(patience, data.next()).await {
            Ok(chunk) => chunk?.map_err(io::Error::other),
            Err(_) => Err(io::Error::new(io::ErrorKind::TimedOut, "it was sent too slowly")),
        };
        let earned = chunk
            .as_ref()
            .ok()
            .map(|bytes| Duration::from_secs(bytes.len() as u64) / PACE_BYTES);
        Some((
            chunk,
            earned.map(|earned| (data, PAUSE.min(patience.saturating_sub(asked_at.elapsed()) + earned))),
        ))
    };
    Box::pin(stream::unfold(Some((body.into_data_stream(), PAUSE)), next).fuse())
}

/// `may_grow_to` is asked before each chunk is kept.
pub async fn whole(
    body: Body,
    limit: usize,
    mut may_grow_to: impl FnMut(usize) -> Result<(), Problem>,
) -> Result<Vec<u8>, Problem> {
    let (declared, mut bytes, mut chunks) = (body.size_hint().lower(), Vec::new(), chunks(body));
    let too_large = || {
        Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body may have at most {} MiB", limit / MIB),
        )
    };
    let mut refusal = (declared > limit as u64).then(too_large);
    while refusal.is_none()
        && let Some(chunk) = chunks.next().await
    {
        let chunk = chunk.map_err(|error| Problem::unreadable(&error, format!("cannot read the body: {error}")))?;
        bytes.extend(chunk);
        refusal = if bytes.len() > limit {
            Some(too_large())
        } else {
            may_grow_to(bytes.len()).err()
        };
    }
    let Some(refusal) = refusal else { return Ok(bytes) };
    drop(bytes);
    discard(chunks).await;
    Err(refusal)
}

/// Reads on for a moment, so that the client gets to see why it was refused.
pub async fn discard(mut chunks: Chunks) {
    let read = async {
        let mut bytes = 0;
        while bytes < DISCARDED_BYTES
            && let Some(Ok(chunk)) = chunks.next().await
        {
            bytes += chunk.len();
        }
    };
    let _ = timeout(Duration::from_secs(1), read).await;
}

/// A reply gathered in a temporary file, so that a slow client holds no database connection.
pub struct Spooled(pub BufWriter<File>);

impl Spooled {
    pub fn new() -> io::Result<Self> {
        tempfile::tempfile().map(BufWriter::new).map(Self)
    }

    pub fn into_response(self, content_type: &'static str) -> io::Result<Response> {
        let mut file = self.0.into_inner()?;
        let length = file.stream_position()?;
        file.rewind()?;
        let body = Body::from_stream(ReaderStream::with_capacity(tokio::fs::File::from_std(file), 64 * 1024));
        Ok((
            [
                (header::CONTENT_TYPE, content_type.to_owned()),
                (header::CONTENT_LENGTH, length.to_string()),
            ],
            body,
        )
            .into_response())
    }
}

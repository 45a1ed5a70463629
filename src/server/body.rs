//! Reads request bodies within limits of time and size.

use std::io;
use std::pin::Pin;
use std::time::{Duration, Instant};

use axum::body::{Body, BodyDataStream, Bytes, HttpBody};
use axum::http::StatusCode;
use futures_util::{Stream, StreamExt, stream};
use tokio::time::timeout;

use super::problem::Problem;
use crate::model::limits::MIB;

/// The longest wait for the next chunk of a body.
const CHUNK_TIMEOUT: Duration = Duration::from_secs(30);
/// A body that keeps arriving more slowly than this times out in the end, however short its pauses are.
const MIN_BYTES_PER_SECOND: u32 = 16 * 1024;

const MAX_DISCARDED_BYTES: usize = 64 * MIB;
const DISCARD_TIMEOUT: Duration = Duration::from_secs(1);

pub type Chunks = Pin<Box<dyn Stream<Item = io::Result<Bytes>> + Send>>;

/// Turns a body into a stream that fails if the client sends too slowly. The stream ends after its first error.
pub fn chunks(body: Body) -> Chunks {
    let timed_body = TimedBody {
        data: body.into_data_stream(),
        time_left: CHUNK_TIMEOUT,
    };
    let chunks = stream::try_unfold(timed_body, TimedBody::next_chunk);
    Box::pin(chunks.fuse())
}

/// A body, and the time that its client may still keep the daemon waiting.
struct TimedBody {
    data: BodyDataStream,
    /// Waiting uses this up. Each chunk adds to it by its size, up to [`CHUNK_TIMEOUT`].
    time_left: Duration,
}

impl TimedBody {
    /// Returns the next chunk and the rest of the body, or `None` at the body's end.
    async fn next_chunk(mut self) -> io::Result<Option<(Bytes, Self)>> {
        let waiting_since = Instant::now();
        let chunk = match timeout(self.time_left, self.data.next()).await {
            Ok(Some(chunk)) => chunk.map_err(io::Error::other)?,
            Ok(None) => return Ok(None),
            Err(_) => return Err(io::Error::new(io::ErrorKind::TimedOut, "it was sent too slowly")),
        };

        let unused_time = self.time_left.saturating_sub(waiting_since.elapsed());
        let added_time = Duration::from_secs(chunk.len() as u64) / MIN_BYTES_PER_SECOND;
        self.time_left = CHUNK_TIMEOUT.min(unused_time + added_time);
        Ok(Some((chunk, self)))
    }
}

/// Reads a whole body into memory, or refuses it if it has more than `max_bytes`.
pub async fn read_all(body: Body, max_bytes: usize) -> Result<Vec<u8>, Problem> {
    read_all_reserving(body, max_bytes, |_| Ok(())).await
}

/// Like [`read_all`], but after each chunk it calls `reserve` with the size so far, which may refuse the body too.
pub async fn read_all_reserving(
    body: Body,
    max_bytes: usize,
    mut reserve: impl FnMut(usize) -> Result<(), Problem>,
) -> Result<Vec<u8>, Problem> {
    let declared_bytes = body.size_hint().lower();
    let mut chunks = chunks(body);
    if declared_bytes > max_bytes as u64 {
        discard(chunks).await;
        return Err(too_large(max_bytes));
    }

    let mut bytes = Vec::new();
    let refusal = loop {
        match chunks.next().await {
            Some(Ok(chunk)) => bytes.extend_from_slice(&chunk),
            Some(Err(error)) => {
                return Err(Problem::unreadable_body(
                    &error,
                    format!("cannot read the body: {error}"),
                ));
            }
            None => return Ok(bytes),
        }
        if bytes.len() > max_bytes {
            break too_large(max_bytes);
        }
        if let Err(refusal) = reserve(bytes.len()) {
            break refusal;
        }
    };

    // The memory is freed before the wait for the rest of the body.
    drop(bytes);
    discard(chunks).await;
    Err(refusal)
}

fn too_large(max_bytes: usize) -> Problem {
    let detail = format!("the body may have at most {} MiB", max_bytes / MIB);
    Problem::new(StatusCode::PAYLOAD_TOO_LARGE, detail)
}

/// Reads the rest of a refused body for a moment, and throws it away.
///
/// Most clients read no reply until they have sent everything, and would otherwise not learn why they were refused.
pub async fn discard(mut chunks: Chunks) {
    let read_to_end = async {
        let mut discarded_bytes = 0;
        while discarded_bytes < MAX_DISCARDED_BYTES
            && let Some(Ok(chunk)) = chunks.next().await
        {
            discarded_bytes += chunk.len();
        }
    };
    // The refusal is sent whether or not the body has ended by then.
    let _ = timeout(DISCARD_TIMEOUT, read_to_end).await;
}

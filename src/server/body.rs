//! Request bodies that cannot stall or overrun, and replies that are too large to hold in memory.

use std::fs::File;
use std::io::{self, BufWriter, Seek};
use std::pin::Pin;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};
use tokio_util::io::ReaderStream;

use super::Problem;

/// The longest that a client may pause in the middle of a body.
const PAUSE: Duration = Duration::from_secs(30);

pub type Chunks = Pin<Box<dyn Stream<Item = io::Result<Bytes>> + Send>>;

/// Ends after its first error.
pub fn chunks(body: Body) -> Chunks {
    let next = async |data: Option<axum::body::BodyDataStream>| {
        let mut data = data?;
        let chunk = match tokio::time::timeout(PAUSE, data.next()).await {
            Ok(chunk) => chunk?.map_err(io::Error::other),
            Err(_) => {
                Err(io::Error::new(io::ErrorKind::TimedOut, format!("nothing came for {} seconds", PAUSE.as_secs())))
            }
        };
        let rest = chunk.is_ok().then_some(data);
        Some((chunk, rest))
    };
    Box::pin(stream::unfold(Some(body.into_data_stream()), next).fuse())
}

/// `may_grow_to` is asked before each chunk is kept.
pub async fn whole(
    body: Body,
    limit: usize,
    mut may_grow_to: impl FnMut(usize) -> Result<(), Problem>,
) -> Result<Vec<u8>, Problem> {
    let (mut bytes, mut chunks) = (Vec::new(), chunks(body));
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|error| Problem::unreadable(&error, format!("cannot read the body: {error}")))?;
        if bytes.len() + chunk.len() > limit {
            return Err(Problem::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the body may have at most {limit} bytes"),
            ));
        }
        may_grow_to(bytes.len() + chunk.len())?;
        bytes.extend(chunk);
    }
    Ok(bytes)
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
        Ok(([(header::CONTENT_TYPE, content_type.to_owned()), (header::CONTENT_LENGTH, length.to_string())], body)
            .into_response())
    }
}

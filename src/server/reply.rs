//! Replies that are too large to hold in memory, and their media types.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use tokio_util::io::ReaderStream;

/// The media type of JSON lines.
pub const NDJSON: &str = "application/x-ndjson";
pub const CSV: &str = "text/csv; charset=utf-8";

const REPLY_CHUNK_BYTES: usize = 64 * 1024;

/// A reply that is written to a temporary file before it is sent, so that a slow client holds no database connection.
pub struct FileReply {
    file: BufWriter<File>,
}

impl FileReply {
    pub fn new() -> io::Result<Self> {
        let file = BufWriter::new(tempfile::tempfile()?);
        Ok(Self { file })
    }

    pub fn writer(&mut self) -> &mut impl Write {
        &mut self.file
    }

    pub fn into_response(self, content_type: &'static str) -> io::Result<Response> {
        let mut file = self.file.into_inner()?;
        let length = file.stream_position()?;
        file.rewind()?;

        let headers = [
            (header::CONTENT_TYPE, content_type.to_owned()),
            (header::CONTENT_LENGTH, length.to_string()),
        ];
        let content = ReaderStream::with_capacity(tokio::fs::File::from_std(file), REPLY_CHUNK_BYTES);
        Ok((headers, Body::from_stream(content)).into_response())
    }
}

//! Errors as RFC 9457 problem documents, and the one place where failures get their HTTP status.

use std::fmt::Display;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::event_io::ReadError;
use crate::ingest;
use crate::report::comparison::CompareError;
use crate::store::Error;

pub const FOREIGN_HOST: &str = "foreign_host";
const RETRY_AFTER_SECONDS: HeaderValue = HeaderValue::from_static("2");

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{detail}")]
pub struct Problem {
    #[serde(rename = "type")]
    kind: String,
    title: String,
    pub status: u16,
    /// What went wrong, where, and what to do.
    pub detail: String,
    /// With 409: the run's highest durable `seq`.
    #[serde(skip_serializing_if = "Option::is_none")]
    acked: Option<u32>,
    /// Names the few problems that a program may want to treat apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Display) -> Self {
        let title = status.canonical_reason().unwrap_or_default().to_owned();
        Self {
            kind: "about:blank".into(),
            title,
            status: status.as_u16(),
            detail: detail.to_string(),
            acked: None,
            code: None,
        }
    }

    pub fn coded(self, code: &str) -> Self {
        Self {
            code: Some(code.to_owned()),
            ..self
        }
    }

    /// Whether sending the same events again would always be refused.
    pub fn is_final(&self) -> bool {
        matches!(self.status, 400 | 410 | 413) && self.code.as_deref() != Some(FOREIGN_HOST)
    }

    pub fn bad_request(detail: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn internal(error: impl Display) -> Self {
        tracing::error!(%error, "a request failed");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error)
    }

    /// For a failure to read a request's body.
    pub fn unreadable(error: &std::io::Error, detail: impl Display) -> Self {
        use std::io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull, TimedOut};
        let status = match error.kind() {
            FileTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            TimedOut => StatusCode::REQUEST_TIMEOUT,
            StorageFull | QuotaExceeded => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        Self::new(status, detail)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match error {
            _ if error.is_transient() => StatusCode::SERVICE_UNAVAILABLE,
            Error::Gap { acked } => {
                return Self {
                    acked: Some(acked),
                    ..Self::new(StatusCode::CONFLICT, error)
                };
            }
            Error::NoSuchRun(_)
            | Error::Deleted(_)
            | Error::NoSuchResult { .. }
            | Error::NoSuchFile { .. }
            | Error::NoSuchHost(_)
            | Error::NoSuchToken(_) => StatusCode::NOT_FOUND,
            Error::BatchForDeletedRun(_) => StatusCode::GONE,
            Error::BadEvent { .. } | Error::BadCursor => StatusCode::BAD_REQUEST,
            Error::Database(_) | Error::Io(_) => return Self::internal(error),
        };
        Self::new(status, error)
    }
}

impl From<ReadError> for Problem {
    fn from(error: ReadError) -> Self {
        let status = match error {
            ReadError::Malformed { .. } => StatusCode::BAD_REQUEST,
            ReadError::TooLong { .. } => StatusCode::PAYLOAD_TOO_LARGE,
            // This refusal is not final, because the journal can wait for the daemon to be upgraded.
            ReadError::NewerFormat(_) => StatusCode::UNPROCESSABLE_ENTITY,
            ReadError::Io(_) => return Self::internal(error),
        };
        Self::new(status, error)
    }
}

impl From<ingest::Error> for Problem {
    fn from(error: ingest::Error) -> Self {
        match error {
            ingest::Error::Store(error) => error.into(),
            ingest::Error::Events(error) => error.into(),
            other => Self::internal(other),
        }
    }
}

impl From<CompareError> for Problem {
    fn from(error: CompareError) -> Self {
        match error {
            CompareError::Store(error) => error.into(),
            CompareError::NoBaseline(_) => Self::bad_request(error),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = (
            status,
            [(header::CONTENT_TYPE, "application/problem+json")],
            Json(&self),
        )
            .into_response();
        if status == StatusCode::SERVICE_UNAVAILABLE {
            response.headers_mut().insert(header::RETRY_AFTER, RETRY_AFTER_SECONDS);
        }
        if status == StatusCode::UNAUTHORIZED {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        // For a browser, it becomes a page.
        response.extensions_mut().insert(self);
        response
    }
}

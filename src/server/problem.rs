//! Errors as RFC 9457 problem documents, and the one place where failures get their HTTP status.

use std::fmt::Display;
use std::io::{self, ErrorKind};

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::event_io::ReadError;
use crate::ingest::{self, BackfillError, QueueFull};
use crate::report::check::CheckError;
use crate::report::comparison::CompareError;
use crate::store;

pub const PROBLEM_JSON: &str = "application/problem+json";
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
    // It is kept as text, so that a client can read a newer daemon's problem whose code it does not know.
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<String>,
}

/// The values of a problem's `code`.
#[derive(Clone, Copy, strum::AsRefStr)]
#[strum(serialize_all = "snake_case")]
pub enum ProblemCode {
    /// The request's `Host` header is not a name that the daemon may be called by.
    ForeignHost,
    /// An imported file holds nothing that Ansible printed.
    NoAnsibleOutput,
    /// An imported file holds Ansible's output only in forms that cannot be read.
    UnsupportedForm,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Display) -> Self {
        Self {
            kind: "about:blank".to_owned(),
            title: status.canonical_reason().unwrap_or_default().to_owned(),
            status: status.as_u16(),
            detail: detail.to_string(),
            acked: None,
            code: None,
        }
    }

    pub fn bad_request(detail: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    /// Makes a 500, and logs the error for the operator.
    pub fn internal(error: impl Display) -> Self {
        tracing::error!(%error, "a request failed");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error)
    }

    /// Makes the problem for a request's body that could not be read. The kind of `cause` decides the status.
    pub fn unreadable_body(cause: &io::Error, detail: impl Display) -> Self {
        let status = match cause.kind() {
            ErrorKind::FileTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ErrorKind::TimedOut => StatusCode::REQUEST_TIMEOUT,
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        Self::new(status, detail)
    }

    pub fn with_code(mut self, code: ProblemCode) -> Self {
        self.code = Some(code.as_ref().to_owned());
        self
    }

    pub fn has_code(&self, code: ProblemCode) -> bool {
        self.code.as_deref() == Some(code.as_ref())
    }

    /// Whether sending the same events again would always be refused.
    pub fn is_permanent(&self) -> bool {
        // This refusal is a 400, but it ends when the daemon is told to allow the host.
        if self.has_code(ProblemCode::ForeignHost) {
            return false;
        }
        matches!(
            self.status_code(),
            StatusCode::BAD_REQUEST | StatusCode::GONE | StatusCode::PAYLOAD_TOO_LARGE
        )
    }

    pub fn status_code(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }
}

impl From<store::Error> for Problem {
    fn from(error: store::Error) -> Self {
        use store::Error;

        if error.is_transient() {
            return Self::new(StatusCode::SERVICE_UNAVAILABLE, error);
        }
        match error {
            Error::Gap { acked } => Self {
                acked: Some(acked),
                ..Self::new(StatusCode::CONFLICT, error)
            },
            Error::NoSuchRun(_)
            | Error::Deleted(_)
            | Error::NoSuchResult { .. }
            | Error::NoSuchFile { .. }
            | Error::NoSuchHost(_)
            | Error::NoSuchFailure(_)
            | Error::BatchForUnseenRun(_)
            | Error::NoSuchToken(_) => Self::new(StatusCode::NOT_FOUND, error),
            Error::BatchForDeletedRun(_) => Self::new(StatusCode::GONE, error),
            Error::MoveByTeam => Self::new(StatusCode::FORBIDDEN, error),
            Error::MoveWhileRunning(_) | Error::TokenNameTaken(_) => Self::new(StatusCode::CONFLICT, error),
            Error::BadEvent { .. } | Error::BadCursor => Self::bad_request(error),
            _ => Self::internal(error),
        }
    }
}

impl From<QueueFull> for Problem {
    fn from(_: QueueFull) -> Self {
        let detail = "too many events are waiting to be stored; send again shortly";
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }
}

impl From<ReadError> for Problem {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Malformed { .. } => Self::bad_request(error),
            ReadError::TooLong { .. } => Self::new(StatusCode::PAYLOAD_TOO_LARGE, error),
            // A 422 is not permanent, so the journal waits until the daemon has been upgraded.
            ReadError::NewerFormat(_) => Self::new(StatusCode::UNPROCESSABLE_ENTITY, error),
            ReadError::Io(_) => Self::internal(error),
        }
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

impl From<BackfillError> for Problem {
    fn from(error: BackfillError) -> Self {
        match error {
            BackfillError::Read(ref cause) => Self::unreadable_body(cause, &error),
            BackfillError::Sink(error) => error.into(),
            BackfillError::Unopened(packing) => {
                Self::new(StatusCode::UNPROCESSABLE_ENTITY, packing).with_code(ProblemCode::UnsupportedForm)
            }
            // Any other failure is in the content of the file.
            invalid => Self::bad_request(invalid),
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

impl From<CheckError> for Problem {
    fn from(error: CheckError) -> Self {
        match error {
            CheckError::Store(error) => error.into(),
            CheckError::PlanIsNotDry(_) | CheckError::RunIsDry(_) => Self::bad_request(error),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = self.status_code();
        let mut response = (status, [(header::CONTENT_TYPE, PROBLEM_JSON)], Json(&self)).into_response();

        let headers = response.headers_mut();
        if status == StatusCode::SERVICE_UNAVAILABLE {
            headers.insert(header::RETRY_AFTER, RETRY_AFTER_SECONDS);
        }
        if status == StatusCode::UNAUTHORIZED {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }

        // The pages' middleware takes the problem from here, to show it to a browser as a page.
        response.extensions_mut().insert(self);
        response
    }
}

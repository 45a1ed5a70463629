//! The ways in which making a client, or a request, can fail.

use std::io;

use axum::http::StatusCode;

use crate::server::Problem;

/// In each variant, `name` is the daemon or the database as messages show it.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("--url takes a daemon's address, such as http://127.0.0.1:8642; a database goes in --db")]
    BadUrl,
    /// The file of the certificate authority or of the client's certificate or key cannot be used.
    #[error(transparent)]
    BadCertificates(crate::tls::Error),
    /// The runtime or the temporary folder for a local database could not be made.
    #[error(transparent)]
    LocalSetup(io::Error),

    /// The path or the token has characters that HTTP does not allow.
    #[error(transparent)]
    InvalidRequest(#[from] axum::http::Error),
    /// The cause is part of the message, so it is not also given as the source.
    #[error("cannot reach {name}: {cause}; is `playlog serve` running there?")]
    Unreachable { name: String, cause: ureq::Error },
    #[error(
        "cannot reach {name} safely: {cause}; PLAYLOG_CA_FILE must hold its certificate or the authority that issued \
         it, and the certificate must be current and have this host in its subjectAltName"
    )]
    Untrusted { name: String, cause: rustls::Error },

    /// The daemon refused the request or failed at it, with any status but 404.
    #[error(transparent)]
    Refused(Problem),
    #[error("{detail} in {name}")]
    NotFound { name: String, detail: String },
    /// The reply was a redirect or a refusal, and held no problem document.
    #[error("{name} answered {status}; is that a playlog daemon's address?")]
    NotADaemon { name: String, status: StatusCode },
    /// The reply was a success, but not the JSON that the route gives.
    #[error("{name} did not answer as playlog does")]
    MalformedReply { name: String, source: serde_json::Error },
}

impl ClientError {
    /// The problem with which the request was refused, unless that was a 404.
    pub fn problem(&self) -> Option<&Problem> {
        match self {
            Self::Refused(problem) => Some(problem),
            _ => None,
        }
    }

    pub fn is_unreachable(&self) -> bool {
        matches!(self, Self::Unreachable { .. } | Self::Untrusted { .. })
    }

    /// Whether the user gave a URL or a certificate file that they must correct.
    pub fn is_bad_setting(&self) -> bool {
        matches!(self, Self::BadUrl | Self::BadCertificates(_))
    }
}

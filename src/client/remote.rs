//! Sends requests to a daemon over HTTP.

use std::sync::Arc;
use std::time::Duration;

use axum::http::{Uri, header};
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Connector, TcpConnector};
use ureq::{Agent, SendBody};

use super::credentials::Credentials;
use super::error::ClientError;
use super::request::{ApiRequest, Reply};
use super::tls_connector::TlsConnector;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct RemoteTransport {
    agent: Agent,
    base_url: String,
    /// The base URL without a user name or password.
    pub display_url: String,
    /// The value of the header of that name.
    authorization: Option<String>,
    /// The limit on a whole request, including the reading of its reply.
    pub timeout: Option<Duration>,
}

impl RemoteTransport {
    pub fn new(url: &str, credentials: Credentials) -> Result<Self, ClientError> {
        let base_url = base_url(url);
        let is_http = base_url.starts_with("http://") || base_url.starts_with("https://");
        if !is_http || base_url.parse::<Uri>().is_err() {
            return Err(ClientError::BadUrl);
        }

        let config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            // As in the callback, a proxy that is meant for the internet is not used to reach the daemon.
            .proxy(None)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .build();

        let agent = if base_url.starts_with("https://") {
            let tls = credentials.tls_config().map_err(ClientError::BadCertificates)?;
            let connector = ().chain(TcpConnector::default()).chain(TlsConnector { config: Arc::new(tls) });
            Agent::with_parts(config, connector, DefaultResolver::default())
        } else {
            config.into()
        };

        Ok(Self {
            agent,
            display_url: without_user_info(&base_url),
            base_url,
            authorization: credentials.authorization(),
            timeout: None,
        })
    }

    pub fn send(&self, request: ApiRequest) -> Result<Reply, ClientError> {
        let mut builder = request.http_builder(&self.base_url);
        if let Some(authorization) = &self.authorization {
            builder = builder.header(header::AUTHORIZATION, authorization);
        }
        let body = match request.upload {
            Some(upload) => SendBody::from_owned_reader(upload),
            None => SendBody::none(),
        };
        let http_request = self
            .agent
            .configure_request(builder.body(body)?)
            .timeout_global(self.timeout)
            .build();

        let response = self.agent.run(http_request).map_err(|cause| self.error_for(cause))?;
        Ok(Reply {
            status: response.status(),
            body: Box::new(response.into_body().into_reader()),
        })
    }

    fn error_for(&self, cause: ureq::Error) -> ClientError {
        let name = self.display_url.clone();
        if let ureq::Error::Io(io_error) = &cause
            && let Some(inner) = io_error.get_ref()
            && let Some(refusal @ rustls::Error::InvalidCertificate(_)) = inner.downcast_ref()
        {
            let cause = refusal.clone();
            return ClientError::Untrusted { name, cause };
        }
        ClientError::Unreachable { name, cause }
    }
}

/// Puts a daemon's address, as people type it, into the form that the callback gives it.
///
/// For example, `example.org:8642/api/v1/` becomes `http://example.org:8642`.
pub fn base_url(url: &str) -> String {
    let base = url.trim().trim_end_matches('/').trim_end_matches("/api/v1");
    if base.contains("://") {
        base.to_owned()
    } else {
        format!("http://{base}")
    }
}

/// Turns `https://user:password@example.org` into `https://example.org`.
fn without_user_info(url: &str) -> String {
    if let Some((scheme, rest)) = url.split_once("://")
        && let Some((_user_info, address)) = rest.rsplit_once('@')
    {
        return format!("{scheme}://{address}");
    }
    url.to_owned()
}

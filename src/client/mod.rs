//! One client for a daemon or a local database. The second runs the daemon's routes in this process, so both behave alike.

use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use axum::Router;
use axum::body::Body;
use axum::http::{Method, Request, StatusCode, header};
use futures_util::{TryStreamExt, stream};
use serde::de::DeserializeOwned;
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio_util::io::{StreamReader, SyncIoBridge};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;
use ureq::SendBody;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

use crate::redact::Redactor;
use crate::server::{NDJSON, Problem, router};
use crate::store::{Location, Store};

pub type Query = Vec<(&'static str, String)>;
pub type Upload = Box<dyn Read + Send>;

/// For requests that a healthy daemon answers at once.
const IMPATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
#[error("cannot reach {name}: {cause}; is `playlog serve` running there?")]
pub struct Unreachable {
    name: String,
    cause: ureq::Error,
}

pub struct Credentials {
    pub token: Option<String>,
    pub ca_file: Option<PathBuf>,
    pub client_cert: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
}

impl Credentials {
    fn tls(&self) -> Result<TlsConfig> {
        let certificates = |path| {
            let found = crate::tls::certificates(path).map_err(BadSetting)?;
            anyhow::Ok(
                found
                    .iter()
                    .map(|der| Certificate::from_der(der).to_owned())
                    .collect::<Vec<_>>(),
            )
        };
        let roots = self
            .ca_file
            .as_ref()
            .map(certificates)
            .transpose()?
            .map_or(RootCerts::PlatformVerifier, RootCerts::from);
        let mut identity = None;
        if let Some(path) = &self.client_cert {
            let key_path = self.client_key.as_ref().unwrap_or(path);
            let key = std::fs::read(key_path)
                .map_err(ureq::Error::from)
                .and_then(|pem| PrivateKey::from_pem(&pem));
            let key = key.with_context(|| format!("cannot read a private key from {}", key_path.display()))?;
            identity = Some(ClientCert::new_with_certs(&certificates(path)?, key));
        }
        Ok(TlsConfig::builder()
            .root_certs(roots)
            .client_cert(identity)
            .unversioned_rustls_crypto_provider(crate::tls::provider())
            .build())
    }
}

/// A daemon's address as people type it, in the form that the callback gives it.
pub fn base_url(url: &str) -> String {
    let base = url.trim().trim_end_matches('/').trim_end_matches("/api/v1");
    if base.contains("://") {
        base.to_owned()
    } else {
        format!("http://{base}")
    }
}

pub struct Client {
    /// The database or URL, fit to be shown.
    pub name: String,
    transport: Transport,
}

enum Transport {
    /// The fields are dropped in this order, so the store closes outside the runtime.
    Local {
        router: Router,
        runtime: Runtime,
        _store: Arc<Store>,
        scratch: Option<TempDir>,
    },
    Remote {
        agent: ureq::Agent,
        base: String,
        token: Option<String>,
        patience: Option<Duration>,
    },
}

impl Client {
    pub fn local(store: Arc<Store>, redactor: Arc<Redactor>) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        let (name, router) = (
            store.location().to_string(),
            router(&store, redactor, CancellationToken::new()),
        );
        Ok(Self {
            name,
            transport: Transport::Local {
                router,
                runtime,
                _store: store,
                scratch: None,
            },
        })
    }

    /// Answers as a database that has not been made yet would.
    pub fn empty(name: String, redactor: Arc<Redactor>) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let mut client = Self::local(
            Arc::new(Store::new(Location::Sqlite(folder.path().join("empty.db")))),
            redactor,
        )?;
        if let Transport::Local { scratch, .. } = &mut client.transport {
            *scratch = Some(folder);
        }
        Ok(Self { name, ..client })
    }

    pub fn is_empty(&self) -> bool {
        matches!(self.transport, Transport::Local { scratch: Some(_), .. })
    }

    pub fn remote(url: &str, credentials: Credentials) -> Result<Self> {
        let base = base_url(url);
        let address = base
            .split_once("://")
            .filter(|(scheme, _)| matches!(*scheme, "http" | "https"));
        let Some((scheme, address)) = address.filter(|_| base.parse::<axum::http::Uri>().is_ok()) else {
            return Err(BadSetting(
                "--url takes a daemon's address, such as http://127.0.0.1:8642; a database goes in --db".into(),
            )
            .into());
        };
        let name = format!("{scheme}://{}", address.rsplit('@').next().unwrap_or(address));
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .tls_config(credentials.tls()?);
        // As in the callback, a proxy meant for the internet is not used to reach the daemon.
        let agent = config
            .proxy(None)
            .timeout_connect(Some(Duration::from_secs(10)))
            .build()
            .into();
        Ok(Self {
            name,
            transport: Transport::Remote {
                agent,
                base,
                token: credentials.token,
                patience: None,
            },
        })
    }

    /// Gives up on a frozen daemon.
    pub fn impatient(mut self) -> Self {
        if let Transport::Remote { patience, .. } = &mut self.transport {
            *patience = Some(IMPATIENCE);
        }
        self
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str, query: &Query) -> Result<T> {
        let reply = io::BufReader::new(self.send(Method::GET, path, query, None)?);
        serde_json::from_reader(reply).with_context(|| format!("{} did not answer as playlog does", self.name))
    }

    /// The reply's body. A refusal is an error that holds the [`Problem`].
    pub fn send(&self, method: Method, path: &str, query: &Query, upload: Option<Upload>) -> Result<Box<dyn Read>> {
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(query)
            .finish();
        let (status, body) = self.exchange(method, &format!("/api/v1{path}?{query}"), upload)?;
        if status.is_success() {
            return Ok(body);
        }
        match serde_json::from_reader::<_, Problem>(body.take(1 << 20)) {
            Ok(problem) if status == StatusCode::NOT_FOUND => Err(anyhow!("{problem} in {}", self.name)),
            Ok(problem) => Err(problem.into()),
            Err(_) if status.is_server_error() => {
                Err(Problem::new(status, format!("{} answered {status}", self.name)).into())
            }
            Err(_) => Err(anyhow!(
                "{} answered {status}; is that a playlog daemon's address?",
                self.name
            )),
        }
    }

    fn exchange(&self, method: Method, target: &str, upload: Option<Upload>) -> Result<(StatusCode, Box<dyn Read>)> {
        let accepted = if upload.is_some() { NDJSON } else { "*/*" };
        let request = Request::builder().method(method).header(header::ACCEPT, accepted);
        match &self.transport {
            Transport::Local { router, runtime, .. } => {
                let body = upload.map_or_else(Body::empty, |upload| Body::from_stream(stream::iter(chunks(upload))));
                let reply = runtime.block_on(router.clone().oneshot(request.uri(target).body(body)?))?;
                let status = reply.status();
                let reader = StreamReader::new(reply.into_body().into_data_stream().map_err(io::Error::other));
                Ok((
                    status,
                    Box::new(SyncIoBridge::new_with_handle(reader, runtime.handle().clone())),
                ))
            }
            Transport::Remote {
                agent,
                base,
                token,
                patience,
            } => {
                let mut request = request.uri(format!("{base}{target}"));
                if let Some(token) = token {
                    request = request.header(header::AUTHORIZATION, format!("Bearer {}", token.trim()));
                }
                let request = request.body(upload.map_or_else(SendBody::none, SendBody::from_owned_reader))?;
                let reply = agent.run(agent.configure_request(request).timeout_global(*patience).build());
                let reply = reply.map_err(|cause| Unreachable {
                    name: self.name.clone(),
                    cause,
                })?;
                Ok((reply.status(), Box::new(reply.into_body().into_reader())))
            }
        }
    }
}

/// The route reads its body on a thread that may block, so these reads hold up nothing.
fn chunks(mut upload: Upload) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    std::iter::from_fn(move || {
        let mut chunk = Vec::with_capacity(128 * 1024);
        upload
            .by_ref()
            .take(128 * 1024)
            .read_to_end(&mut chunk)
            .map(|length| (length > 0).then_some(chunk))
            .transpose()
    })
}

/// A URL or a credential that the user must correct.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadSetting(String);

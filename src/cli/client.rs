//! One client for a daemon or a local database. The second runs the daemon's routes in this process, so both behave alike.

use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use axum::Router;
use axum::body::Body;
use axum::http::{Method, Request, StatusCode, header};
use clap::Args;
use futures_util::{TryStreamExt, stream};
use serde::de::DeserializeOwned;
use tokio::runtime::Runtime;
use tokio_util::io::{StreamReader, SyncIoBridge};
use tower::ServiceExt;
use ureq::tls::{RootCerts, TlsConfig};

use super::Usage;
use crate::server::{NDJSON, Problem, router};
use crate::store::{Location, Store};

pub type Query = Vec<(&'static str, String)>;
pub type Upload = Box<dyn Read + Send>;

#[derive(Args)]
pub struct DatabaseFlag {
    /// An SQLite file or a postgres:// URL [env: PLAYLOG_DB] [default: a file in your data folder]
    #[arg(long, value_name = "PATH|URL")]
    db: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Where the history is")]
pub struct Target {
    #[command(flatten)]
    database: DatabaseFlag,
    /// A daemon to ask instead, such as http://127.0.0.1:8642 [env: PLAYLOG_URL]
    #[arg(long, conflicts_with = "db")]
    url: Option<String>,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Parsed here, since clap would repeat a bad value with its password.
pub fn locate(flag: &str, text: &str) -> Result<Location> {
    Location::parse(text).map_err(|reason| Usage(format!("{flag}: {reason}")).into())
}

/// Connects, and creates or migrates the tables.
pub fn open(location: Location) -> Result<Store> {
    let store = Store::new(location);
    store.reader().with_context(|| format!("cannot open {}", store.location()))?;
    Ok(store)
}

impl DatabaseFlag {
    pub fn location(&self) -> Result<Location> {
        match (&self.db, variable("PLAYLOG_DB")) {
            (Some(text), _) => locate("--db", text),
            (None, Some(text)) => locate("PLAYLOG_DB", &text),
            (None, None) => {
                let folder = dirs::data_dir()
                    .ok_or_else(|| Usage("there is no home folder for the database; give --db".into()))?;
                Ok(Location::Sqlite(folder.join("playlog/playlog.db")))
            }
        }
    }
}

impl Target {
    /// For commands that add nothing, so that a mistyped path leaves no file behind.
    pub fn reader(&self) -> Result<Client> {
        self.connect(false)
    }

    pub fn connect(&self, may_create: bool) -> Result<Client> {
        if let Some(url) = self.url.clone().or_else(|| variable("PLAYLOG_URL").filter(|_| self.database.db.is_none())) {
            return Client::remote(&url);
        }
        let mut location = self.database.location()?;
        let mut name = location.to_string();
        let mut scratch = None;
        if !may_create && location.is_missing_file() {
            name += " (which does not exist yet)";
            location = Location::Sqlite(scratch.insert(tempfile::tempdir()?).path().join("empty.db"));
        }
        let store = Arc::new(open(location)?);
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        Ok(Client {
            name,
            transport: Transport::Local { router: router(&store), runtime, _store: store, _scratch: scratch },
        })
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
        _scratch: Option<tempfile::TempDir>,
    },
    Remote {
        agent: ureq::Agent,
        base: String,
    },
}

impl Client {
    fn remote(url: &str) -> Result<Self> {
        let base = url.trim().trim_end_matches('/').trim_end_matches("/api/v1");
        let base = if base.contains("://") { base.to_owned() } else { format!("http://{base}") };
        let address = base.split_once("://").filter(|(scheme, _)| matches!(*scheme, "http" | "https"));
        let Some((scheme, address)) = address.filter(|_| base.parse::<axum::http::Uri>().is_ok()) else {
            return Err(Usage(
                "--url takes a daemon's address, such as http://127.0.0.1:8642; a database goes in --db".into(),
            )
            .into());
        };
        let name = format!("{scheme}://{}", address.rsplit('@').next().unwrap_or(address));
        let provider = crate::tls::provider();
        let tls =
            TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).unversioned_rustls_crypto_provider(provider);
        let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).tls_config(tls.build());
        // As in the callback, a proxy meant for the internet is not used to reach the daemon.
        let agent = config.proxy(None).timeout_connect(Some(Duration::from_secs(10))).build().into();
        Ok(Self { name, transport: Transport::Remote { agent, base } })
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str, query: &Query) -> Result<T> {
        let reply = io::BufReader::new(self.send(Method::GET, path, query, None)?);
        serde_json::from_reader(reply).with_context(|| format!("{} did not answer as playlog does", self.name))
    }

    /// The reply's body. A refusal is an error that holds the [`Problem`].
    pub fn send(&self, method: Method, path: &str, query: &Query, upload: Option<Upload>) -> Result<Box<dyn Read>> {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
        let (status, body) = self.exchange(method, &format!("/api/v1{path}?{query}"), upload)?;
        if status.is_success() {
            return Ok(body);
        }
        match serde_json::from_reader::<_, Problem>(body.take(1 << 20)) {
            Ok(problem) if status == StatusCode::NOT_FOUND => Err(anyhow!("{problem} in {}", self.name)),
            Ok(problem) => Err(problem.into()),
            Err(_) => Err(anyhow!("{} answered {status}; is that a playlog daemon's address?", self.name)),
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
                Ok((status, Box::new(SyncIoBridge::new_with_handle(reader, runtime.handle().clone()))))
            }
            Transport::Remote { agent, base } => {
                let mut request = request.uri(format!("{base}{target}"));
                if let Some(token) = variable("PLAYLOG_TOKEN") {
                    request = request.header(header::AUTHORIZATION, format!("Bearer {}", token.trim()));
                }
                let reply = match upload {
                    Some(upload) => agent.run(request.body(ureq::SendBody::from_owned_reader(upload))?),
                    None => agent.run(request.body(())?),
                };
                let reply = reply.map_err(|error| {
                    anyhow!("cannot reach {}: {error}; is `playlog serve` running there?", self.name)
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
        upload.by_ref().take(128 * 1024).read_to_end(&mut chunk).map(|length| (length > 0).then_some(chunk)).transpose()
    })
}

//! One client for a daemon or a local database. For a database it runs the daemon's routes in this process, so the two
//! behave alike.

mod ara_server;
mod credentials;
mod error;
mod local;
mod operator;
mod remote;
mod request;
mod tls_connector;
mod verifier;

use std::io::{BufReader, Cursor, Read};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::{Method, StatusCode};
use serde::de::DeserializeOwned;
use tokio::runtime::Handle;

pub use ara_server::AraServer;
pub use credentials::Credentials;
pub use error::ClientError;
pub use operator::operator;
pub use remote::base_url;

use crate::model::limits::MIB;
use crate::model::objects::{Run, RunRef};
use crate::query::page::{MAX_LIMIT, Page};
use crate::redact::Redactor;
use crate::server::Problem;
use crate::store::Store;
use local::LocalTransport;
use remote::RemoteTransport;
use request::{ApiRequest, Reply, ReplyBody, Upload};

/// The names and values of a query string.
pub type Query = Vec<(&'static str, String)>;

/// The timeout for requests that a healthy daemon answers at once.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_PROBLEM_BYTES: u64 = MIB as u64;

pub struct Client {
    /// The database or the URL, without any password, for messages.
    pub name: String,
    transport: Transport,
}

enum Transport {
    Local(LocalTransport),
    Remote(RemoteTransport),
}

impl Client {
    pub fn for_daemon(url: &str, credentials: Credentials) -> Result<Self, ClientError> {
        let remote = RemoteTransport::new(url, credentials)?;
        Ok(Self {
            name: remote.display_url.clone(),
            transport: Transport::Remote(remote),
        })
    }

    pub fn for_store(store: Arc<Store>, redactor: Arc<Redactor>) -> Result<Self, ClientError> {
        let name = store.location().to_string();
        let local = LocalTransport::for_store(store, redactor).map_err(ClientError::LocalSetup)?;
        Ok(Self {
            name,
            transport: Transport::Local(local),
        })
    }

    /// Makes a client that answers as an empty database would, without creating the one that the user named.
    pub fn for_missing_database(name: String, redactor: Arc<Redactor>) -> Result<Self, ClientError> {
        let local = LocalTransport::for_temporary_database(redactor).map_err(ClientError::LocalSetup)?;
        Ok(Self {
            name,
            transport: Transport::Local(local),
        })
    }

    /// Makes a client for a daemon's own routes, within that daemon. Use it only on a thread that may block.
    pub fn for_router(name: String, router: Router, runtime: Handle) -> Self {
        Self {
            name,
            transport: Transport::Local(LocalTransport::for_router(router, runtime)),
        }
    }

    /// Whether this client was made by [`Client::for_missing_database`].
    pub fn is_database_missing(&self) -> bool {
        match &self.transport {
            Transport::Local(local) => local.has_temporary_database(),
            Transport::Remote(_) => false,
        }
    }

    /// Makes each request give up on a daemon that has frozen. Imports and streams take too long for this.
    pub fn with_request_timeout(mut self) -> Self {
        if let Transport::Remote(remote) = &mut self.transport {
            remote.timeout = Some(REQUEST_TIMEOUT);
        }
        self
    }

    /// Gets a JSON document. Here and below, `path` is the part after `/api/v1`.
    pub fn get_json<T: DeserializeOwned>(&self, path: &str, query: &Query) -> Result<T, ClientError> {
        let body = self.get_body(path, query)?;
        serde_json::from_reader(BufReader::new(body)).map_err(|source| ClientError::MalformedReply {
            name: self.name.clone(),
            source,
        })
    }

    pub fn get_run(&self, run: RunRef) -> Result<Run, ClientError> {
        self.get_json(&format!("/runs/{run}"), &Query::new())
    }

    /// Gives the pages of a list. Each is asked for only when it is needed, and an error ends them.
    pub fn pages<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &Query,
    ) -> impl Iterator<Item = Result<Page<T>, ClientError>> {
        let mut next_query = Some(query.clone());
        std::iter::from_fn(move || {
            let page = self.get_json::<Page<T>>(path, &next_query.take()?);
            if let Ok(Page { next: Some(cursor), .. }) = &page {
                let mut with_cursor = query.clone();
                with_cursor.push(("cursor", cursor.clone()));
                next_query = Some(with_cursor);
            }
            Some(page)
        })
    }

    /// Gets every page of a list that has no filters.
    pub fn get_whole_list<T: DeserializeOwned>(&self, path: &str) -> Result<Page<T>, ClientError> {
        let query = vec![("limit", MAX_LIMIT.to_string())];
        let mut pages = self.pages(path, &query);
        let mut whole = pages.next().expect("a list has a first page")?;
        for page in pages {
            whole.items.extend(page?.items);
        }
        whole.next = None;
        Ok(whole)
    }

    /// Gets a reply whose body is read as it arrives.
    pub fn get_body(&self, path: &str, query: &Query) -> Result<ReplyBody, ClientError> {
        self.request(Method::GET, path, query, None)
    }

    pub fn post(&self, path: &str, query: &Query, body: impl Read + Send + 'static) -> Result<ReplyBody, ClientError> {
        self.request(Method::POST, path, query, Some(Box::new(body)))
    }

    pub fn patch(&self, path: &str, change: &serde_json::Value) -> Result<(), ClientError> {
        let body = Cursor::new(change.to_string());
        self.request(Method::PATCH, path, &Query::new(), Some(Box::new(body)))?;
        Ok(())
    }

    pub fn delete(&self, path: &str) -> Result<(), ClientError> {
        self.request(Method::DELETE, path, &Query::new(), None)?;
        Ok(())
    }

    /// Sends a request, and returns the body of a successful reply.
    fn request(
        &self,
        method: Method,
        path: &str,
        query: &Query,
        upload: Option<Upload>,
    ) -> Result<ReplyBody, ClientError> {
        let query_string = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(query)
            .finish();
        let request = ApiRequest {
            method,
            target: format!("/api/v1{path}?{query_string}"),
            upload,
        };

        let reply = match &self.transport {
            Transport::Local(local) => local.send(request)?,
            Transport::Remote(remote) => remote.send(request)?,
        };
        if !reply.status.is_success() {
            return Err(self.error_for(reply));
        }
        Ok(reply.body)
    }

    /// Turns a reply that is not a success into an error.
    fn error_for(&self, reply: Reply) -> ClientError {
        let name = self.name.clone();
        let status = reply.status;

        if let Ok(problem) = serde_json::from_reader::<_, Problem>(reply.body.take(MAX_PROBLEM_BYTES)) {
            return match status {
                StatusCode::NOT_FOUND => ClientError::NotFound {
                    name,
                    detail: problem.detail,
                },
                _ => ClientError::Refused(problem),
            };
        }
        // A proxy answers with its own 5xx page while the daemon behind it is down.
        if status.is_server_error() {
            return ClientError::Refused(Problem::new(status, format!("{name} answered {status}")));
        }
        ClientError::NotADaemon { name, status }
    }
}

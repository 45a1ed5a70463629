//! Who may ask. Until a token has been made the daemon trusts its own machine; from then on, only tokens.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{Method, StatusCode, header, request::Parts};
use axum::middleware::Next;
use axum::response::Response;
use tokio::sync::Mutex;

use super::body::{chunks, discard};
use super::pages::sign_in;
use super::problem::{FOREIGN_HOST, Problem};
use crate::model::access::{Token, token_digest};
use crate::model::status::Scope;
use crate::store::{self, Store};

const OPEN_PATHS: [&str; 5] = [
    "/healthz",
    "/sign-in",
    "/sign-out",
    "/assets/style.css",
    "/assets/script.js",
];
/// How long the tokens are trusted without asking the database: usually, and when an unknown one is shown.
const FRESH: Duration = Duration::from_millis(500);
const FRESH_FOR_UNKNOWN: Duration = Duration::from_millis(20);

/// Who is let in while there are no tokens.
#[derive(Clone, Copy, PartialEq)]
pub enum Tokenless {
    ThisMachine,
    /// The daemon listens beyond loopback, and was told that it may do so without tokens.
    Anyone,
    Nobody,
}

pub struct Guard {
    store: Arc<Store>,
    tokenless: Tokenless,
    allowed_hosts: Vec<String>,
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    read_at: Option<Instant>,
    tokens: Option<Arc<Vec<Token>>>,
    failure: Option<store::Error>,
}

impl Guard {
    pub fn new(store: Arc<Store>, tokenless: Tokenless, mut allowed_hosts: Vec<String>) -> Self {
        allowed_hosts.push("localhost".into());
        allowed_hosts.extend(
            (tokenless == Tokenless::Anyone).then(|| gethostname::gethostname().to_string_lossy().into_owned()),
        );
        Self {
            store,
            tokenless,
            allowed_hosts,
            known: Mutex::default(),
        }
    }

    /// The last tokens known serve only what needs no database.
    async fn tokens(&self, fresh: Duration, may_be_stale: bool) -> Result<Arc<Vec<Token>>, Problem> {
        let mut known = self.known.lock().await;
        if known.read_at.is_none_or(|read_at| read_at.elapsed() >= fresh) {
            let store = self.store.clone();
            let read = tokio::task::spawn_blocking(move || store.reader()?.tokens())
                .await
                .map_err(Problem::internal)?;
            known.failure = read.map(|tokens| known.tokens = Some(Arc::new(tokens))).err();
            known.read_at = Some(Instant::now());
        }
        match (known.tokens.clone(), known.failure.clone()) {
            (Some(tokens), _) if may_be_stale => Ok(tokens),
            (_, Some(failure)) => Err(failure.into()),
            (tokens, None) => Ok(tokens.unwrap_or_default()),
        }
    }

    async fn import_run(
        &self,
        Parts {
            method, uri, headers, ..
        }: &Parts,
    ) -> Result<(), Problem> {
        let (path, query) = (
            uri.path(),
            form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()),
        );
        let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        if !method.is_safe() && is_cross_site(text("sec-fetch-site"), text("origin"), text("host")) {
            return Err(Problem::new(
                StatusCode::FORBIDDEN,
                "a page of another site may not change the history",
            ));
        }
        let shown = text("authorization")
            .and_then(|value| value.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        // A cookie serves for what the pages do, and no more.
        let cookie = || sign_in::cookie(headers).filter(|_| method.is_safe() || path == "/upload");
        let shown = shown.map(|(_, token)| token).or_else(cookie);
        let digest = shown.map(|token| token_digest(token.trim()));
        let is_shown = |token: &&Token| digest.is_some_and(|digest| token.digest == digest);
        let mut tokens = self.tokens(FRESH, path == "/metrics").await?;
        if digest.is_some() && !tokens.iter().any(|token| is_shown(&token)) {
            tokio::time::sleep(FRESH_FOR_UNKNOWN).await;
            tokens = self.tokens(FRESH_FOR_UNKNOWN, false).await?;
        }
        if tokens.is_empty() {
            return self.admit_without_tokens(text("host").unwrap_or("localhost"));
        }
        let needed = match *method {
            _ if OPEN_PATHS.contains(&path) => return Ok(()),
            _ if method.is_safe() => Scope::Read,
            // Bringing a deleted run back undoes what an admin did.
            Method::POST if !query.clone().any(|(name, value)| name == "force" && value != "false") => Scope::Write,
            _ => Scope::Admin,
        };
        match tokens.iter().find(is_shown).filter(|token| token.revoked_at.is_none()) {
            Some(token) if token.allows(needed) => Ok(()),
            Some(token) => Err(Problem::new(
                StatusCode::FORBIDDEN,
                format!("the token {:?} lacks the {needed} scope", token.name),
            )),
            None if shown.is_some() => Err(Problem::new(
                StatusCode::UNAUTHORIZED,
                "the token is unknown or was revoked",
            )),
            None => Err(Problem::new(
                StatusCode::UNAUTHORIZED,
                "this daemon needs a token: set PLAYLOG_TOKEN, or send Authorization: Bearer TOKEN",
            )),
        }
    }

    /// A web page can point a name of its own at 127.0.0.1, and would then be let in as this machine.
    fn admit_without_tokens(&self, host: &str) -> Result<(), Problem> {
        let authority = host.parse::<Authority>().ok();
        let name = authority.as_ref().map_or("", Authority::host);
        let is_own = match name.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => address.is_loopback() || self.tokenless == Tokenless::Anyone,
            Err(_) => false,
        };
        if self.tokenless == Tokenless::Nobody {
            Err(Problem::new(
                StatusCode::UNAUTHORIZED,
                "this daemon listens beyond loopback and has no token yet; see `playlog token create`",
            ))
        } else if is_own
            || self
                .allowed_hosts
                .iter()
                .any(|allowed| allowed.eq_ignore_ascii_case(name))
        {
            Ok(())
        } else {
            Err(Problem::bad_request(format!(
                "the Host {host:?} is not this machine; create a token, or start the daemon with --allow-host"
            ))
            .coded(FOREIGN_HOST))
        }
    }
}

/// Browsers say where a request comes from; other clients send neither header.
fn is_cross_site(fetch_site: Option<&str>, origin: Option<&str>, host: Option<&str>) -> bool {
    match (fetch_site, origin) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin.split_once("://").map(|(_, authority)| authority) != host,
        (None, None) => false,
    }
}

pub async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Result<Response, Problem> {
    let (parts, body) = request.into_parts();
    if let Err(problem) = guard.import_run(&parts).await {
        discard(chunks(body)).await;
        return Err(problem);
    }
    let mut response = next.run(Request::from_parts(parts, body)).await;
    response.headers_mut().insert(
        header::X_CONTENT_TYPE_OPTIONS,
        header::HeaderValue::from_static("nosniff"),
    );
    Ok(response)
}

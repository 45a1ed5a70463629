//! Decides who may make a request. Until a token has been made, the daemon trusts its own machine. From then on, it
//! trusts only tokens.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;

use super::extract::{query_of, query_parameters};
use super::problem::{Problem, ProblemCode};
use super::token_cache::{OnFailure, TokenCache, Tokens};
use super::{body, form_key, token_cookie};
use crate::model::access::{Token, TokenDigest, token_digest};
use crate::model::status::Scope;
use crate::store::Store;

/// These paths need no token.
const OPEN_PATHS: [&str; 5] = [
    "/healthz",
    "/sign-in",
    "/sign-out",
    "/assets/style.css",
    "/assets/script.js",
];

/// How long the tokens are trusted before they are read from the database again.
const MAX_CACHE_AGE: Duration = Duration::from_millis(500);
/// The same, for a request whose token is not among them, and so may just have been made.
const MAX_CACHE_AGE_FOR_UNKNOWN_TOKEN: Duration = Duration::from_millis(20);

/// Who is let in while the database has no tokens.
#[derive(Clone, Copy, PartialEq)]
pub enum AnonymousAccess {
    /// The daemon listens on loopback.
    ThisMachine,
    /// The daemon listens beyond loopback, and was told that it may do so without tokens.
    Anyone,
    /// The daemon listens beyond loopback, and was not told so.
    Nobody,
}

pub struct Guard {
    cache: TokenCache,
    anonymous_access: AnonymousAccess,
    /// The names that a request's `Host` header may have while there are no tokens.
    allowed_hosts: Vec<String>,
}

/// The middleware that passes a request on only if the guard allows it.
pub async fn check_request(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Result<Response, Problem> {
    let (parts, request_body) = request.into_parts();
    if let Err(problem) = guard.authorize(&parts).await {
        body::discard(body::chunks(request_body)).await;
        return Err(problem);
    }

    let mut response = next.run(Request::from_parts(parts, request_body)).await;
    let no_sniffing = HeaderValue::from_static("nosniff");
    response
        .headers_mut()
        .insert(header::X_CONTENT_TYPE_OPTIONS, no_sniffing);
    Ok(response)
}

impl Guard {
    pub fn new(store: Arc<Store>, anonymous_access: AnonymousAccess, mut allowed_hosts: Vec<String>) -> Self {
        allowed_hosts.push("localhost".to_owned());
        if anonymous_access == AnonymousAccess::Anyone {
            allowed_hosts.push(gethostname::gethostname().to_string_lossy().into_owned());
        }
        Self {
            cache: TokenCache::new(store),
            anonymous_access,
            allowed_hosts,
        }
    }

    async fn authorize(&self, request: &Parts) -> Result<(), Problem> {
        if !request.method.is_safe() && is_cross_site(request) {
            let detail = "a page of another site may not change the history";
            return Err(Problem::new(StatusCode::FORBIDDEN, detail));
        }

        let digest = presented_token(request).map(|token| token_digest(token.trim()));
        let tokens = self.current_tokens(request, digest.as_ref()).await?;
        if tokens.is_empty() {
            return self.authorize_anonymous(request);
        }
        if OPEN_PATHS.contains(&request.uri.path()) {
            return Ok(());
        }

        let Some(digest) = digest else {
            let detail = "this daemon needs a token: set PLAYLOG_TOKEN, or send Authorization: Bearer TOKEN";
            return Err(Problem::new(StatusCode::UNAUTHORIZED, detail));
        };
        authorize_token(find_token(&tokens, &digest), required_scope(request))
    }

    /// Returns the tokens to check a request against. `digest` is that of the request's own token, if it has one.
    async fn current_tokens(&self, request: &Parts, digest: Option<&TokenDigest>) -> Result<Tokens, Problem> {
        // Only the metrics are served while the database is down, so only they may rely on stale tokens.
        let on_failure = match request.uri.path() {
            "/metrics" => OnFailure::UseStaleTokens,
            _ => OnFailure::Fail,
        };
        let tokens = self.cache.tokens(MAX_CACHE_AGE, on_failure).await?;

        let is_unknown = digest.is_some_and(|digest| find_token(&tokens, digest).is_none());
        if !is_unknown {
            return Ok(tokens);
        }
        // A new token is found once the cache has expired. Waiting for that also keeps wrong tokens from causing queries.
        tokio::time::sleep(MAX_CACHE_AGE_FOR_UNKNOWN_TOKEN).await;
        self.cache
            .tokens(MAX_CACHE_AGE_FOR_UNKNOWN_TOKEN, OnFailure::Fail)
            .await
    }

    /// Decides on a request while the database has no tokens.
    fn authorize_anonymous(&self, request: &Parts) -> Result<(), Problem> {
        if self.anonymous_access == AnonymousAccess::Nobody {
            let detail = "this daemon listens beyond loopback and has no token yet; see `playlog token create`";
            return Err(Problem::new(StatusCode::UNAUTHORIZED, detail));
        }

        // A web site can point a name of its own at 127.0.0.1. Its pages would then be let in as this machine, if the
        // name in the request were not checked.
        let host = header_text(request, "host").unwrap_or("localhost");
        if !self.is_allowed_host(host) {
            let detail =
                format!("the Host {host:?} is not this machine; create a token, or start the daemon with --allow-host");
            return Err(Problem::bad_request(detail).with_code(ProblemCode::ForeignHost));
        }
        Ok(())
    }

    /// Whether the daemon may be called by this value of the `Host` header, which may include a port.
    fn is_allowed_host(&self, host: &str) -> bool {
        let authority = host.parse::<Authority>().ok();
        let name = authority.as_ref().map_or("", Authority::host);

        // An IPv6 address is written in brackets.
        if let Ok(address) = name.trim_matches(['[', ']']).parse::<IpAddr>()
            && (address.is_loopback() || self.anonymous_access == AnonymousAccess::Anyone)
        {
            return true;
        }
        self.allowed_hosts
            .iter()
            .any(|allowed| allowed.eq_ignore_ascii_case(name))
    }
}

/// Decides on a request that presented a token. `token` is `None` if the database has no such token.
fn authorize_token(token: Option<&Token>, scope: Scope) -> Result<(), Problem> {
    let Some(token) = token.filter(|token| token.revoked_at.is_none()) else {
        return Err(Problem::new(
            StatusCode::UNAUTHORIZED,
            "the token is unknown or was revoked",
        ));
    };
    if !token.allows(scope) {
        let detail = format!("the token {:?} lacks the {scope} scope", token.name);
        return Err(Problem::new(StatusCode::FORBIDDEN, detail));
    }
    Ok(())
}

fn find_token<'a>(tokens: &'a [Token], digest: &TokenDigest) -> Option<&'a Token> {
    tokens.iter().find(|token| token.digest == *digest)
}

/// The token in the request's `Authorization` header, or else the one in its cookie.
fn presented_token(request: &Parts) -> Option<&str> {
    if let Some(authorization) = header_text(request, "authorization")
        && let Some((scheme, token)) = authorization.split_once(' ')
        && scheme.eq_ignore_ascii_case("bearer")
    {
        return Some(token);
    }

    // A cookie counts only for what the pages do, which is reading and uploading a log.
    if request.method.is_safe() || request.uri.path() == "/upload" {
        return token_cookie::read(&request.headers);
    }
    None
}

fn required_scope(request: &Parts) -> Scope {
    if request.method.is_safe() {
        return Scope::Read;
    }

    // A forced import brings deleted runs back, which undoes what an admin did.
    let mut parameters = query_parameters(query_of(request));
    let is_forced = parameters.any(|parameter| parameter.name == "force" && parameter.value != "false");
    if request.method == Method::POST && !is_forced {
        Scope::Write
    } else {
        Scope::Admin
    }
}

/// Whether a browser sent the request for a page of another site. Other clients send neither of the headers that tell.
fn is_cross_site(request: &Parts) -> bool {
    if let Some(site) = header_text(request, "sec-fetch-site") {
        return site != "same-origin" && site != "none";
    }
    let Some(origin) = header_text(request, "origin") else {
        return false;
    };
    let origin_host = origin.split_once("://").map(|(_scheme, host)| host);
    origin_host != header_text(request, "host") && !form_key::is_in(request)
}

/// The value of a header, if the request has it. A value that is not ASCII is read as empty.
fn header_text<'a>(request: &'a Parts, name: &str) -> Option<&'a str> {
    let value = request.headers.get(name)?;
    Some(value.to_str().unwrap_or_default())
}

//! Finds out who has sent a request from the network. Until a token has been made or signing in has been set up, the
//! daemon trusts its own machine. From then on, it trusts only tokens, sessions and its proxy.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::http::uri::Authority;

use super::caller::{Caller, Credential};
use super::history::History;
use super::provider::Provider;
use super::settings::SignInSettings;
use super::token_cache::{OnFailure, TokenCache};
use super::{PageRoute, header_text, token_header};
use crate::model::access::{Person, Principal, TOKEN_PREFIX, Token, Who, WhoKind, token_digest};
use crate::server::problem::{Problem, ProblemCode};
use crate::server::session_cookie;
use crate::store::{NewSession, SessionHolder, Store};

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
    pub(super) history: Arc<History>,
    pub settings: SignInSettings,
    pub provider: Option<Provider>,
    cache: TokenCache,
    anonymous_access: AnonymousAccess,
    /// The names that a request's `Host` header may have while there are no tokens.
    allowed_hosts: Vec<String>,
}

impl Guard {
    pub fn new(
        history: Arc<History>,
        settings: SignInSettings,
        provider: Option<Provider>,
        anonymous_access: AnonymousAccess,
        mut allowed_hosts: Vec<String>,
    ) -> Self {
        allowed_hosts.push("localhost".to_owned());
        if anonymous_access == AnonymousAccess::Anyone {
            allowed_hosts.push(gethostname::gethostname().to_string_lossy().into_owned());
        }
        Self {
            cache: TokenCache::new(history.clone()),
            history,
            settings,
            provider,
            anonymous_access,
            allowed_hosts,
        }
    }

    /// Decides on a request for a route that anyone may use.
    pub(super) async fn admit_unknown(&self, request: &Parts) -> Result<(), Problem> {
        if self.asks_for_nothing(OnFailure::Fail).await? {
            self.admit_anonymous(request)?;
        }
        Ok(())
    }

    /// A token comes before the proxy's word, and that before a session.
    pub(super) async fn identify(&self, request: &Parts, on_failure: OnFailure) -> Result<Caller, Problem> {
        let token = token_header::token(request);
        let token = token.as_deref();
        if let Some(token) = token {
            self.wait_if_unknown(&token_digest(token), on_failure).await?;
        }
        if self.asks_for_nothing(on_failure).await? {
            self.admit_anonymous(request)?;
            let anonymous = Principal::unrestricted(Who::new(WhoKind::Anonymous, "anonymous"));
            return Ok(Caller::new(anonymous, Credential::None));
        }

        // A proxy may pass on the provider's token beside its own headers.
        if let Some(proxy) = &self.settings.proxy
            && !token.is_some_and(|token| token.starts_with(TOKEN_PREFIX))
            && let Some(person) = proxy.person(request)?
        {
            return self.caller_by_proxy(person).await;
        }
        if let Some(token) = token {
            let principal = self.principal_by_token(&token_digest(token), on_failure).await?;
            return Ok(Caller::new(principal, Credential::Token));
        }
        match self.caller_by_session(request, on_failure).await? {
            Some(caller) => Ok(caller),
            None => Err(self.refuse_stranger(request)),
        }
    }

    async fn asks_for_nothing(&self, on_failure: OnFailure) -> Result<bool, Problem> {
        Ok(!self.settings.is_on() && self.cache.tokens(MAX_CACHE_AGE, on_failure).await?.is_empty())
    }

    /// A new token is found once the cache has expired. Waiting for that also keeps wrong tokens from causing queries.
    async fn wait_if_unknown(&self, digest: &[u8], on_failure: OnFailure) -> Result<(), Problem> {
        let tokens = self.cache.tokens(MAX_CACHE_AGE, on_failure).await?;
        if !tokens.iter().any(|token| token.digest == digest) {
            tokio::time::sleep(MAX_CACHE_AGE_FOR_UNKNOWN_TOKEN).await;
            self.cache
                .tokens(MAX_CACHE_AGE_FOR_UNKNOWN_TOKEN, OnFailure::Fail)
                .await?;
        }
        Ok(())
    }

    async fn principal_by_token(&self, digest: &[u8], on_failure: OnFailure) -> Result<Principal, Problem> {
        let tokens = self.cache.tokens(MAX_CACHE_AGE, on_failure).await?;
        let token = find_working_token(&tokens, digest)?;
        self.cache.note_use(token);
        Ok(token.principal())
    }

    pub(super) async fn caller_by_session(
        &self,
        request: &Parts,
        on_failure: OnFailure,
    ) -> Result<Option<Caller>, Problem> {
        // A cookie counts only for reading, and for the pages' own forms.
        if !request.method.is_safe() && request.extensions.get::<PageRoute>().is_none() {
            return Ok(None);
        }
        let Some(digest) = session_cookie::read(&request.headers).map(token_digest) else {
            return Ok(None);
        };

        let credential = Credential::Session(digest);
        let find = move |store: &Store| store.session_holder(&digest);
        match self.history.with_store(find).await? {
            Some(SessionHolder::Token(token_digest)) => {
                self.wait_if_unknown(&token_digest, on_failure).await?;
                let principal = self.principal_by_token(&token_digest, on_failure).await?;
                Ok(Some(Caller::new(principal, credential)))
            }
            Some(SessionHolder::Person(person)) if self.provider.is_some() => {
                Ok(Some(self.caller_for(person, credential)))
            }
            Some(SessionHolder::Person(_)) | None => Ok(None),
        }
    }

    /// The daemon never sees such a person sign in. It keeps a session for them all the same, so that the audit trail
    /// has an entry when they first come, and not one for each request.
    async fn caller_by_proxy(&self, person: Person) -> Result<Caller, Problem> {
        let description = format!("{}\n{}", person.name, person.groups.join("\n"));
        let session = NewSession {
            // No cookie hashes to a derived key.
            digest: blake3::derive_key("playlog proxy session", description.as_bytes()),
            holder: SessionHolder::Person(person.clone()),
            lifetime: self.settings.session_lifetime,
            method: "proxy",
        };
        let caller = self.caller_for(person, Credential::Proxy);

        let principal = caller.principal.clone();
        let note_sign_in = move |store: &Store| match store.session_holder(&session.digest)? {
            Some(_) => Ok(()),
            None => store.start_session(session, &principal).map(drop),
        };
        self.history.with_store(note_sign_in).await?;
        Ok(caller)
    }

    fn caller_for(&self, person: Person, credential: Credential) -> Caller {
        Caller {
            principal: self.settings.principal_of(&person),
            credential,
            groups: person.groups,
        }
    }

    fn refuse_stranger(&self, request: &Parts) -> Problem {
        let mut detail = format!("this daemon needs a token: {}", token_header::advice(request));
        if self
            .settings
            .proxy
            .as_ref()
            .is_some_and(|proxy| proxy.names_someone(request))
        {
            detail += ". The header that names a user was ignored, since it did not come from sign_in.proxy.addresses";
        }
        Problem::new(StatusCode::UNAUTHORIZED, detail)
    }

    /// Decides on a request while the database has no tokens.
    fn admit_anonymous(&self, request: &Parts) -> Result<(), Problem> {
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

pub(super) fn find_working_token<'a>(tokens: &'a [Token], digest: &[u8]) -> Result<&'a Token, Problem> {
    let found = tokens.iter().find(|token| token.digest == digest);
    let detail = match found.filter(|token| token.revoked_at.is_none()) {
        Some(token) if token.has_expired() => {
            format!("the token {:?} has expired; make a new one", token.settings.name)
        }
        Some(token) => return Ok(token),
        None => "that token is unknown or was revoked".to_owned(),
    };
    Err(Problem::new(StatusCode::UNAUTHORIZED, detail))
}

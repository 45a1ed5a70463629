//! Starts and ends the sessions of browsers.

use axum::http::StatusCode;
use axum::http::request::Parts;

use super::caller::{Caller, Credential};
use super::guard::{Guard, find_working_token};
use super::token_cache::OnFailure;
use crate::model::access::{Person, Principal, new_secret, token_digest};
use crate::model::retention::Age;
use crate::model::status::Scope;
use crate::model::time::Time;
use crate::server::problem::Problem;
use crate::store::{NewSession, SessionHolder, Store};

/// Such a session also ends with its token.
const TOKEN_SESSION_HOURS: i16 = 30 * 24;

pub struct StartedSession {
    /// What the browser keeps in its cookie.
    pub secret: String,
    pub expires_at: Time,
}

impl Guard {
    /// Refuses with 401 or 403 unless the token works and may read the pages.
    pub async fn sign_in_with_token(&self, text: &str) -> Result<StartedSession, Problem> {
        let tokens = self.history.with_store(Store::tokens).await?;
        let token = find_working_token(&tokens, &token_digest(text))?;
        if !token.settings.grant.allows(Scope::Read) {
            let detail = "that token may only write, and the pages need one with the read or admin scope";
            return Err(Problem::new(StatusCode::FORBIDDEN, detail));
        }

        let holder = SessionHolder::Token(token.digest.clone());
        let lifetime = Age::hours(TOKEN_SESSION_HOURS);
        self.start_session(holder, token.principal(), lifetime, "token").await
    }

    /// Even someone with no rights gets a session, so that the pages can tell them who they are and why they see nothing.
    pub async fn sign_in_person(&self, person: Person) -> Result<StartedSession, Problem> {
        let principal = self.settings.principal_of(&person);
        let lifetime = self.settings.session_lifetime;
        self.start_session(SessionHolder::Person(person), principal, lifetime, "oidc")
            .await
    }

    /// Ends the request's session. One that has ended already, or whose token has, needs nothing more.
    pub async fn sign_out(&self, request: &Parts) -> Result<(), Problem> {
        let caller = match self.caller_by_session(request, OnFailure::Fail).await {
            Err(problem) if problem.status_code() == StatusCode::UNAUTHORIZED => None,
            other => other?,
        };
        let Some(Caller {
            credential: Credential::Session(digest),
            principal,
            ..
        }) = caller
        else {
            return Ok(());
        };
        let end = move |store: &Store| store.end_session(&digest, &principal);
        self.history.with_store(end).await
    }

    async fn start_session(
        &self,
        holder: SessionHolder,
        principal: Principal,
        lifetime: Age,
        method: &'static str,
    ) -> Result<StartedSession, Problem> {
        let secret = new_secret();
        let session = NewSession {
            digest: token_digest(&secret),
            holder,
            lifetime,
            method,
        };
        let start = move |store: &Store| store.start_session(session, &principal);
        let expires_at = self.history.with_store(start).await?;
        Ok(StartedSession { secret, expires_at })
    }
}

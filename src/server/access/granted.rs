//! What a handler may do with the store, once its caller has been admitted.

use std::io::{self, Read};
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;

use super::caller::Caller;
use super::history::History;
use crate::ara::{Audience, Writer};
use crate::ingest::{Backfill, BackfillError, ImportSummary, ImportedRun};
use crate::model::access::{Authority, NewToken, Submitter, Team, Token, Visibility};
use crate::model::objects::{RunDetail, RunRef};
use crate::model::status::Scope;
use crate::redact::Redactor;
use crate::server::problem::Problem;
use crate::store::{Reader, RunEdit, Store};

/// The runs for which the caller has the scope of the route.
#[derive(Clone)]
pub struct Access {
    history: Arc<History>,
    caller: Caller,
    visibility: Visibility,
}

impl<S: Sync> FromRequestParts<S> for Access {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let access = parts.extensions.get::<Self>().cloned();
        access.ok_or_else(|| Problem::internal("this route has not declared the scope that it needs"))
    }
}

impl Access {
    pub(super) fn new(history: Arc<History>, caller: Caller, scope: Scope) -> Result<Self, Problem> {
        let visibility = caller.principal.visibility(scope).ok_or_else(|| caller.lacks(scope))?;
        Ok(Self {
            history,
            caller,
            visibility,
        })
    }

    pub fn sees_everything(&self) -> bool {
        self.visibility == Visibility::Everything
    }

    /// Runs `query` on a thread that may block, in one read transaction.
    pub async fn with_reader<T, E>(
        &self,
        query: impl FnOnce(&mut Reader) -> Result<T, E> + Send + 'static,
    ) -> Result<T, Problem>
    where
        T: Send + 'static,
        E: Into<Problem>,
    {
        let visibility = self.visibility.clone();
        let read = move |store: &Store| -> Result<T, Problem> {
            let mut reader = store.reader(visibility)?;
            query(&mut reader).map_err(Into::into)
        };
        self.history.with_store(read).await
    }

    /// Returns `None` for a team, since the messages are those of all teams.
    pub async fn waiting_delivery_count(&self) -> Result<Option<i64>, Problem> {
        if !self.sees_everything() {
            return Ok(None);
        }
        self.history.with_store(Store::waiting_delivery_count).await.map(Some)
    }

    pub async fn edit_run(&self, run: RunRef, edit: RunEdit) -> Result<RunDetail, Problem> {
        let authority = self.authority()?;
        let edit_run = move |store: &Store| store.edit_run(&authority, run, edit);
        self.history.with_store(edit_run).await
    }

    pub async fn delete_run(&self, run: RunRef) -> Result<(), Problem> {
        let authority = self.authority()?;
        let delete = move |store: &Store| store.delete(&authority, run);
        self.history.with_store(delete).await
    }

    pub async fn dismiss_failure(&self, id: String) -> Result<(), Problem> {
        let authority = self.authority()?;
        let dismiss = move |store: &Store| store.dismiss(&authority, &id);
        self.history.with_store(dismiss).await
    }

    /// The tokens of the teams that the caller is an admin of, revoked ones too, oldest first.
    pub async fn tokens(&self) -> Result<Vec<Token>, Problem> {
        let visibility = self.authority()?.visibility;
        let mut tokens = self.history.with_store(Store::tokens).await?;
        tokens.retain(|token| visibility.includes(token.settings.grant.team.as_ref()));
        Ok(tokens)
    }

    pub async fn revoke_token(&self, name: String) -> Result<(), Problem> {
        let Authority { who, visibility } = self.authority()?;
        let may_revoke = move |token: &NewToken| visibility.includes(token.grant.team.as_ref());
        let revoke = move |store: &Store| store.revoke_token(&who, &name, may_revoke);
        self.history.with_store(revoke).await
    }

    /// Changing what is stored takes the admin scope, whatever the route has declared.
    fn authority(&self) -> Result<Authority, Problem> {
        let principal = &self.caller.principal;
        let visibility = principal.visibility(Scope::Admin);
        Ok(Authority {
            who: principal.who.clone(),
            visibility: visibility.ok_or_else(|| self.caller.lacks(Scope::Admin))?,
        })
    }

    /// The caller as the sender of runs. `chosen_team` is needed only by someone who may write for several teams.
    pub fn submitter(&self, chosen_team: Option<Team>) -> Result<Submitter, Problem> {
        let principal = &self.caller.principal;
        let writable = principal.visibility(Scope::Write);
        let team = match (chosen_team, writable.ok_or_else(|| self.caller.lacks(Scope::Write))?) {
            (Some(team), _) if self.may_choose(&team) => Some(team),
            (Some(team), _) => {
                let detail = format!("{} may not add runs to the team {team}", principal.who.name);
                return Err(Problem::new(StatusCode::FORBIDDEN, detail));
            }
            (None, Visibility::Everything) => None,
            (None, Visibility::Teams(mut teams)) if teams.len() == 1 => teams.pop(),
            (None, Visibility::Teams(_)) => return Err(Problem::bad_request("team: choose one of your teams")),
        };
        let who = principal.who.clone();
        Ok(Submitter { who, team })
    }

    /// A sender with no team may choose one only if it could move the runs there anyway.
    fn may_choose(&self, team: &Team) -> bool {
        let principal = &self.caller.principal;
        let mut grants = principal.grants.iter();
        let is_member = grants.any(|grant| grant.team.as_ref() == Some(team) && grant.allows(Scope::Write));
        is_member || principal.has(Scope::Admin, None)
    }

    /// Refuses unless the caller is an admin of this team, or of all runs if there is no team.
    pub fn require_admin_of(&self, team: Option<&Team>) -> Result<(), Problem> {
        if self.caller.principal.has(Scope::Admin, team) {
            return Ok(());
        }
        Err(self.caller.lacks(Scope::Admin))
    }

    pub fn ara_audience(&self) -> Audience {
        let principal = &self.caller.principal;
        match principal.visibility(Scope::Read) {
            Some(_) => Audience::Reader,
            None => Audience::Sender(principal.who.name.clone()),
        }
    }

    /// Runs `work` on a thread that may block, for a caller who writes through ARA's API.
    pub async fn as_ara_writer<T: Send + 'static>(
        &self,
        redactor: Arc<Redactor>,
        work: impl FnOnce(&Writer) -> T + Send + 'static,
    ) -> Result<T, Problem> {
        let submitter = self.submitter(None)?;
        let visibility = self.visibility.clone();
        let authority = self.authority().ok();
        let write = move |store: &Store| {
            let writer = Writer {
                store,
                redactor: &redactor,
                submitter,
                visibility,
                authority,
            };
            Ok::<_, Problem>(work(&writer))
        };
        self.history.with_store(write).await
    }

    /// Runs an import, which knows its submitter. It blocks until the input has been read.
    pub fn import(
        &self,
        backfill: Backfill,
        redactor: &Redactor,
        input: impl Read + Send,
        report: impl FnMut(ImportedRun) -> io::Result<()>,
    ) -> Result<ImportSummary, BackfillError> {
        backfill.run(&self.history.store, redactor, input, report)
    }
}

//! The tokens that a person makes for themselves.

use std::sync::Arc;

use axum::http::StatusCode;

use super::caller::Caller;
use super::guard::Guard;
use super::history::History;
use crate::model::access::{NewToken, Token, Who};
use crate::server::problem::Problem;
use crate::store::Store;

pub struct OwnTokens {
    history: Arc<History>,
    caller: Caller,
}

impl OwnTokens {
    /// Returns `None` for anyone but a person. A token could otherwise make itself a successor, and never expire.
    pub fn of(guard: &Guard, caller: &Caller) -> Option<Self> {
        caller.is_person().then(|| Self {
            history: guard.history.clone(),
            caller: caller.clone(),
        })
    }

    fn who(&self) -> Who {
        self.caller.principal.who.clone()
    }

    /// Those that still work, oldest first.
    pub async fn list(&self) -> Result<Vec<Token>, Problem> {
        let owner = Some(self.who().name);
        let mut tokens = self.history.with_store(Store::tokens).await?;
        tokens.retain(|token| token.settings.owner == owner && token.is_valid());
        Ok(tokens)
    }

    /// Makes a token that has no more than its owner's rights, and gives its text.
    pub async fn create(&self, mut settings: NewToken) -> Result<String, Problem> {
        for &scope in &settings.grant.scopes {
            if !self.caller.principal.has(scope, settings.grant.team.as_ref()) {
                let place = settings
                    .grant
                    .team
                    .as_ref()
                    .map_or("for all teams".to_owned(), |team| format!("in the team {team}"));
                let detail = format!("{} lacks the {scope} scope {place}", self.who().name);
                return Err(Problem::new(StatusCode::FORBIDDEN, detail));
            }
        }

        // The owner is in the name, so it shows wherever the token does, and no name clashes with another person's.
        let who = self.who();
        settings.name = format!("{}/{}", who.name, settings.name);
        settings.owner = Some(who.name.clone());
        let create = move |store: &Store| store.create_token(&who, &settings);
        self.history.with_store(create).await
    }

    pub async fn revoke(&self, name: String) -> Result<(), Problem> {
        let who = self.who();
        let revoke =
            move |store: &Store| store.revoke_token(&who, &name, |token| token.owner.as_ref() == Some(&who.name));
        self.history.with_store(revoke).await
    }
}

//! Access tokens: how one is made and hashed, and what is stored about it.

use serde::Serialize;
use uuid::Uuid;

use super::principal::{Grant, Principal, Who, WhoKind};
use super::team::Team;
use crate::model::time::Time;

/// This lets masking recognise a token in a log.
pub const TOKEN_PREFIX: &str = "plg_";
const SECRET_LENGTH: usize = 64;
const TEAM_MARK_LENGTH: usize = 12;

/// What the database keeps in place of a token. A token is long and random, so it needs no slow password hash.
pub type TokenDigest = [u8; 32];

/// Makes a text that nobody can guess, from the random digits of two UUIDs.
pub fn new_secret() -> String {
    format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}

/// A team's token ends in digits that stand for the team.
pub fn new_token(team: Option<&Team>) -> String {
    let team_mark = team.map(|team| blake3::hash(team.as_str().as_bytes()).to_hex());
    let team_mark = team_mark.as_ref().map_or("", |digest| &digest[..TEAM_MARK_LENGTH]);
    format!("{TOKEN_PREFIX}{}{team_mark}", new_secret())
}

/// The digits that stand for a token's team, which are empty if it has none. A sender compares them, so that it never
/// sends one team's journal with another's token. It is `None` for a text that is no token.
pub fn team_mark_of(token: &str) -> Option<&str> {
    token.trim().strip_prefix(TOKEN_PREFIX)?.get(SECRET_LENGTH..)
}

pub fn token_digest(token: &str) -> TokenDigest {
    blake3::hash(token.as_bytes()).into()
}

/// What the maker of a token chooses.
#[derive(Clone, Serialize)]
pub struct NewToken {
    pub name: String,
    #[serde(flatten)]
    pub grant: Grant,
    pub expires_at: Option<Time>,
    /// The person who made it for themselves, if the operator did not.
    pub owner: Option<String>,
}

/// What is stored about a token. The token itself is not stored.
#[derive(Clone, Serialize)]
pub struct Token {
    #[serde(flatten)]
    pub settings: NewToken,
    pub created_at: Time,
    pub revoked_at: Option<Time>,
    /// This may be up to a minute behind.
    pub last_used_at: Option<Time>,
    #[serde(skip)]
    pub digest: Vec<u8>,
}

impl Token {
    pub fn has_expired(&self) -> bool {
        self.settings.expires_at.is_some_and(|time| time <= Time::now())
    }

    pub fn is_valid(&self) -> bool {
        self.revoked_at.is_none() && !self.has_expired()
    }

    pub fn principal(&self) -> Principal {
        Principal {
            who: Who::new(WhoKind::Token, &self.settings.name),
            grants: vec![self.settings.grant.clone()],
        }
    }
}

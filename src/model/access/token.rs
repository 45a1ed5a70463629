//! Access tokens: how one is made and hashed, and what is stored about it.

use serde::Serialize;
use uuid::Uuid;

use super::principal::{Grant, Principal, Who, WhoKind};
use crate::model::time::Time;

/// This lets masking recognise a token in a log.
pub const TOKEN_PREFIX: &str = "plg_";

/// What the database keeps in place of a token. A token is long and random, so it needs no slow password hash.
pub type TokenDigest = [u8; 32];

/// Makes a text that nobody can guess, from the random digits of two UUIDs.
pub fn new_secret() -> String {
    format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}

pub fn new_token() -> String {
    format!("{TOKEN_PREFIX}{}", new_secret())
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

    pub fn principal(&self) -> Principal {
        Principal {
            who: Who::new(WhoKind::Token, &self.settings.name),
            grants: vec![self.settings.grant.clone()],
        }
    }
}

//! Access tokens: how one is made and hashed, and what it allows.

use serde::Serialize;
use uuid::Uuid;

use super::status::Scope;
use super::time::Time;

/// What the database keeps in place of a token. A token is long and random, so it needs no slow password hash.
pub type TokenDigest = [u8; 32];

/// Makes a token from the random digits of two UUIDs. Its prefix lets masking recognise it in a log.
pub fn new_token() -> String {
    format!("plg_{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}

pub fn token_digest(token: &str) -> TokenDigest {
    blake3::hash(token.as_bytes()).into()
}

/// What is stored about a token. The token itself is not stored.
#[derive(Serialize)]
pub struct Token {
    pub name: String,
    pub scopes: Vec<Scope>,
    pub created_at: Time,
    pub revoked_at: Option<Time>,
    #[serde(skip)]
    pub digest: Vec<u8>,
}

impl Token {
    pub fn allows(&self, needed: Scope) -> bool {
        self.scopes.contains(&needed) || self.scopes.contains(&Scope::Admin)
    }
}

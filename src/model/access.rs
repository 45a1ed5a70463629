//! Tokens, and what each allows.

use serde::Serialize;
use uuid::Uuid;

use super::status::Scope;
use super::time::Time;

/// A token is long and random, so a quick hash hides it as well as a slow one would.
pub type TokenDigest = [u8; 32];

pub fn new_token() -> String {
    format!("plg_{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}

pub fn token_digest(token: &str) -> TokenDigest {
    blake3::hash(token.as_bytes()).into()
}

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

//! Tokens. A revoked one keeps its row, which is how a daemon knows that tokens are required.

use super::columns::{AsJson, take_json};
use super::{Error, Reader, Result, Store};
use crate::db::{self, Lock, Row, values};
use crate::model::access::{Token, TokenDigest};
use crate::model::status::Scope;

impl Reader<'_> {
    pub fn tokens(&mut self) -> Result<Vec<Token>> {
        let token = |mut row: Row| {
            let (name, scopes) = (row.take()?, take_json(&mut row)?);
            Ok(Token {
                name,
                scopes,
                created_at: row.take()?,
                revoked_at: row.take()?,
                digest: row.take()?,
            })
        };
        let rows = self.db.query(
            "SELECT name, scopes, created_at, revoked_at, digest FROM tokens ORDER BY created_at, name",
            &[],
        )?;
        Ok(rows.into_iter().map(token).collect::<db::Result<_>>()?)
    }
}

impl Store {
    /// False if a token that is in use has the name.
    pub fn add_token(&self, name: &str, scopes: &[Scope], digest: &TokenDigest) -> Result<bool> {
        self.write(&[Lock::Schema], |db| {
            let is_taken = db.value(
                "SELECT count(*) FROM tokens WHERE name = ?1 AND revoked_at IS NULL",
                &values![name],
            )?;
            if is_taken {
                return Ok(false);
            }
            let row = values![&digest[..], name, AsJson(scopes), db.now()?];
            Ok(db
                .insert_all("tokens", "digest, name, scopes, created_at", &row)
                .map(|()| true)?)
        })
    }

    pub fn revoke_token(&self, name: &str) -> Result<()> {
        self.write(&[], |db| {
            let parameters = values![db.now()?, name];
            match db.execute(
                "UPDATE tokens SET revoked_at = ?1 WHERE name = ?2 AND revoked_at IS NULL",
                &parameters,
            )? {
                0 => Err(Error::NoSuchToken(name.to_owned())),
                _ => Ok(()),
            }
        })
    }
}

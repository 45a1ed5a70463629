//! Tokens. A revoked token keeps its row, so that a daemon goes on requiring tokens after the last was revoked.

use super::Store;
use super::error::{Error, Result};
use super::read::Reader;
use super::rows::TokenRow;
use crate::db::{FromRow, Lock, values};
use crate::model::access::{Token, TokenDigest};
use crate::model::status::Scope;
use crate::model::time::Time;

impl From<TokenRow> for Token {
    fn from(row: TokenRow) -> Self {
        Self {
            name: row.name,
            scopes: row.scopes,
            created_at: row.created_at,
            revoked_at: row.revoked_at,
            digest: row.digest,
        }
    }
}

impl Reader<'_> {
    /// All tokens, revoked ones too, oldest first.
    pub fn tokens(&mut self) -> Result<Vec<Token>> {
        let sql = format!(
            "SELECT {} FROM tokens ORDER BY created_at, name",
            TokenRow::select_list("tokens")
        );
        let rows: Vec<TokenRow> = self.db.fetch_all(&sql, &[])?;
        Ok(rows.into_iter().map(Token::from).collect())
    }
}

impl Store {
    /// Gives false, and adds nothing, if a token that is in use has this name.
    pub fn add_token(&self, name: &str, scopes: &[Scope], digest: &TokenDigest) -> Result<bool> {
        // No index keeps names apart, so two processes must not check and insert at the same time.
        self.write(&[Lock::Schema], |db| {
            let sql = "SELECT count(*) FROM tokens WHERE name = ?1 AND revoked_at IS NULL";
            let is_name_taken: bool = db.fetch_value(sql, &values![name])?;
            if is_name_taken {
                return Ok(false);
            }
            let row = TokenRow {
                digest: digest.to_vec(),
                name: name.to_owned(),
                scopes: scopes.to_vec(),
                created_at: Time::from_millis(db.now()?),
                revoked_at: None,
            };
            db.insert([row])?;
            Ok(true)
        })
    }

    pub fn revoke_token(&self, name: &str) -> Result<()> {
        self.write(&[], |db| {
            let now = db.now()?;
            let sql = "UPDATE tokens SET revoked_at = ?1 WHERE name = ?2 AND revoked_at IS NULL";
            let revoked_count = db.execute(sql, &values![now, name])?;
            if revoked_count == 0 {
                return Err(Error::NoSuchToken(name.to_owned()));
            }
            Ok(())
        })
    }
}

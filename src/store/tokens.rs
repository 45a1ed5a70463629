//! Tokens. A revoked token keeps its row, so that a daemon goes on requiring tokens after the last was revoked.

use serde_json::json;

use super::error::{Error, Result};
use super::rows::access::TokenRow;
use super::{Store, audit};
use crate::db::{Driver, FromRow, Lock, Value, values};
use crate::model::access::{Act, AuditAction, Grant, NewToken, Token, Who, new_token, token_digest};
use crate::model::time::Time;

impl From<TokenRow> for Token {
    fn from(row: TokenRow) -> Self {
        Self {
            settings: NewToken {
                name: row.name,
                grant: Grant {
                    team: row.team,
                    scopes: row.scopes,
                },
                expires_at: row.expires_at,
                owner: row.owner,
            },
            created_at: row.created_at,
            revoked_at: row.revoked_at,
            last_used_at: row.last_used_at,
            digest: row.digest,
        }
    }
}

impl Store {
    /// All tokens, revoked ones too, oldest first.
    pub fn tokens(&self) -> Result<Vec<Token>> {
        select_tokens(&mut *self.begin_reading()?, "TRUE", &[])
    }

    /// Makes a token and gives its text. A name is free again once its token has been revoked or has expired.
    pub fn create_token(&self, who: &Who, settings: &NewToken) -> Result<String> {
        // No index keeps names apart, so two processes must not check and insert at the same time.
        self.write_even_if_full(&[Lock::Schema], |db| {
            let name = settings.name.as_str();
            let namesakes = select_tokens(db, "name = ?1 AND revoked_at IS NULL", &values![name])?;
            if namesakes.iter().any(|token| !token.has_expired()) {
                return Err(Error::TokenNameTaken(name.to_owned()));
            }
            for expired in &namesakes {
                revoke(db, who, expired)?;
            }

            let text = new_token(settings.grant.team.as_ref());
            let row = TokenRow {
                digest: token_digest(&text).to_vec(),
                name: name.to_owned(),
                scopes: settings.grant.scopes.clone(),
                team: settings.grant.team.clone(),
                owner: settings.owner.clone(),
                created_at: Time::from_millis(db.now()?),
                expires_at: settings.expires_at,
                revoked_at: None,
                last_used_at: None,
            };
            db.insert([row])?;
            audit::record(
                db,
                who,
                act_on(AuditAction::CreateToken, settings).after(json!(settings)),
            )?;
            Ok(text)
        })
    }

    /// A token that `may_revoke` refuses counts as missing.
    pub fn revoke_token(&self, who: &Who, name: &str, may_revoke: impl Fn(&NewToken) -> bool) -> Result<()> {
        self.write_even_if_full(&[Lock::Schema], |db| {
            let token = select_tokens(db, "name = ?1 AND revoked_at IS NULL", &values![name])?
                .pop()
                .filter(|token| may_revoke(&token.settings))
                .ok_or_else(|| Error::NoSuchToken(name.to_owned()))?;
            revoke(db, who, &token)
        })
    }

    pub fn note_token_use(&self, digest: &[u8]) -> Result<()> {
        self.write(&[], |db| {
            let now = db.now()?;
            db.execute(
                "UPDATE tokens SET last_used_at = ?1 WHERE digest = ?2",
                &values![now, digest],
            )?;
            Ok(())
        })
    }
}

/// Revokes the tokens that a person made, and gives their number.
pub(super) fn revoke_tokens_of(db: &mut dyn Driver, who: &Who, person: &str) -> Result<usize> {
    let tokens = select_tokens(db, "owner = ?1 AND revoked_at IS NULL", &values![person])?;
    for token in &tokens {
        revoke(db, who, token)?;
    }
    Ok(tokens.len())
}

fn revoke(db: &mut dyn Driver, who: &Who, token: &Token) -> Result<()> {
    let now = db.now()?;
    let sql = "UPDATE tokens SET revoked_at = ?1 WHERE digest = ?2";
    db.execute(sql, &values![now, token.digest.as_slice()])?;
    let act = act_on(AuditAction::RevokeToken, &token.settings).before(json!(token.settings));
    audit::record(db, who, act)
}

fn act_on(action: AuditAction, token: &NewToken) -> Act {
    Act::new(action, format!("token {}", token.name), token.grant.team.as_ref())
}

fn select_tokens(db: &mut dyn Driver, condition: &str, parameters: &[Value]) -> Result<Vec<Token>> {
    let sql = format!(
        "SELECT {} FROM tokens WHERE {condition} ORDER BY created_at, name",
        TokenRow::select_list("tokens")
    );
    let rows: Vec<TokenRow> = db.fetch_all(&sql, parameters)?;
    Ok(rows.into_iter().map(Token::from).collect())
}

//! The sessions of browsers that have signed in. They are in the database, so every daemon of a cluster knows them.
//!
//! A session says who holds it, and not what they may do. That is worked out for each request.

use serde_json::json;

use super::error::Result;
use super::rows::access::SessionRow;
use super::{Store, audit, tokens};
use crate::db::{Driver, FromRow, Lock, values};
use crate::model::access::{Act, AuditAction, Person, Principal, TokenDigest, Who};
use crate::model::retention::Age;
use crate::model::time::Time;

#[derive(Clone)]
pub enum SessionHolder {
    /// The digest of the token that was typed into the form.
    Token(Vec<u8>),
    Person(Person),
}

pub struct NewSession {
    pub digest: TokenDigest,
    pub holder: SessionHolder,
    pub lifetime: Age,
    /// How the holder was recognised, for the audit trail.
    pub method: &'static str,
}

/// How much was taken from a person.
pub struct Revoked {
    pub token_count: usize,
    pub session_count: u64,
}

impl Store {
    /// Gives the time at which the session ends. Starting one that is already there only does that.
    pub fn start_session(&self, session: NewSession, principal: &Principal) -> Result<Time> {
        // A proxy's first requests for a person come together, and must make one entry in the audit trail.
        self.write_even_if_full(&[Lock::Schema], |db| {
            if let Some(existing) = find(db, &session.digest)? {
                return Ok(existing.expires_at);
            }
            let now = Time::from_millis(db.now()?);
            db.execute("DELETE FROM sessions WHERE expires_at <= ?1", &values![now])?;

            let expires_at = session.lifetime.after(now);
            let mut row = SessionRow {
                digest: session.digest.to_vec(),
                token_digest: None,
                person: None,
                groups: Vec::new(),
                expires_at,
            };
            match session.holder.clone() {
                SessionHolder::Token(digest) => row.token_digest = Some(digest),
                SessionHolder::Person(person) => {
                    row.person = Some(person.name);
                    row.groups = person.groups;
                }
            }
            db.insert([row])?;
            record_for_each_team(db, AuditAction::SignIn, principal, Some(session.method))?;
            Ok(expires_at)
        })
    }

    /// Who holds this session, unless it has ended.
    pub fn session_holder(&self, digest: &TokenDigest) -> Result<Option<SessionHolder>> {
        let Some(row) = find(&mut *self.begin_reading()?, digest)? else {
            return Ok(None);
        };
        let groups = row.groups;
        let person = row.person.map(|name| SessionHolder::Person(Person { name, groups }));
        Ok(person.or(row.token_digest.map(SessionHolder::Token)))
    }

    pub fn end_session(&self, digest: &TokenDigest, principal: &Principal) -> Result<()> {
        self.write_even_if_full(&[], |db| {
            let ended_count = db.execute("DELETE FROM sessions WHERE digest = ?1", &values![*digest])?;
            if ended_count > 0 {
                record_for_each_team(db, AuditAction::SignOut, principal, None)?;
            }
            Ok(())
        })
    }

    /// Ends a person's sessions, and revokes the tokens that they made.
    pub fn revoke_person(&self, who: &Who, person: &str) -> Result<Revoked> {
        self.write_even_if_full(&[Lock::Schema], |db| {
            let token_count = tokens::revoke_tokens_of(db, who, person)?;
            let session_count = db.execute("DELETE FROM sessions WHERE person = ?1", &values![person])?;
            if session_count > 0 {
                let act = Act::new(AuditAction::SignOut, format!("person {person}"), None);
                audit::record(db, who, act.before(json!({"sessions": session_count})))?;
            }
            Ok(Revoked {
                token_count,
                session_count,
            })
        })
    }
}

fn find(db: &mut dyn Driver, digest: &TokenDigest) -> Result<Option<SessionRow>> {
    let now = db.now()?;
    let sql = format!(
        "SELECT {} FROM sessions s WHERE s.digest = ?1 AND s.expires_at > ?2",
        SessionRow::select_list("s")
    );
    Ok(db.fetch_first(&sql, &values![*digest, now])?)
}

/// Each team's admins read of their own members, and nothing of those members' other teams.
fn record_for_each_team(
    db: &mut dyn Driver,
    action: AuditAction,
    principal: &Principal,
    method: Option<&str>,
) -> Result<()> {
    let who = &principal.who;
    let target = format!("{} {}", who.kind, who.name);
    let mut grants: Vec<_> = principal.grants.iter().map(Some).collect();
    if grants.is_empty() {
        grants.push(None);
    }

    for grant in grants {
        let team = grant.and_then(|grant| grant.team.as_ref());
        let scopes = grant.map(|grant| grant.scopes.as_slice()).unwrap_or_default();
        let mut act = Act::new(action, &target, team);
        act.after = method.map(|method| json!({"method": method, "scopes": scopes}));
        audit::record(db, who, act)?;
    }
    Ok(())
}

//! Who may see and do what, and the record of what they did.
//!
//! Each request has a [`Principal`], whose [`Grant`]s come from a [`Token`] or from a person's groups. For one scope, a
//! principal has a [`Visibility`], without which the store opens no reader.

mod audit;
mod principal;
mod team;
mod token;

pub use audit::{Act, AuditAction, AuditEntry};
pub use principal::{Authority, Grant, Person, Principal, Submitter, Who, WhoKind};
pub use team::{Team, Visibility};
pub use token::{NewToken, TOKEN_PREFIX, Token, TokenDigest, new_secret, new_token, team_mark_of, token_digest};

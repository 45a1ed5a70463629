//! The rows of `tokens`, `sessions` and `audit`.

use uuid::Uuid;

use crate::db::{Table, stored_row};
use crate::model::access::{AuditAction, Team, WhoKind};
use crate::model::status::Scope;
use crate::model::time::Time;

stored_row! {
    pub struct TokenRow {
        pub digest: Vec<u8>,
        pub name: String,
        pub scopes: Vec<Scope>,
        pub team: Option<Team>,
        pub owner: Option<String>,
        pub created_at: Time,
        pub expires_at: Option<Time>,
        pub revoked_at: Option<Time>,
        pub last_used_at: Option<Time>,
    }
}

impl Table for TokenRow {
    const NAME: &str = "tokens";
}

stored_row! {
    /// A session has either a token or a person.
    pub struct SessionRow {
        pub digest: Vec<u8>,
        pub token_digest: Option<Vec<u8>>,
        pub person: Option<String>,
        pub groups as "group_names": Vec<String>,
        pub expires_at: Time,
    }
}

impl Table for SessionRow {
    const NAME: &str = "sessions";
}

stored_row! {
    pub struct AuditRow {
        /// This lets a repeated copy recognise the entry.
        pub uuid: Uuid,
        pub at: Time,
        pub who: String,
        pub who_kind: WhoKind,
        pub action: AuditAction,
        pub target: String,
        pub run_uuid: Option<Uuid>,
        pub team: Option<Team>,
        pub before as "values_before": Option<serde_json::Value>,
        pub after as "values_after": Option<serde_json::Value>,
    }
}

impl Table for AuditRow {
    const NAME: &str = "audit";
}

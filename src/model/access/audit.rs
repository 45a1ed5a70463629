//! The entries of the audit trail. Their fields may be added to, but never renamed or removed.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, IntoStaticStr, VariantArray, VariantNames};
use utoipa::ToSchema;

use super::principal::WhoKind;
use super::team::Team;
use crate::model::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[derive(Display, IntoStaticStr, VariantArray, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum AuditAction {
    Delete,
    Rename,
    Label,
    /// A record of a stored run was added or replaced.
    Record,
    Move,
    Dismiss,
    /// A forced import brought a deleted run back.
    ForceImport,
    /// An import replaced a run that someone else had sent.
    Replace,
    Redact,
    CreateToken,
    RevokeToken,
    SignIn,
    SignOut,
}

/// What was done, and to what.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Act {
    pub action: AuditAction,
    /// Such as `run 42`, `token ci` or `failure 3f9a1c07d2b64e58`.
    pub target: String,
    /// The team whose admins may read the entry.
    #[schema(value_type = Option<String>)]
    pub team: Option<Team>,
    /// The values that the act changed or removed. Null if there were none.
    #[schema(value_type = Option<Object>)]
    pub before: Option<Value>,
    #[schema(value_type = Option<Object>)]
    pub after: Option<Value>,
}

impl Act {
    pub fn new(action: AuditAction, target: impl Into<String>, team: Option<&Team>) -> Self {
        Self {
            action,
            target: target.into(),
            team: team.cloned(),
            before: None,
            after: None,
        }
    }

    pub fn before(self, values: Value) -> Self {
        Self {
            before: Some(values),
            ..self
        }
    }

    pub fn after(self, values: Value) -> Self {
        Self {
            after: Some(values),
            ..self
        }
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct AuditEntry {
    pub at: Time,
    pub who: String,
    pub who_kind: WhoKind,
    #[serde(flatten)]
    pub act: Act,
    /// The run that it was done to. Unlike the id in `target`, this is the same in every database.
    #[schema(value_type = Option<String>, format = "uuid")]
    pub run_uuid: Option<uuid::Uuid>,
}

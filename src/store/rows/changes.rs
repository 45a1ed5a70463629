//! The rows of `changes`, `predictions` and `deleted_runs`.

use uuid::Uuid;

use super::columns::RunKey;
use super::failure::Closure;
use super::parts::RunPart;
use crate::db::{Table, stored_row};
use crate::model::access::Team;
use crate::model::id::RunId;
use crate::model::series::id_of;
use crate::model::status::SubjectKind;
use crate::model::subjects::{ChangedPart, Module};
use crate::model::time::Time;

stored_row! {
    pub struct ChangeRow {
        pub number: u32,
        pub result as "result_no": u32,
        pub item as "item_no": Option<u32>,
        pub host: String,
        pub kind: SubjectKind,
        pub subject: Option<String>,
        pub diff_digest: Option<i64>,
    }
}

impl RunPart for ChangeRow {
    const TABLE: &str = "changes";
}

impl ChangeRow {
    /// The rows of one result. They are numbered on from `change_count`, which grows.
    pub fn of_result(result: u32, parts: &[ChangedPart], module: Module, change_count: &mut u32) -> Vec<Self> {
        let mut rows = Vec::new();
        for part in parts {
            let found = part.subjects(module);
            let mut subjects: Vec<_> = found.names.into_iter().map(Some).collect();
            if subjects.is_empty() {
                subjects.push(None);
            }
            for subject in subjects {
                *change_count += 1;
                rows.push(Self {
                    number: *change_count,
                    result,
                    item: part.item_number,
                    host: part.host.clone(),
                    kind: found.kind,
                    subject,
                    diff_digest: part.diff_digest,
                });
            }
        }
        rows
    }
}

stored_row! {
    pub struct PredictionRow {
        pub run_key: RunKey,
        /// The number of its change.
        pub number: u32,
        pub prediction_id: i64,
        pub group_id: i64,
        pub series_id: String,
        pub run_id: RunId,
        pub ordered_at: Time,
        pub inventory_host: String,
        pub closure: Closure,
        pub is_repeated: bool,
    }
}

impl Table for PredictionRow {
    const NAME: &str = "predictions";
}

stored_row! {
    pub struct DeletedRunRow {
        pub uuid: Uuid,
        pub team: Option<Team>,
        pub environment_digest: Option<String>,
        /// This is `None` for a run of which only the tombstone was kept.
        pub first_at: Option<Time>,
        pub last_at: Time,
        pub is_by_retention: bool,
    }
}

impl Table for DeletedRunRow {
    const NAME: &str = "deleted_runs";
}

pub fn environment_digest(environment: &str) -> String {
    id_of(&[environment])
}

//! The rows of `selections`, `unfinished_hosts` and `latest_runs`.

use super::columns::RunKey;
use super::parts::RunPart;
use crate::db::{Error, Result, Table, stored_row};
use crate::model::event::Selection;
use crate::model::id::RunId;
use crate::model::status::HostOutcome;
use crate::model::time::Time;
use crate::store::compression::{compress, decompress};

stored_row! {
    pub struct SelectionRow {
        pub number: u32,
        pub data: Vec<u8>,
    }
}

impl RunPart for SelectionRow {
    const TABLE: &str = "selections";
}

impl SelectionRow {
    pub fn data_of(selection: &Selection) -> Vec<u8> {
        compress(&serde_json::to_vec(selection).expect("it is plain data"))
    }

    pub fn event(&self) -> Result<Selection> {
        serde_json::from_slice(&decompress(&self.data)?).map_err(Error::damaged)
    }
}

stored_row! {
    pub struct UnfinishedHostRow {
        pub host: String,
        pub run_ordered_at as "ordered_at": Time,
        pub series_id: Option<String>,
        /// This is `None` if the source does not show whether the host got to the end.
        pub outcome: Option<HostOutcome>,
        pub has_changed: bool,
    }
}

impl RunPart for UnfinishedHostRow {
    const TABLE: &str = "unfinished_hosts";
}

stored_row! {
    pub struct LatestRunRow {
        /// The id of a series or of an inventory.
        pub scope_id: String,
        pub host: String,
        pub is_inventory: bool,
        pub run_key: RunKey,
        pub run_id: RunId,
        pub ordered_at: Time,
    }
}

impl Table for LatestRunRow {
    const NAME: &str = "latest_runs";
}

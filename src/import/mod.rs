//! Reads runs out of whatever a user has. Every source yields the same events, one [`FoundRun`] at a time.
//!
//! `detect` gives a zip to `archive`, and each single file to `content`, which tells an ARA database and a playlog
//! journal from a log. `log` splits a log into runs, and gives each to the reader of its format: `text` for what Ansible
//! prints for people, and `structured` for JSON. Those readers build a `draft`, which becomes a [`FoundRun`] when the
//! run ends.

mod archive;
mod attempts;
mod content;
mod cutting;
mod detect;
mod draft;
mod error;
mod found_run;
mod input;
mod journal;
mod json_file;
mod json_scanner;
mod log;
mod messages;
mod packing;
mod paste;
mod payload;
mod python_json;
mod reconcile;
mod reread;
mod result_size;
mod spool;
mod structured;
mod task_errors;
mod task_kind;
#[cfg(test)]
mod tests;
mod text;

pub use detect::read;
pub use error::Error;
pub use found_run::{FoundRun, Unread};
pub use input::InputMetadata;
pub use packing::is_gzip;
pub use paste::{Pasted, PastedResult, read_paste};
pub use python_json::{parse_body, parse_value};
pub use reconcile::{Correction, HostResults, ResultSummary, SourceGaps};
pub use reread::{OldRun, find_old_runs};
pub use structured::ara;
pub use structured::artifact::{is_artifact_folder, write_artifact_lines};
pub use structured::includes::{include_uncertainty, is_uncounted};
pub use text::prefix::LogPathPrefix;

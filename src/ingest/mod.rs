//! The ways into the store: a queue for runs in progress, backfill for files, and copying from another database.

mod backfill;
mod copy;
mod queue;

pub use backfill::{Backfill, BackfillError, ImportSummary, ImportedRun};
pub use copy::{Copied, copy};
pub use queue::{Queue, Room};

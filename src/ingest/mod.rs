//! The ways into the store: a queue for runs in progress, backfill for files, and stored runs read out again.

mod backfill;
mod copy;
mod queue;
mod rewrite;

pub use backfill::{Backfill, BackfillError, ImportSummary, ImportedRun};
pub use copy::{Copied, copy};
pub use queue::{Queue, Room};
pub use rewrite::{Rewritten, rewrite};

//! The ways into the store: a queue for runs in progress, backfill for files, and stored runs read out again.

mod backfill;
mod copy;
mod dry_run;
mod error;
mod outdated;
mod parts;
mod queue;
mod rewrite;

pub use backfill::{Backfill, BackfillError, ImportSummary, ImportedRun};
pub use copy::{CopySummary, copy};
pub use error::Error;
pub use parts::masked_batch;
pub use queue::{Queue, QueueFull, QueuePermit};
pub use rewrite::{RewriteSummary, rewrite};

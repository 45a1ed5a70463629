//! Turns the entries of one run into its plays, tasks, results, times and recap.

mod ad_hoc;
mod guard;
mod pending;
mod plays;
mod profile;
mod queue;
mod recap;
mod results;
mod strategy;
mod task;
mod text_run;

pub use guard::Refusal;
pub use recap::RecapTable;
pub use text_run::{Phase, TextRun};

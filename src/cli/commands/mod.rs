//! A module for each command. No command uses another.
//!
//! Each has a struct of its flags, whose doc comments are the help text, and a `run` method.

pub mod audit;
pub mod backup;
pub mod blame;
pub mod changes;
pub mod check;
pub mod copy;
pub mod delete;
pub mod diff;
pub mod dismiss;
pub mod doctor;
pub mod export;
pub mod facts;
pub mod failing;
pub mod flush;
pub mod host;
pub mod import;
pub mod insights;
pub mod lists;
pub mod manuals;
pub mod migrate;
pub mod move_runs;
pub mod overdue;
pub mod pending;
pub mod prune;
pub mod redact;
pub mod retry;
pub mod rollout;
pub mod search;
pub mod serve;
pub mod setup;
pub mod show;
pub mod tail;
pub mod token;

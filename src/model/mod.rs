//! The data that every other folder shares: events, the API objects made from them, and recap arithmetic.
//!
//! Nothing here does I/O or uses another folder.

pub mod access;
pub mod action;
pub mod caveat;
pub mod changes;
pub mod event;
pub mod facts;
pub mod failures;
pub mod fingerprint;
pub mod fixed_regex;
pub mod fleet;
pub mod id;
pub mod json_string;
pub mod limits;
mod long_names;
pub mod masks;
pub mod members;
pub mod naming;
pub mod objects;
pub mod recap;
pub mod retention;
pub mod rotation;
pub mod run_metadata;
pub mod series;
pub mod sighting;
pub mod status;
pub mod subjects;
pub mod time;
pub mod time_input;
pub mod unread;
pub mod unrecorded;
pub mod variables;

//! What playlog talks about: events, the objects made from them, recap arithmetic and filters. No I/O of its own.

pub mod access;
pub mod capped;
pub mod event;
pub mod event_lines;
pub mod filter;
pub mod fingerprint;
pub mod limits;
pub mod message;
pub mod objects;
pub mod page;
pub mod recap;
pub mod retention;
pub mod run_facts;
pub mod status;
pub mod time;

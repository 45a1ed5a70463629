//! What playlog talks about: events, the objects made from them, recap arithmetic and filters. No I/O of its own.

pub mod access;
pub mod capped;
pub mod event;
pub mod event_lines;
pub mod facts;
pub mod filter;
pub mod fingerprint;
pub mod limits;
pub mod message;
pub mod objects;
pub mod output;
pub mod page;
pub mod phrases;
pub mod recap;
pub mod retention;
pub mod run_facts;
pub mod search;
pub mod status;
pub mod time;
pub mod webhook;
pub mod words;

//! What playlog talks about: events, the objects made from them, and recap arithmetic. Nothing here does I/O.

pub mod access;
pub mod event;
pub mod fingerprint;
pub mod id;
pub mod limits;
pub mod objects;
pub mod recap;
pub mod retention;
pub mod run_metadata;
pub mod status;
pub mod time;

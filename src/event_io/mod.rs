//! Events as JSON lines, which is the one written form of journals, request bodies and exports.
//!
//! Each line is an object with a `type` and a `seq`. A run's events are numbered by `seq` from 1, without gaps.

pub mod capped;
mod line;
mod reader;
mod writer;

pub use reader::{EventReader, NumberedEvent, ReadError};
pub use writer::EventWriter;

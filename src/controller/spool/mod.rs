//! The spool: the folder in which callbacks leave the journals that they could not send.
//!
//! A journal holds one run's events, one to a line. The code here sends it by the same rules as the callback does.

mod error;
mod folder;
mod journal;
mod owner;
mod sending;
mod startup;

pub use error::SpoolError;
pub use folder::{refused_journals, waiting_journals};
pub use journal::Journal;
pub use owner::OwnerState;
pub use sending::{Sent, send_journal};
pub use startup::send_journals_for_address;

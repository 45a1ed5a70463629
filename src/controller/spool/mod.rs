//! The spool: the folder in which callbacks leave the journals that they could not send.
//!
//! A journal holds one run's events, one to a line. The code here sends it by the same rules as the callback does.

mod error;
mod folder;
mod journal;
mod sending;
mod startup;

pub use error::SpoolError;
pub use folder::{refused_journals, waiting_journals};
pub use journal::{Journal, OwnerState};
pub use sending::{Sent, send_journal};
pub use startup::send_journals_for_address;

#[deprecated(note = "use waiting_journals or refused_journals")]
pub fn files(spool: &std::path::Path, extension: &str) -> Result<Vec<std::path::PathBuf>, SpoolError> {
    match extension {
        "jsonl" => waiting_journals(spool),
        _ => refused_journals(spool),
    }
}

impl Journal {
    #[deprecated(note = "use owner_state")]
    pub fn is_owner_alive(&self) -> Option<bool> {
        match self.owner_state() {
            OwnerState::Unknown => None,
            state => Some(state == OwnerState::Alive),
        }
    }
}

//! The ways in which reading the spool, or sending a journal, can fail.

use std::io;
use std::path::PathBuf;

use crate::client::ClientError;

/// In each variant, `daemon` is the daemon's name as messages show it.
#[derive(Debug, thiserror::Error)]
pub enum SpoolError {
    #[error("cannot read {}", folder.display())]
    UnreadableFolder { folder: PathBuf, source: io::Error },
    /// A journal's file could not be read, renamed or removed.
    #[error(transparent)]
    File(#[from] io::Error),
    #[error("it does not begin as a journal does")]
    NotAJournal(#[source] serde_json::Error),
    /// The file is empty, or ends in the middle of its first line.
    #[error("it has no whole line")]
    NoWholeLine,
    #[error("it was written with a token of another team; flush it with that team's, or add it with `playlog import`")]
    OtherTeam,
    #[error("its first line is damaged, so it was set aside as {}", path.display())]
    DamagedStart { path: PathBuf },

    #[error(transparent)]
    Client(#[from] ClientError),
    /// The reply to a batch was a success, but not JSON.
    #[error(transparent)]
    ReplyNotJson(serde_json::Error),
    #[error("{daemon} did not answer as playlog does")]
    NoAcknowledgement { daemon: String },
    #[error("{daemon} acknowledged less than it was sent")]
    PartlyAcknowledged { daemon: String },
    #[error("the daemon is stopping")]
    Cancelled,
}

impl SpoolError {
    pub fn is_daemon_unreachable(&self) -> bool {
        matches!(self, Self::Client(error) if error.is_unreachable())
    }
}

//! Disk space that is set aside in a file beside the database, because SQLite needs room even to delete.
//!
//! An ordinary write is refused unless the reserve is whole. A deletion that finds the disk full borrows it, and holds a
//! lock on the file meanwhile, so that no other process takes the space back.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

/// This is twice what the WAL holds between checkpoints.
const USUAL_MAX_BYTES: u64 = 32 * 1024 * 1024;
/// The reserve grows by this much at a time.
const STEP_BYTES: u64 = 256 * 1024;
/// With less free space than this, the next write may fail however small it is.
const MIN_FREE_BYTES: u64 = 2 * STEP_BYTES;
const CHUNK_BYTES: usize = 64 * 1024;

pub struct Reserve {
    database: PathBuf,
    path: PathBuf,
}

/// The reserve's space is free until this is dropped.
pub struct Loan {
    file: File,
    bytes: u64,
}

impl Reserve {
    pub fn of(database: &Path) -> Self {
        // SQLite keeps its own files beside the target of a link too.
        let database = database.canonicalize().unwrap_or_else(|_| database.to_owned());
        let mut path = database.clone().into_os_string();
        path.push("-reserve");
        Self {
            database,
            path: path.into(),
        }
    }

    /// Gives the reserve the size that a database with this much data needs. What fits is kept even if this fails.
    pub fn fit_to(&self, data_bytes: u64) -> io::Result<()> {
        let wanted = self.wanted_bytes(data_bytes)?;
        if fs::metadata(&self.path).is_ok_and(|reserve| reserve.len() == wanted) {
            return Ok(());
        }
        let file = match self.open_or_create() {
            // A user who may write to the database is not kept from it by the permissions of this file.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Ok(()),
            outcome => outcome?,
        };
        if let Err(TryLockError::WouldBlock) = file.try_lock_shared() {
            return Err(io::Error::other("a deletion is using the reserve"));
        }
        resize(&file, wanted)
    }

    /// Fails unless there is room beyond the reserve. It really writes, since a quota does not show as used space.
    pub fn check_room(&self) -> io::Result<()> {
        let folder = self.path.parent().unwrap_or(&self.path);
        match tempfile::tempfile_in(folder) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(()),
            file => resize(&file?, MIN_FREE_BYTES),
        }
    }

    /// Frees the reserve's space, after waiting for any other borrower. Gives `None` if there is no reserve to be had.
    pub fn lend(&self) -> Option<Loan> {
        let file = OpenOptions::new().append(true).open(&self.path).ok()?;
        file.lock().ok()?;
        let bytes = file.metadata().ok()?.len();
        file.set_len(0).ok()?;
        Some(Loan { file, bytes })
    }

    /// A deletion first moves the WAL into the database file, which grows by the data that it lacks. The WAL then
    /// takes the pages that the deletion changes, of which a small database has few.
    fn wanted_bytes(&self, data_bytes: u64) -> io::Result<u64> {
        let only_in_wal = data_bytes.saturating_sub(fs::metadata(&self.database)?.len());
        let for_changes = USUAL_MAX_BYTES.min(2 * data_bytes);
        Ok(for_changes.max(only_in_wal).next_multiple_of(STEP_BYTES))
    }

    fn open_or_create(&self) -> io::Result<File> {
        let database = fs::metadata(&self.database)?;
        let mut options = OpenOptions::new();
        options.append(true).create(true).mode(database.mode());
        let file = options.open(&self.path)?;
        // A file that root made must be usable by the daemon. For any other user this may fail, and is not needed.
        let _ = fchown(&file, Some(database.uid()), Some(database.gid()));
        Ok(file)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // What does not fit now is added before the next ordinary write.
        let _ = resize(&self.file, self.bytes);
    }
}

/// Cuts the file, or appends noise to it. A file system that compresses would store zeros in no space.
fn resize(mut file: &File, bytes: u64) -> io::Result<()> {
    let mut noise = blake3::Hasher::new()
        .update(uuid::Uuid::new_v4().as_bytes())
        .finalize_xof();
    let mut chunk = vec![0; CHUNK_BYTES];
    while file.metadata()?.len() < bytes {
        noise.fill(&mut chunk);
        file.write_all(&chunk)?;
    }
    if file.metadata()?.len() > bytes {
        file.set_len(bytes)?;
    }
    Ok(())
}

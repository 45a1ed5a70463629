//! Lists, renames and removes the journals in the spool. A file's extension tells whether it is waiting or was refused.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::error::SpoolError;

const WAITING_EXTENSION: &str = "jsonl";
const REFUSED_EXTENSION: &str = "refused";

/// The journals that are still to be sent, oldest first. They include those of runs in progress.
pub fn waiting_journals(folder: &Path) -> Result<Vec<PathBuf>, SpoolError> {
    files_with_extension(folder, WAITING_EXTENSION)
}

/// The journals that were set aside because their daemon refused them for good, oldest first.
pub fn refused_journals(folder: &Path) -> Result<Vec<PathBuf>, SpoolError> {
    files_with_extension(folder, REFUSED_EXTENSION)
}

fn files_with_extension(folder: &Path, extension: &str) -> Result<Vec<PathBuf>, SpoolError> {
    let entries = match fs::read_dir(folder) {
        Ok(entries) => entries,
        // The callback makes the folder when it first needs it.
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        Err(source) => {
            let folder = folder.to_owned();
            return Err(SpoolError::UnreadableFolder { folder, source });
        }
    };

    let mut paths: Vec<PathBuf> = entries
        .filter_map(Result::ok)
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|found| found == extension))
        .collect();
    paths.sort_by_cached_key(|path| modified_at(path));
    Ok(paths)
}

/// Renames a journal so that it is kept but not sent again, and returns its new path.
pub fn set_aside(path: &Path) -> io::Result<PathBuf> {
    let new_path = path.with_extension(REFUSED_EXTENSION);
    fs::rename(path, &new_path)?;
    Ok(new_path)
}

/// Removes a journal's file, which is gone already if its owner or another sender was quicker.
pub fn remove_if_present(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if path.exists() => Err(error),
        _ => Ok(()),
    }
}

/// Whether the file was last written more than `age` ago.
pub fn is_older_than(path: &Path, age: Duration) -> bool {
    let elapsed = modified_at(path).and_then(|time| time.elapsed().ok());
    elapsed.is_some_and(|elapsed| elapsed > age)
}

fn modified_at(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

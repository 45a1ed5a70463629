//! Finds the inputs that the paths of `playlog import` stand for, and opens each as one file to upload.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use walkdir::WalkDir;

use super::rotated::{PrecedingLines, preceding_lines};
use crate::import::ara::{is_sqlite, snapshot};
use crate::import::{is_artifact_folder, write_artifact_lines};
use crate::model::rotation::LogPath;
use crate::model::time::Time;

/// An SQLite database is recognised by this many bytes at its start.
const SQLITE_HEADER_BYTES: u64 = 16;

/// A file, a pipe, or a folder of ansible-runner's artifacts.
pub struct Input {
    /// The path is `-` for standard input.
    path: PathBuf,
    /// Whether it need not hold Ansible's output: it was found in a folder, or is one of several files of a rotated log.
    pub may_lack_output: bool,
    /// The size in bytes, for the progress bar. It is 0 if it is not known.
    pub size: u64,
    /// An error from listing this path. It is reported when the input is opened, so that messages stay in order.
    listing_error: Option<io::Error>,
}

pub struct OpenedInput {
    pub content: File,
    /// The machine and the absolute path, as in `ci-01:/var/log/ansible.log`. A pipe has none.
    pub origin: Option<String>,
    pub modified_at: Option<Time>,
    pub file_id: Option<String>,
    pub preceding: Option<PrecedingLines>,
}

/// Lists the inputs in the order of `paths`, with each folder replaced by what it holds.
pub fn list(paths: &[PathBuf]) -> Vec<Input> {
    let mut inputs = Vec::new();
    for path in paths {
        if path.is_dir() {
            inputs.extend(list_folder(path));
        } else {
            inputs.push(Input::named(path));
        }
    }
    order_rotated_files(inputs)
}

/// Puts the files of each rotated log together, from the oldest. A file that has been renamed must be seen before the
/// one that took its name, or that one's text may be taken for the old run.
fn order_rotated_files(inputs: Vec<Input>) -> Vec<Input> {
    let mut logs: Vec<Vec<Input>> = Vec::new();
    let mut index_by_log = HashMap::new();
    for input in inputs {
        let log = LogPath::parse(&input.name()).log.to_owned();
        let index = *index_by_log.entry(log).or_insert(logs.len());
        if index == logs.len() {
            logs.push(Vec::new());
        }
        logs[index].push(input);
    }

    for files in &mut logs {
        let has_rotated_file = files.iter().any(|file| LogPath::parse(&file.name()).is_rotated());
        if files.len() > 1 && has_rotated_file {
            files.sort_by(|one, other| {
                let one = one.name();
                let other = other.name();
                LogPath::parse(&one).generation.cmp(&LogPath::parse(&other).generation)
            });
            for file in files {
                file.may_lack_output = true;
            }
        }
    }
    logs.into_iter().flatten().collect()
}

/// Lists the files under a folder by name, following links. A folder of ansible-runner's artifacts is one input.
fn list_folder(folder: &Path) -> Vec<Input> {
    let mut inputs = Vec::new();
    let mut walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();

    while let Some(next) = walk.next() {
        let entry = match next {
            Ok(entry) => entry,
            // A link back to a parent folder leads only to files that are listed anyway.
            Err(error) if error.loop_ancestor().is_some() => continue,
            Err(error) => {
                inputs.push(Input::unlistable(error, folder));
                continue;
            }
        };

        if entry.file_type().is_file() {
            inputs.push(Input::in_folder(entry.path()));
        } else if entry.file_type().is_dir() && entry.file_name() == ".git" {
            walk.skip_current_dir();
        } else if is_artifact_folder(entry.path()) {
            inputs.push(Input::in_folder(entry.path()));
            walk.skip_current_dir();
        }
    }
    inputs
}

impl Input {
    fn named(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            may_lack_output: false,
            size: fs::metadata(path).map_or(0, |metadata| metadata.len()),
            listing_error: None,
        }
    }

    fn in_folder(path: &Path) -> Self {
        Self {
            may_lack_output: true,
            ..Self::named(path)
        }
    }

    /// Stands for a path under `folder` that could not be listed.
    fn unlistable(error: walkdir::Error, folder: &Path) -> Self {
        Self {
            path: error.path().unwrap_or(folder).to_owned(),
            may_lack_output: true,
            size: 0,
            listing_error: error.into_io_error(),
        }
    }

    /// Returns the input's name for messages.
    pub fn name(&self) -> String {
        if self.is_standard_input() {
            return "standard input".to_owned();
        }
        self.path.display().to_string()
    }

    fn is_standard_input(&self) -> bool {
        self.path == Path::new("-")
    }

    pub fn open(&mut self) -> io::Result<OpenedInput> {
        if let Some(error) = self.listing_error.take() {
            return Err(error);
        }
        if self.is_standard_input() {
            return open_pipe(io::stdin().lock());
        }

        let metadata = fs::metadata(&self.path)?;
        let mut preceding = None;
        let content = if metadata.is_dir() {
            open_artifact_folder(&self.path)?
        } else if metadata.is_file() {
            preceding = preceding_lines(&self.path)?;
            open_file(&self.path)?
        } else {
            return open_pipe(File::open(&self.path)?);
        };
        Ok(OpenedInput {
            content,
            origin: Some(origin_of(&self.path)?),
            modified_at: modification_time(&metadata),
            file_id: file_id(&metadata),
            preceding,
        })
    }
}

/// Copies a pipe to a temporary file, because a running playbook may pause for longer than the daemon would wait.
fn open_pipe(mut pipe: impl Read) -> io::Result<OpenedInput> {
    let mut content = tempfile::tempfile()?;
    io::copy(&mut pipe, &mut content)?;
    content.rewind()?;
    Ok(OpenedInput {
        content,
        origin: None,
        modified_at: None,
        file_id: None,
        preceding: None,
    })
}

/// Joins the events in a folder of ansible-runner's artifacts into one temporary file.
fn open_artifact_folder(folder: &Path) -> io::Result<File> {
    let mut content = tempfile::tempfile()?;
    write_artifact_lines(folder, BufWriter::new(&mut content))?;
    content.rewind()?;
    Ok(content)
}

/// Opens a file. For an SQLite database it opens a snapshot, because ARA may be writing to the original.
fn open_file(path: &Path) -> io::Result<File> {
    let mut file = File::open(path)?;
    let mut header = Vec::new();
    file.by_ref().take(SQLITE_HEADER_BYTES).read_to_end(&mut header)?;
    file.rewind()?;

    if is_sqlite(&header) {
        return snapshot(path)?.reopen();
    }
    Ok(file)
}

fn origin_of(path: &Path) -> io::Result<String> {
    let machine = gethostname::gethostname();
    let absolute_path = fs::canonicalize(path)?;
    Ok(format!("{}:{}", machine.to_string_lossy(), absolute_path.display()))
}

/// A deleted file's inode is soon used again, so a time goes with it: the file's birth, where the file system has that.
fn file_id(metadata: &fs::Metadata) -> Option<String> {
    let machine = gethostname::gethostname();
    let time = metadata.created().or_else(|_| metadata.modified()).ok()?;
    let time = Timestamp::try_from(time).ok()?;
    Some(format!(
        "{}:{}:{}:{time}",
        machine.to_string_lossy(),
        metadata.dev(),
        metadata.ino()
    ))
}

fn modification_time(metadata: &fs::Metadata) -> Option<Time> {
    let system_time = metadata.modified().ok()?;
    let timestamp = Timestamp::try_from(system_time).ok()?;
    Some(Time::from(timestamp))
}

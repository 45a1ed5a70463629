//! What `playlog import` was pointed at: files, folders and standard input, each opened as one upload.

use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::import::{artifact_lines, is_artifact_folder, is_sqlite, snapshot};
use crate::model::time::Time;

pub struct Input {
    /// `-` for standard input.
    pub path: PathBuf,
    /// Found in a folder rather than named, so it need not hold Ansible's output.
    pub is_found: bool,
    pub size: u64,
    pub failure: Option<io::Error>,
}

pub struct Opened {
    pub content: File,
    pub origin: Option<String>,
    pub modified_at: Option<Time>,
}

pub fn list(paths: &[PathBuf]) -> Vec<Input> {
    let mut inputs = Vec::new();
    for path in paths {
        if !path.is_dir() {
            let size = fs::metadata(path).map_or(0, |metadata| metadata.len());
            inputs.push(Input {
                path: path.clone(),
                is_found: false,
                size,
                failure: None,
            });
            continue;
        }
        let mut walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        while let Some(entry) = walk.next() {
            match entry {
                Ok(entry) if entry.file_type().is_dir() && entry.file_name() == ".git" => walk.skip_current_dir(),
                Ok(entry) if entry.file_type().is_file() || is_artifact_folder(entry.path()) => {
                    if entry.file_type().is_dir() {
                        walk.skip_current_dir();
                    }
                    let size = entry.metadata().map_or(0, |metadata| metadata.len());
                    inputs.push(Input {
                        path: entry.into_path(),
                        is_found: true,
                        size,
                        failure: None,
                    });
                }
                Ok(_) => {}
                // What a link leads back to is being read anyway.
                Err(error) if error.loop_ancestor().is_some() => {}
                Err(error) => {
                    let path = error.path().unwrap_or(path).to_owned();
                    inputs.push(Input {
                        path,
                        is_found: true,
                        size: 0,
                        failure: error.into_io_error(),
                    });
                }
            }
        }
    }
    inputs
}

impl Input {
    pub fn name(&self) -> String {
        if self.is_standard_input() {
            "standard input".into()
        } else {
            self.path.display().to_string()
        }
    }

    fn is_standard_input(&self) -> bool {
        self.path == Path::new("-")
    }

    pub fn open(&mut self) -> io::Result<Opened> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        if self.is_standard_input() {
            return piped(io::stdin().lock());
        }
        let metadata = fs::metadata(&self.path)?;
        let content = if metadata.is_dir() {
            spooled(|file| artifact_lines(&self.path, io::BufWriter::new(file)))?
        } else if metadata.is_file() {
            open_file(&self.path)?
        } else {
            return piped(File::open(&self.path)?);
        };
        let origin = format!(
            "{}:{}",
            gethostname::gethostname().to_string_lossy(),
            fs::canonicalize(&self.path)?.display()
        );
        let modified_at = metadata
            .modified()
            .ok()
            .and_then(|time| jiff::Timestamp::try_from(time).ok())
            .map(Time::from);
        Ok(Opened {
            content,
            origin: Some(origin),
            modified_at,
        })
    }
}

/// Read to its end first: a pipe from a running playbook may pause for longer than the daemon would wait.
fn piped(mut pipe: impl Read) -> io::Result<Opened> {
    Ok(Opened {
        content: spooled(|file| io::copy(&mut pipe, file).map(drop))?,
        origin: None,
        modified_at: None,
    })
}

fn spooled(fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    fill(&mut file)?;
    file.rewind()?;
    Ok(file)
}

fn open_file(path: &Path) -> io::Result<File> {
    let (mut file, mut head) = (File::open(path)?, Vec::new());
    file.by_ref().take(16).read_to_end(&mut head)?;
    file.rewind()?;
    if is_sqlite(&head) {
        snapshot(path)?.reopen()
    } else {
        Ok(file)
    }
}

//! Looks a failed task up in a later run's recorded source. A task that did not run may still be there.

use crate::db::{Driver, Result, row, values};
use crate::model::limits::beginning_if_cut;
use crate::store::compression::decompress;
use crate::store::rows::failure::FailedTask;
use crate::store::rows::run::StoredRun;
use crate::store::rows::shared::FileDigest;

#[derive(Clone, Copy, PartialEq)]
pub enum InSource {
    /// Its file is just as it was.
    Unchanged,
    /// Its file has changed, and still has a task of that name.
    Named,
    /// Its file has changed, and has no task of that name.
    Missing,
    /// The run has no record of its file.
    Unknown,
}

row! {
    struct RecordedFile {
        path: String,
        digest: FileDigest,
    }
}

/// The files that a run recorded.
pub struct Sources {
    /// Their paths are relative, as a [`FailedTask`]'s is.
    files: Vec<RecordedFile>,
}

impl Sources {
    pub fn load(db: &mut dyn Driver, run: &StoredRun) -> Result<Self> {
        let sql = "SELECT path, digest FROM run_files WHERE run_key = ?1";
        let mut files: Vec<RecordedFile> = db.fetch_all(sql, &values![run.key])?;
        for file in &mut files {
            file.path = run.row.metadata.short_path(&file.path).to_owned();
        }
        Ok(Self { files })
    }

    /// A number that is the same only for the same content of the file.
    pub fn version_of(&self, path: Option<&str>) -> Option<u64> {
        self.file(path).map(version)
    }

    pub fn look_up(&self, db: &mut dyn Driver, task: &FailedTask) -> Result<InSource> {
        let Some(file) = self.file(task.path.as_deref()) else {
            return Ok(InSource::Unknown);
        };
        if task.file_version == Some(version(file)) {
            return Ok(InSource::Unchanged);
        }

        let data: Vec<u8> = db.fetch_value("SELECT data FROM files WHERE digest = ?1", &values![file.digest])?;
        let content = decompress(&data)?;
        let name = task.name.as_deref().unwrap_or_default();
        if String::from_utf8_lossy(&content)
            .lines()
            .any(|line| names_task(line, name))
        {
            Ok(InSource::Named)
        } else {
            Ok(InSource::Missing)
        }
    }

    fn file(&self, path: Option<&str>) -> Option<&RecordedFile> {
        self.files.iter().find(|file| Some(file.path.as_str()) == path)
    }
}

fn version(file: &RecordedFile) -> u64 {
    u64::from_le_bytes(*file.digest.first_chunk().expect("a digest has 32 bytes"))
}

/// Whether the line is like `- name: "Start nginx"`. The task's name may have its role in front.
fn names_task(line: &str, task_name: &str) -> bool {
    let Some(value) = line.trim_start_matches([' ', '-']).strip_prefix("name:") else {
        return false;
    };
    let without_comment = value.split(" #").next().unwrap_or_default();
    let written = without_comment.trim().trim_matches(['"', '\'']);
    if let Some(beginning) = beginning_if_cut(task_name) {
        let without_role = beginning.split_once(" : ").map_or(beginning, |(_, own)| own);
        return written.starts_with(beginning) || written.starts_with(without_role);
    }
    task_name == written || task_name.ends_with(&format!(" : {written}"))
}

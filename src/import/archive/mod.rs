//! Reads a zip archive as if it were a folder: each file is an input, and so is each artifact folder of ansible-runner.
//!
//! A file that cannot be read does not stop the others. It is reported after them.

mod job_logs;
mod zip_file;

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Read, Seek};

use self::job_logs::{JobRuns, job_log_of};
use self::zip_file::{Member, ZipFile};
use super::content;
use super::error::{Error, InvalidInput};
use super::found_run::{FoundRun, Sink};
use super::input::InputMetadata;
use super::structured::artifact::{split_event_path, write_lines};
use crate::event_io::capped::Capped;
use crate::model::limits::{MAX_EVENT_BYTES, MAX_IMPORT_BYTES, MAX_NAME_BYTES, shorten, shorten_distinctly};
use crate::phrasing::plural;

/// This many unreadable files are named, and as many files with output of an unknown form. The rest are counted.
const MAX_LISTED_FILES: usize = 10;

/// One input in an archive.
struct Part {
    /// For an artifact folder, this has the folder's path and the time of one of its events.
    member: Member,
    /// The names of an artifact folder's event files. A file has none.
    event_files: Vec<String>,
}

/// Gives each run in the archive to `sink`. Returns the forms of Ansible output that were seen but cannot be read.
pub fn read_zip<E>(input: impl Read, metadata: &InputMetadata, sink: Sink<E>) -> Result<Vec<String>, Error<E>> {
    let mut reader = PartReader {
        zip: ZipFile::open(input)?,
        bytes_read: 0,
    };
    let mut refusals = Complaints::default();
    let mut failures = Complaints::default();
    let mut job_runs = JobRuns::default();

    for part in list_parts(reader.zip.members(&metadata.zone)) {
        let path = &part.member.path;
        let job_log = job_log_of(path);
        let mut send_once = |run: FoundRun| match &job_log {
            Some(log) if job_runs.is_repeat(log, &run) => Ok(()),
            _ => sink(run),
        };
        match reader.read(&part, &metadata_of(&part.member, metadata), &mut send_once) {
            Ok(forms) if forms.is_empty() => {}
            Ok(forms) => refusals.add(path, &forms.join("; ")),
            Err(Error::Sink(error)) => return Err(Error::Sink(error)),
            Err(error) if reader.bytes_read > MAX_IMPORT_BYTES => return Err(error),
            Err(Error::Read(error)) => failures.add(path, &error.to_string()),
            Err(Error::Unopened(archive)) => failures.add(path, &archive.to_string()),
            Err(Error::Invalid(error)) => failures.add(path, &error.to_string()),
        }
    }

    let mut failures = failures.into_list();
    if reader.zip.has_hidden_members() {
        failures.push("several files have the same name, and only one of them was read".to_owned());
    }
    if failures.is_empty() {
        return Ok(refusals.into_list());
    }
    failures.extend(refusals.into_list());
    Err(Error::Invalid(InvalidInput::ZipMembers(failures.join("; "))))
}

/// Lists the inputs by their paths, except that the logs of a job's steps follow the job's own.
fn list_parts(members: Vec<Member>) -> Vec<Part> {
    let mut artifacts: BTreeMap<String, Part> = BTreeMap::new();
    for member in &members {
        let Some((folder, event_file)) = split_event_path(&member.path) else {
            continue;
        };
        let artifact = artifacts.entry(folder.to_owned()).or_insert_with(|| Part {
            member: Member {
                path: folder.to_owned(),
                ..*member
            },
            event_files: Vec::new(),
        });
        artifact.event_files.push(event_file.to_owned());
    }

    let mut parts = Vec::new();
    for member in members {
        if !folders_of(&member.path).any(|folder| artifacts.contains_key(folder)) {
            let event_files = Vec::new();
            parts.push(Part { member, event_files });
        }
    }
    parts.extend(artifacts.into_values());
    parts.sort_by_cached_key(|part| (job_log_of(&part.member.path), part.member.path.clone()));
    parts
}

/// The folders that hold a file. For `a/b/c` they are the empty path, `a/` and `a/b/`.
fn folders_of(path: &str) -> impl Iterator<Item = &str> {
    let inner = path.match_indices('/').map(|(index, _)| &path[..=index]);
    std::iter::once("").chain(inner)
}

fn metadata_of(member: &Member, archive: &InputMetadata) -> InputMetadata {
    let path = shorten_distinctly(&member.path, MAX_NAME_BYTES);
    InputMetadata {
        origin: archive.origin.as_ref().map(|origin| format!("{origin}/{path}")),
        modified_at: member.modified_at.or(archive.modified_at),
        ..archive.clone()
    }
}

struct PartReader {
    zip: ZipFile,
    /// The limit on an import's size is for all of the archive's files together.
    bytes_read: u64,
}

impl PartReader {
    fn read<E>(&mut self, part: &Part, metadata: &InputMetadata, sink: Sink<E>) -> Result<Vec<String>, Error<E>> {
        if part.event_files.is_empty() {
            self.read_file(&part.member, metadata, sink)
        } else {
            self.read_artifact_folder(part, metadata, sink)
        }
    }

    fn read_file<E>(
        &mut self,
        file: &Member,
        metadata: &InputMetadata,
        sink: Sink<E>,
    ) -> Result<Vec<String>, Error<E>> {
        self.verify(file)?;
        let bytes = content::decompress(self.zip.open_member(file.index)?)?;
        let mut capped = Capped::new(bytes, MAX_IMPORT_BYTES).after(self.bytes_read);
        let outcome = content::read(&mut capped, metadata, sink);
        self.bytes_read = capped.bytes_read();
        outcome
    }

    /// Reads a file to its end. Its checksum is compared only there, which would be after its runs had been stored.
    fn verify(&mut self, file: &Member) -> io::Result<()> {
        let mut capped = Capped::new(self.zip.open_member(file.index)?, MAX_IMPORT_BYTES).after(self.bytes_read);
        if let Err(error) = io::copy(&mut capped, &mut io::sink()) {
            self.bytes_read = capped.bytes_read();
            return Err(error);
        }
        Ok(())
    }

    fn read_artifact_folder<E>(
        &mut self,
        folder: &Part,
        metadata: &InputMetadata,
        sink: Sink<E>,
    ) -> Result<Vec<String>, Error<E>> {
        let mut lines = tempfile::tempfile()?;
        let read_file = |name: &str| self.read_small_file(&format!("{}{name}", folder.member.path));
        write_lines(&folder.event_files, read_file, BufWriter::new(&mut lines))?;
        lines.rewind()?;
        content::read(lines, metadata, sink)
    }

    fn read_small_file(&mut self, path: &str) -> io::Result<Vec<u8>> {
        let index = self.zip.index_of(path).ok_or(io::ErrorKind::NotFound)?;
        let file = Capped::new(self.zip.open_member(index)?, MAX_EVENT_BYTES as u64);
        let mut capped = Capped::new(file, MAX_IMPORT_BYTES).after(self.bytes_read);
        let mut bytes = Vec::new();
        let outcome = capped.read_to_end(&mut bytes);
        self.bytes_read = capped.bytes_read();
        outcome.map(|_| bytes)
    }
}

/// What is wrong with some of the files.
#[derive(Default)]
struct Complaints {
    listed: Vec<String>,
    unlisted: u64,
}

impl Complaints {
    fn add(&mut self, path: &str, complaint: &str) {
        if self.listed.len() < MAX_LISTED_FILES {
            let path = shorten(path, MAX_NAME_BYTES);
            self.listed.push(format!("{path:?}: {complaint}"));
        } else {
            self.unlisted += 1;
        }
    }

    fn into_list(mut self) -> Vec<String> {
        if self.unlisted > 0 {
            self.listed.push(format!("and {}", plural(self.unlisted, "more file")));
        }
        self.listed
    }
}

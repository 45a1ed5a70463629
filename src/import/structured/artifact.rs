//! Turns an artifact folder of ansible-runner into a log with one job event on each line.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};

const EVENTS_FOLDER: &str = "job_events";

pub fn is_artifact_folder(path: &Path) -> bool {
    path.join(EVENTS_FOLDER).is_dir()
}

/// Splits `job1/job_events/12-UUID.json` into `job1/` and the file's name. Returns `None` for any other file.
pub fn split_event_path(path: &str) -> Option<(&str, &str)> {
    let (parent, file_name) = path.rsplit_once('/')?;
    event_counter(file_name)?;
    let folder = parent.strip_suffix(EVENTS_FOLDER)?;
    (folder.is_empty() || folder.ends_with('/')).then_some((folder, file_name))
}

/// Writes the folder's command, its events in order, and its status. The environment saved there is left out.
pub fn write_artifact_lines(folder: &Path, out: impl Write) -> io::Result<()> {
    let mut event_files = Vec::new();
    for entry in fs::read_dir(folder.join(EVENTS_FOLDER))? {
        event_files.push(entry?.file_name().to_string_lossy().into_owned());
    }
    write_lines(&event_files, |path| fs::read(folder.join(path)), out)
}

/// As [`write_artifact_lines`], for a folder that may be anywhere. `read_file` takes a path inside it.
pub fn write_lines(
    event_files: &[String],
    mut read_file: impl FnMut(&str) -> io::Result<Vec<u8>>,
    mut out: impl Write,
) -> io::Result<()> {
    let words = command_words(&read_file("command").unwrap_or_default());
    if let Ok(command) = shlex::try_join(words.iter().map(String::as_str)) {
        writeln!(out, "$ {}", command.replace('\n', " "))?;
    }

    for name in in_order(event_files) {
        let mut event = read_file(&format!("{EVENTS_FOLDER}/{name}"))?;
        event.retain(|byte| !matches!(byte, b'\n' | b'\r'));
        out.write_all(&event)?;
        writeln!(out)?;
    }

    if let Ok(status) = read_file("status") {
        // The key `runner_ident` is what marks a line of a log as ansible-runner's.
        let status_event = json!({"status": String::from_utf8_lossy(&status).trim(), "runner_ident": null});
        writeln!(out, "{status_event}")?;
    }
    out.flush()
}

/// The words of the command that the job ran, or none if the file `command` is missing or damaged.
fn command_words(saved: &[u8]) -> Vec<String> {
    let saved: Value = serde_json::from_slice(saved).unwrap_or_default();
    let Some(words) = saved["command"].as_array() else {
        return Vec::new();
    };
    words.iter().filter_map(Value::as_str).map(str::to_owned).collect()
}

/// The files of the job's complete events, in the order of their counters.
fn in_order(event_files: &[String]) -> Vec<&String> {
    let mut by_counter = BTreeMap::new();
    for name in event_files {
        if let Some(counter) = event_counter(name) {
            by_counter.insert(counter, name);
        }
    }
    by_counter.into_values().collect()
}

/// The counter in a file name of the form `12-UUID.json`. A running job keeps half-written events under other names.
fn event_counter(file_name: &str) -> Option<u64> {
    if !file_name.ends_with(".json") || file_name.contains("partial") {
        return None;
    }
    let (counter, _uuid) = file_name.split_once('-')?;
    counter.parse().ok()
}

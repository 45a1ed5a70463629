//! Turns an artifact folder of ansible-runner into a log with one job event on each line.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

pub fn is_artifact_folder(path: &Path) -> bool {
    path.join("job_events").is_dir()
}

/// Writes the folder's command, its events in order, and its status. The environment saved there is left out.
pub fn write_artifact_lines(folder: &Path, mut out: impl Write) -> io::Result<()> {
    if let Ok(command) = shlex::try_join(command_words(folder).iter().map(String::as_str)) {
        writeln!(out, "$ {}", command.replace('\n', " "))?;
    }

    for path in event_files(folder)? {
        let mut event = fs::read(path)?;
        event.retain(|byte| !matches!(byte, b'\n' | b'\r'));
        out.write_all(&event)?;
        writeln!(out)?;
    }

    if let Ok(status) = fs::read_to_string(folder.join("status")) {
        // The key `runner_ident` is what marks a line of a log as ansible-runner's.
        let status_event = json!({"status": status.trim(), "runner_ident": null});
        writeln!(out, "{status_event}")?;
    }
    out.flush()
}

/// The words of the command that the job ran, or none if the file `command` is missing or damaged.
fn command_words(folder: &Path) -> Vec<String> {
    let saved = fs::read(folder.join("command")).unwrap_or_default();
    let saved: Value = serde_json::from_slice(&saved).unwrap_or_default();
    let Some(words) = saved["command"].as_array() else {
        return Vec::new();
    };
    words.iter().filter_map(Value::as_str).map(str::to_owned).collect()
}

/// The files of the job's complete events, in the order of their counters.
fn event_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let events_folder = folder.join("job_events");
    let mut by_counter = BTreeMap::new();
    for entry in fs::read_dir(&events_folder)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if let Some(counter) = event_counter(&name) {
            by_counter.insert(counter, events_folder.join(name));
        }
    }
    Ok(by_counter.into_values().collect())
}

/// The counter in a file name of the form `12-UUID.json`. A running job keeps half-written events under other names.
fn event_counter(file_name: &str) -> Option<u64> {
    if !file_name.ends_with(".json") || file_name.contains("partial") {
        return None;
    }
    let (counter, _uuid) = file_name.split_once('-')?;
    counter.parse().ok()
}

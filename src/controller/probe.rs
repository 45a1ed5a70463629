//! Tries a daemon as the callback does, under Ansible's Python, whose TLS and authorities are not this program's.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use serde_json::json;

use super::ansible::{self, AnsibleError};
use super::callback;
use crate::client::Credentials;

const SCRIPT: &str = include_str!("probe.py");

#[derive(Debug, thiserror::Error)]
pub enum ProbeError {
    #[error("the callback's own connection was not tried")]
    NoPython(#[from] AnsibleError),
    #[error("the callback's own connection was not tried with {}: {reason}", python.display())]
    NotRun { python: PathBuf, reason: String },
    #[error("the callback cannot send to it under {}: {reason}", python.display())]
    NotSent { python: PathBuf, reason: String },
}

/// Posts an empty batch, which stores nothing.
pub fn send_as_callback(url: &str, credentials: &Credentials) -> Result<(), ProbeError> {
    let mut command = ansible::python_command()?;
    let python = PathBuf::from(command.get_program());
    let output = match run_script(&mut command, url, credentials) {
        Ok(output) => output,
        Err(error) => {
            let reason = error.to_string();
            return Err(ProbeError::NotRun { python, reason });
        }
    };

    if !output.status.success() {
        let traceback = String::from_utf8_lossy(&output.stderr);
        let reason = traceback.lines().last().unwrap_or("it failed").to_owned();
        return Err(ProbeError::NotRun { python, reason });
    }
    let reason = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    if !reason.is_empty() {
        return Err(ProbeError::NotSent { python, reason });
    }
    Ok(())
}

fn run_script(python: &mut Command, url: &str, credentials: &Credentials) -> io::Result<Output> {
    let folder = tempfile::tempdir()?;
    let script_path = folder.path().join("probe.py");
    fs::write(&script_path, SCRIPT)?;
    fs::write(folder.path().join("playlog.py"), callback::SOURCE)?;

    let as_text = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
    let options = json!({
        "url": url,
        "token": credentials.token,
        "ca_file": as_text(&credentials.ca_file),
        "client_cert": as_text(&credentials.client_cert),
        "client_key": as_text(&credentials.client_key),
    });

    let mut child = python
        .arg(script_path)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    // The options are not arguments, because other users could read the token there.
    if let Some(mut stdin) = child.stdin.take() {
        stdin.write_all(options.to_string().as_bytes())?;
    }
    child.wait_with_output()
}

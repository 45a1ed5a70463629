//! Asks the Ansible on the PATH, since only it knows its version and all the places that it looks in.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

pub fn ask(program: &str, arguments: &[&str]) -> Result<String> {
    let output = Command::new(program)
        .args(arguments)
        .env("ANSIBLE_NOCOLOR", "1")
        .env("PAGER", "cat")
        .stdin(Stdio::null())
        .output();
    let output = output
        .with_context(|| format!("cannot run {program}; run doctor where you run Ansible, with the same PATH"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() && !complaint.contains("not found") {
        let cause = complaint.lines().find(|line| line.to_lowercase().starts_with("error"));
        bail!("{program} failed: {}", cause.unwrap_or(complaint.trim()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// 19 for ansible-core 2.19.
pub fn minor_version() -> Option<u32> {
    let text = ask("ansible", &["--version"]).ok()?;
    text.lines()
        .next()?
        .split_once(" 2.")?
        .1
        .split('.')
        .next()?
        .parse()
        .ok()
}

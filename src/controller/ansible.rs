//! Runs the Ansible programs on the PATH. Only they know Ansible's version, settings and plugin folders for certain.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{fs, io};

use serde_json::Value;

/// The key in `ansible.cfg` that lists the enabled callbacks, from Ansible 2.11 on.
pub const CALLBACKS_ENABLED: &str = "callbacks_enabled";
/// The name of that key in Ansible 2.9 and 2.10.
pub const CALLBACK_WHITELIST: &str = "callback_whitelist";

#[derive(Debug, thiserror::Error)]
pub enum AnsibleError {
    #[error("cannot run {program}; run doctor where you run Ansible, with the same PATH")]
    CannotStart { program: &'static str, source: io::Error },
    /// The program exited with an error. `message` is from its standard error.
    #[error("{program} failed: {message}")]
    Failed { program: &'static str, message: String },
    #[error("ansible-config does not list the enabled callbacks")]
    NoCallbackSetting,
    #[error("`ansible --version` does not show which Python runs it")]
    UnknownPython,
}

/// Ansible's setting for the enabled callbacks, as `ansible-config dump` reports it.
pub struct EnabledCallbacks {
    /// The key that this version of Ansible reads in `ansible.cfg`.
    pub key: &'static str,
    /// The file or variable that sets it, or `None` if it has its default value.
    pub origin: Option<String>,
    /// The value as Python prints a list, such as `['timer', 'playlog']`.
    python_list: String,
}

impl EnabledCallbacks {
    pub fn contains(&self, callback_name: &str) -> bool {
        self.python_list.contains(&format!("'{callback_name}'"))
    }
}

/// Reads the setting from a line such as `CALLBACKS_ENABLED(/srv/ansible.cfg) = ['timer', 'playlog']`.
pub fn enabled_callbacks() -> Result<EnabledCallbacks, AnsibleError> {
    let dump = run("ansible-config", &["dump"])?;

    for line in dump.lines() {
        let (key, rest) = match line.split_once('(') {
            Some(("CALLBACKS_ENABLED", rest)) => (CALLBACKS_ENABLED, rest),
            Some(("DEFAULT_CALLBACK_WHITELIST", rest)) => (CALLBACK_WHITELIST, rest),
            _ => continue,
        };
        let (origin, python_list) = rest.split_once(") = ").ok_or(AnsibleError::NoCallbackSetting)?;
        let is_default = origin == "default";
        return Ok(EnabledCallbacks {
            key,
            origin: if is_default { None } else { Some(origin.to_owned()) },
            python_list: python_list.to_owned(),
        });
    }
    Err(AnsibleError::NoCallbackSetting)
}

/// Returns the file that Ansible would load for the callback with this name, or `None` if it finds none.
pub fn find_callback(name: &str) -> Result<Option<PathBuf>, AnsibleError> {
    let output = run("ansible-doc", &["-t", "callback", "--json", name])?;

    // For a callback that it does not find, `ansible-doc` may print nothing at all.
    let documentation: Value = serde_json::from_str(&output).unwrap_or_default();
    let filename = documentation[name]["doc"]["filename"].as_str();
    Ok(filename.map(PathBuf::from))
}

/// Returns 19 for ansible-core 2.19, or `None` if Ansible cannot be run or its version cannot be read.
pub fn minor_version() -> Option<u32> {
    let output = run("ansible", &["--version"]).ok()?;

    // The first line is like `ansible [core 2.19.3]` or `ansible 2.9.27`.
    let first_line = output.lines().next()?;
    let (_, after_major) = first_line.split_once(" 2.")?;
    let minor = after_major.split('.').next()?;
    minor.parse().ok()
}

/// Returns a command that starts the Python under which Ansible runs.
pub fn python_command() -> Result<Command, AnsibleError> {
    let output = run("ansible", &["--version"])?;
    let value_of = |label: &str| output.lines().find_map(|line| line.trim().strip_prefix(label));

    // The line is like `python version = 3.12.1 (main, May 9 2024) [GCC 12.2.0] (/usr/bin/python3)`.
    if let Some(version) = value_of("python version = ")
        && let Some((_, rest)) = version.split_once(" (/")
        && let Some(path) = rest.strip_suffix(')')
    {
        return Ok(Command::new(format!("/{path}")));
    }

    // Older versions give no path, so it is taken from the script's first line.
    let script = value_of("executable location = ").and_then(|path| fs::read_to_string(path).ok());
    command_of_shebang(&script.unwrap_or_default()).ok_or(AnsibleError::UnknownPython)
}

fn command_of_shebang(script: &str) -> Option<Command> {
    let shebang = script.lines().next()?.strip_prefix("#!")?;
    if !shebang.contains("python") {
        return None;
    }
    let mut words = shebang.split_whitespace();
    let mut command = Command::new(words.next()?);
    command.args(words);
    Some(command)
}

/// Runs one of Ansible's programs without colour or a pager, and returns its standard output.
fn run(program: &'static str, arguments: &[&str]) -> Result<String, AnsibleError> {
    let output = Command::new(program)
        .args(arguments)
        .env("ANSIBLE_NOCOLOR", "1")
        .env("PAGER", "cat")
        .stdin(Stdio::null())
        .output()
        .map_err(|source| AnsibleError::CannotStart { program, source })?;

    // Some versions of `ansible-doc` fail when a plugin is missing. That is an answer, and not an error.
    let stderr = String::from_utf8_lossy(&output.stderr);
    if output.status.success() || stderr.contains("not found") {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }

    let error_line = stderr.lines().find(|line| line.to_lowercase().starts_with("error"));
    let message = error_line.unwrap_or(stderr.trim()).to_owned();
    Err(AnsibleError::Failed { program, message })
}

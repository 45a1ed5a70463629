//! Turns a run's recorded arguments back into the options of `ansible-playbook`.

use serde_json::Value;

use crate::model::run_metadata::RunMetadata;

pub struct CommandOption {
    pub flag: &'static str,
    pub value: Option<String>,
}

struct Argument {
    /// Its name among the recorded arguments.
    name: &'static str,
    flag: &'static str,
    /// Ansible's own defaults, which a recording has whether or not the option was given.
    defaults: &'static [&'static str],
}

const fn argument(name: &'static str, flag: &'static str, defaults: &'static [&'static str]) -> Argument {
    Argument { name, flag, defaults }
}

const ARGUMENTS: [Argument; 23] = [
    argument("diff", "--diff", &[]),
    argument("connection", "--connection", &["ssh", "smart"]),
    argument("remote_user", "--user", &[]),
    argument("private_key_file", "--private-key", &[]),
    argument("timeout", "--timeout", &["10"]),
    argument("ask_pass", "--ask-pass", &[]),
    argument("connection_password_file", "--connection-password-file", &[]),
    argument("ssh_common_args", "--ssh-common-args", &[]),
    argument("ssh_extra_args", "--ssh-extra-args", &[]),
    argument("scp_extra_args", "--scp-extra-args", &[]),
    argument("sftp_extra_args", "--sftp-extra-args", &[]),
    argument("become", "--become", &[]),
    argument("become_method", "--become-method", &["sudo"]),
    argument("become_user", "--become-user", &["root"]),
    argument("become_ask_pass", "--ask-become-pass", &[]),
    argument("become_password_file", "--become-password-file", &[]),
    argument("vault_ids", "--vault-id", &[]),
    argument("vault_password_files", "--vault-password-file", &[]),
    argument("ask_vault_pass", "--ask-vault-pass", &[]),
    argument("module_path", "--module-path", &[]),
    argument("forks", "--forks", &["5"]),
    argument("force_handlers", "--force-handlers", &[]),
    argument("flush_cache", "--flush-cache", &[]),
];

/// The options that a retry repeats. The inventory, the limit and extra vars are not among them.
pub fn repeated_options(metadata: &RunMetadata, arguments: &Value) -> Vec<CommandOption> {
    let mut options = Vec::new();
    let mut add = |flag, value| options.push(CommandOption { flag, value });

    if metadata.is_dry_run() {
        add("--check", None);
    }
    if let Some(tags) = metadata
        .tags
        .as_ref()
        .filter(|tags| !tags.is_empty() && *tags != &["all"])
    {
        add("--tags", Some(tags.join(",")));
    }
    if let Some(tags) = metadata.skip_tags.as_ref().filter(|tags| !tags.is_empty()) {
        add("--skip-tags", Some(tags.join(",")));
    }
    if let Some(task) = &metadata.start_at_task {
        add("--start-at-task", Some(task.clone()));
    }
    if metadata.step == Some(true) {
        add("--step", None);
    }

    for Argument { name, flag, defaults } in ARGUMENTS {
        if arguments[name] == true {
            add(flag, None);
        }
        for text in texts(&arguments[name]) {
            if !defaults.contains(&text.as_str()) {
                add(flag, Some(text));
            }
        }
    }
    options
}

/// The texts and numbers in a value that may be a list. Empty texts are left out.
pub fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::String(text) if !text.is_empty() => vec![text.clone()],
        Value::Number(number) => vec![number.to_string()],
        Value::Array(values) => values.iter().flat_map(texts).collect(),
        _ => Vec::new(),
    }
}

//! Turns a path in Ansible's settings into the file that Ansible means by it.
//!
//! Ansible uses Python's rules, which differ from a shell's: a variable or a user that does not exist stays as written.

use std::env;
use std::path::{Component, Path, PathBuf};

use nix::unistd::User;
use regex::Captures;

use crate::model::fixed_regex::FixedRegex;

/// Matches `$NAME` and `${NAME}`, and captures the name.
static VARIABLE: FixedRegex = FixedRegex::new(r"\$(?:([A-Za-z0-9_]+)|\{([^}]*)\})");

/// Resolves a setting of the type `path`, in which `{{CWD}}` also stands for the current folder.
pub fn resolve_setting(text: &str, base_folder: &Path) -> PathBuf {
    let current_folder = env::current_dir().unwrap_or_default();
    resolve(&text.replace("{{CWD}}", &current_folder.to_string_lossy()), base_folder)
}

/// Expands variables and then `~`. A relative path starts at `base_folder`, and that at the current folder.
pub fn resolve(text: &str, base_folder: &Path) -> PathBuf {
    let expanded = expand_home(&expand_variables(text));
    let current_folder = env::current_dir().unwrap_or_default();
    without_dots(&current_folder.join(base_folder).join(expanded))
}

fn expand_variables(text: &str) -> String {
    let value_of = |found: &Captures| {
        let (as_written, [name]) = found.extract();
        env::var(name).unwrap_or_else(|_| as_written.to_owned())
    };
    VARIABLE.replace_all(text, value_of).into_owned()
}

/// Expands `~` or `~user` at the start of a path.
fn expand_home(text: &str) -> PathBuf {
    let (first, rest) = text.split_once('/').unwrap_or((text, ""));
    let home = match first.strip_prefix('~') {
        Some("") => dirs::home_dir(),
        Some(name) => User::from_name(name).ok().flatten().map(|user| user.dir),
        None => None,
    };
    match home {
        Some(home) => home.join(rest.trim_start_matches('/')),
        None => PathBuf::from(text),
    }
}

/// Removes each `..` with the name before it, even if that name is a symbolic link.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(component);
        }
    }
    plain
}

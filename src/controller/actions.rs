//! Installs `ara_record` and `ara_label`, with which playbooks that were written for ARA run beside playlog's callback.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::plugin_file;

const ACTIONS: [(&str, &str); 2] = [
    ("ara_record.py", include_str!("../../action_plugins/ara_record.py")),
    ("ara_label.py", include_str!("../../action_plugins/ara_label.py")),
];
/// The source of each begins so, in every release.
const OWN_START: &str = "\"\"\"playlog's `";

/// The folder for actions that belongs with this folder for callbacks, if that has one of Ansible's usual names.
pub fn folder_beside(callback_folder: &Path) -> Option<PathBuf> {
    match callback_folder.file_name()?.to_str()? {
        "callback" => Some(callback_folder.with_file_name("action")),
        "callback_plugins" => Some(callback_folder.with_file_name("action_plugins")),
        _ => None,
    }
}

/// Writes the actions, but not over a file that someone else put there. Gives the paths of any such files.
pub fn install(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut foreign_files = Vec::new();
    for (name, source) in ACTIONS {
        let path = folder.join(name);
        if fs::read(&path).is_ok_and(|content| !content.starts_with(OWN_START.as_bytes())) {
            foreign_files.push(path);
        } else {
            plugin_file::write(&path, source)?;
        }
    }
    Ok(foreign_files)
}

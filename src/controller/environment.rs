//! The user's variables and home folder, read the same way by every command.

use std::path::{Path, PathBuf};

/// An empty variable is an unset one.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// A path as a file in `folder` names it: from the home folder after `~`, or else from that folder.
pub fn resolved(path: impl AsRef<Path>, folder: &Path) -> PathBuf {
    let in_home = path.as_ref().strip_prefix("~").ok().zip(dirs::home_dir());
    in_home.map_or_else(|| folder.join(&path), |(rest, home)| home.join(rest))
}

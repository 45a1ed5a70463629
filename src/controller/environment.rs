//! The user's environment variables and home folder, read the same way by every command.

use std::path::{Path, PathBuf};

/// Reads an environment variable. An empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Reads an environment variable that holds a path. An empty one counts as unset.
pub fn path_variable(name: &str) -> Option<PathBuf> {
    variable(name).map(PathBuf::from)
}

/// Resolves a path from a configuration file: `~` is the home folder, and a relative path starts at `base_folder`.
pub fn resolve_path(path: impl AsRef<Path>, base_folder: &Path) -> PathBuf {
    let path = path.as_ref();
    if let Ok(within_home) = path.strip_prefix("~")
        && let Some(home) = dirs::home_dir()
    {
        return home.join(within_home);
    }
    base_folder.join(path)
}

/// Writes a path for a configuration file, with `~` in place of the home folder.
pub fn abbreviate_home(path: &Path) -> String {
    if let Some(home) = dirs::home_dir()
        && let Ok(within_home) = path.strip_prefix(home)
    {
        return Path::new("~").join(within_home).display().to_string();
    }
    path.display().to_string()
}

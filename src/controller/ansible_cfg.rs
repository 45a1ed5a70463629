//! Finds, reads and safely rewrites `ansible.cfg`. The edits themselves are made by [`Ini`].

use std::env;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::ansible_path;
use super::ini::{Ini, SyntaxError};

pub const FILE_NAME: &str = "ansible.cfg";
pub const SYSTEM_FILE: &str = "/etc/ansible/ansible.cfg";

const BYTE_ORDER_MARK: char = '\u{feff}';
/// The bit of a file's mode that lets every user write to it.
const WORLD_WRITABLE: u32 = 0o002;

#[derive(Debug, thiserror::Error)]
pub enum CfgError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not plain UTF-8 without a byte order mark, so Ansible cannot read the file either")]
    Encoding,
    #[error("{0}, so Ansible cannot read the file either")]
    Syntax(SyntaxError),
    /// Ansible may be able to read the file, but playlog cannot write it back without changing other bytes.
    #[error("it is not UTF-8 with Unix or Windows line ends, and an edit might damage it")]
    UnsafeToEdit,
}

/// Returns the file that Ansible would read in the current folder. Ansible reads only the first that it finds,
/// and passes over one that this user may not read.
pub fn path_in_effect() -> Option<PathBuf> {
    let is_readable = |path: &PathBuf| path.is_file() && File::open(path).is_ok();
    search_paths().into_iter().find(is_readable)
}

/// Returns the file in effect or, if there is none, the first path that Ansible would try.
pub fn path_to_edit() -> PathBuf {
    path_in_effect().unwrap_or_else(|| search_paths().remove(0))
}

/// Lists the paths that Ansible tries, in its order. The list is never empty.
fn search_paths() -> Vec<PathBuf> {
    let mut paths = Vec::new();

    let named_path = env::var("ANSIBLE_CONFIG").ok();
    match named_path.map(|text| ansible_path::resolve(&text, Path::new(""))) {
        Some(folder) if folder.is_dir() => paths.push(folder.join(FILE_NAME)),
        Some(file) => paths.push(file),
        None => {}
    }

    // Ansible does not trust a current folder that anyone may write in.
    let is_trusted = fs::metadata(".").is_ok_and(|folder| folder.mode() & WORLD_WRITABLE == 0);
    if is_trusted {
        paths.push(PathBuf::from(FILE_NAME));
    }

    if let Some(home) = dirs::home_dir() {
        paths.push(home.join(".ansible.cfg"));
    }
    paths.push(PathBuf::from(SYSTEM_FILE));
    paths
}

/// The contents of an `ansible.cfg`. Changes stay in memory until [`AnsibleCfg::write`].
#[derive(Default)]
pub struct AnsibleCfg {
    ini: Ini,
}

impl AnsibleCfg {
    /// Reads the file, and refuses one that Ansible would refuse. A missing file counts as empty.
    pub fn read(path: &Path) -> Result<Self, CfgError> {
        if !path.exists() {
            return Ok(Self::default());
        }
        let text = String::from_utf8_lossy(&fs::read(path)?).into_owned();

        // The byte order mark of UTF-16 is not valid UTF-8, so it has become a replacement character.
        if text.starts_with([BYTE_ORDER_MARK, char::REPLACEMENT_CHARACTER]) {
            return Err(CfgError::Encoding);
        }
        let ini = Ini::parse(text).map_err(CfgError::Syntax)?;
        Ok(Self { ini })
    }

    pub fn get(&self, section: &str, key: &str) -> Option<&str> {
        self.ini.get(section, key)
    }

    pub fn set(&mut self, section: &str, key: &str, value: &str) {
        self.ini.set(section, key, value);
    }

    /// Writes the file, unless that could change bytes other than the edited ones.
    pub fn write(&self, path: &Path) -> Result<(), CfgError> {
        let text = self.ini.text();
        let had_invalid_utf8 = text.contains(char::REPLACEMENT_CHARACTER);
        let has_lone_carriage_return = text.replace("\r\n", "").contains('\r');
        if had_invalid_utf8 || has_lone_carriage_return {
            return Err(CfgError::UnsafeToEdit);
        }

        if path.exists() {
            replace_file(path, text)?;
        } else {
            fs::write(path, text)?;
        }
        Ok(())
    }
}

/// Replaces a file by renaming a new one over it, so that a full disk cannot leave half a file.
///
/// The owner and the mode are kept. If `path` is a symbolic link, its target is replaced and the link stays.
fn replace_file(path: &Path, text: &str) -> io::Result<()> {
    let target = fs::canonicalize(path)?;
    let folder = target.parent().unwrap_or(&target);

    // A rename would also replace a read-only file, so first check that this user may write to it.
    let old_file = fs::OpenOptions::new().append(true).open(&target)?;
    let old_metadata = old_file.metadata()?;

    let mut new_file = NamedTempFile::new_in(folder)?;
    fchown(&new_file, Some(old_metadata.uid()), Some(old_metadata.gid()))?;
    new_file.as_file().set_permissions(old_metadata.permissions())?;
    new_file.write_all(text.as_bytes())?;
    new_file.as_file().sync_all()?;
    new_file.persist(target)?;
    Ok(())
}

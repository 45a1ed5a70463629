//! Writes one of Ansible's plugins by renaming, so that a playbook that is starting never loads half a file.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// The owner may write it, and everyone may read it.
const MODE: u32 = 0o644;

pub fn write(path: &Path, source: &str) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;

    let permissions = fs::Permissions::from_mode(MODE);
    let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    file.write_all(source.as_bytes())?;
    file.persist(path)?;
    Ok(())
}

//! Finds and edits `ansible.cfg`. An edit changes one value, and leaves every other byte of the file as it was.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use super::environment::variable;

pub const SYSTEM_FILE: &str = "/etc/ansible/ansible.cfg";

/// The file that Ansible would read here. It reads no other.
pub fn in_effect() -> Option<PathBuf> {
    places().find(|path| path.is_file())
}

/// That file, or else the first that Ansible would look for.
pub fn to_edit() -> PathBuf {
    in_effect().or_else(|| places().next()).unwrap_or_default()
}

fn places() -> impl Iterator<Item = PathBuf> {
    let in_folder = |path: PathBuf| if path.is_dir() { path.join("ansible.cfg") } else { path };
    // Ansible does not trust a folder that anyone may write in.
    let is_trusted = fs::metadata(".").is_ok_and(|folder| folder.mode() & 0o002 == 0);
    let places = [
        variable("ANSIBLE_CONFIG").map(PathBuf::from).map(in_folder),
        is_trusted.then(|| "ansible.cfg".into()),
        dirs::home_dir().map(|home| home.join(".ansible.cfg")),
        Some(SYSTEM_FILE.into()),
    ];
    places.into_iter().flatten()
}

/// INI text as Python's `configparser` reads it.
pub struct AnsibleCfg {
    text: String,
}

/// A line that is neither blank nor a comment, with the deeper lines that go on with it.
struct Entry<'a> {
    section: &'a str,
    /// `None` for a section's heading.
    key: Option<&'a str>,
    indent: &'a str,
    value: Range<usize>,
    next_line: usize,
}

impl AnsibleCfg {
    /// A missing file is an empty one.
    pub fn read(path: &Path) -> io::Result<Self> {
        let bytes = if path.exists() { fs::read(path)? } else { Vec::new() };
        let this = Self {
            text: String::from_utf8_lossy(&bytes).into_owned(),
        };
        let unreadable = |fault: &str| {
            Err(io::Error::other(format!(
                "{fault}, so Ansible cannot read the file either"
            )))
        };
        if this.text.starts_with(['\u{feff}', '\u{fffd}']) {
            return unreadable("it is not plain UTF-8 without a byte order mark");
        }
        let mut seen = HashSet::new();
        for Entry {
            section, key, value, ..
        } in this.entries()
        {
            let line = || this.text[..value.start].matches('\n').count() + 1;
            if section.is_empty() || key == Some("") {
                return unreadable(&format!("line {} is not a [section] or a setting in one", line()));
            } else if !seen.insert((section, key.map(str::to_lowercase))) {
                return unreadable(&format!("line {} repeats {}", line(), key.unwrap_or(section)));
            }
        }
        Ok(this)
    }

    /// By renaming, so that a full disk cannot leave half a file. A link, the owner and the mode are kept.
    pub fn write(&self, path: &Path) -> io::Result<()> {
        if self.text.contains('\u{fffd}') || self.text.replace("\r\n", "").contains('\r') {
            return Err(io::Error::other(
                "it is not UTF-8 with Unix or Windows line ends, and an edit might damage it",
            ));
        }
        if !path.exists() {
            return fs::write(path, &self.text);
        }
        let path = fs::canonicalize(path)?;
        let old = fs::OpenOptions::new().append(true).open(&path)?.metadata()?;
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        fchown(&file, Some(old.uid()), Some(old.gid()))?;
        file.as_file().set_permissions(old.permissions())?;
        file.write_all(self.text.as_bytes())?;
        file.as_file().sync_all()?;
        Ok(file.persist(path).map(drop)?)
    }

    fn entries(&self) -> Vec<Entry<'_>> {
        let (mut entries, mut next_line) = (Vec::<Entry>::new(), 0);
        for line in self.text.split_inclusive('\n') {
            let (start, words) = (next_line, line.trim_start());
            next_line += line.len();
            if words.is_empty() || words.starts_with(['#', ';']) {
                continue;
            }
            let indent = &line[..line.len() - words.len()];
            let comment = [" ;", "\t;"].into_iter().filter_map(|mark| line.find(mark)).min();
            let content = line[..comment.unwrap_or(line.len())].trim_end();
            let end = start + content.len();
            match entries.last_mut() {
                Some(last) if last.key.is_some() && indent.len() > last.indent.len() => {
                    (last.value.end, last.next_line) = (end, next_line)
                }
                last => {
                    let heading = content[line.len() - words.len()..]
                        .strip_prefix('[')
                        .and_then(|rest| rest.rsplit_once(']'));
                    let section = heading
                        .map(|(name, _)| name)
                        .or(last.map(|last| last.section))
                        .unwrap_or_default();
                    let (key, value) = content.split_once(['=', ':']).unwrap_or_default();
                    let (key, value) = (
                        heading.is_none().then(|| key.trim()),
                        end - value.trim_start().len()..end,
                    );
                    entries.push(Entry {
                        section,
                        key,
                        indent,
                        value,
                        next_line,
                    });
                }
            }
        }
        entries
    }

    fn place(&self, section: &str, key: &str) -> Option<Range<usize>> {
        let is_it =
            |entry: &Entry| entry.section == section && entry.key.is_some_and(|own| own.eq_ignore_ascii_case(key));
        self.entries().into_iter().find(is_it).map(|entry| entry.value)
    }

    /// As written, line breaks and all.
    pub fn get(&self, section: &str, key: &str) -> Option<&str> {
        let place = self.place(section, key).or_else(|| self.place("DEFAULT", key))?;
        Some(&self.text[place])
    }

    pub fn set(&mut self, section: &str, key: &str, value: &str) {
        if let Some(place) = self.place(section, key) {
            let gap = if place.is_empty() { " " } else { "" };
            return self.text.replace_range(place, &format!("{gap}{value}"));
        }
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        if !self.text.is_empty() && !self.text.ends_with('\n') {
            self.text += newline;
        }
        let entries = self.entries();
        let (at, lead) = match entries.iter().position(|entry| entry.section == section) {
            // Indented less than the next line, it would take that for more of its own value.
            Some(heading) => (
                entries[heading].next_line,
                entries.get(heading + 1).map_or("", |next| next.indent).to_owned(),
            ),
            None => (
                self.text.len(),
                format!(
                    "{}[{section}]{newline}",
                    if self.text.is_empty() { "" } else { newline }
                ),
            ),
        };
        self.text.insert_str(at, &format!("{lead}{key} = {value}{newline}"));
    }
}

//! libpq's password file, `~/.pgpass`. Each line is `HOST:PORT:DATABASE:USER:PASSWORD`.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

const GROUP_AND_OTHER_PERMISSIONS: u32 = 0o077;

/// What a line's first four fields are compared with.
pub struct Login<'a> {
    /// Any of these names may stand for the host.
    pub hosts: &'a [&'a str],
    pub port: &'a str,
    pub database: &'a str,
    pub user: &'a str,
}

#[derive(Debug, thiserror::Error)]
pub enum NoPassword {
    #[error("it does not exist")]
    NoFile,
    #[error("it cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("it is ignored while others have access to it, so run chmod 600 on it")]
    NotPrivate,
    #[error("it has no line for this host, port, database and user")]
    NoLine,
}

impl From<io::Error> for NoPassword {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::NotFound => Self::NoFile,
            _ => Self::Unreadable(error),
        }
    }
}

/// The password of the first line that matches.
pub fn find_password(path: &Path, login: &Login) -> Result<Vec<u8>, NoPassword> {
    if fs::metadata(path)?.permissions().mode() & GROUP_AND_OTHER_PERMISSIONS != 0 {
        return Err(NoPassword::NotPrivate);
    }
    for line in fs::read(path)?.split(|&byte| byte == b'\n') {
        if line.starts_with(b"#") {
            continue;
        }
        let fields = split_fields(line.strip_suffix(b"\r").unwrap_or(line));
        if let [host, port, database, user, password, ..] = fields.as_slice()
            && login.hosts.iter().any(|name| host.matches(name))
            && port.matches(login.port)
            && database.matches(login.database)
            && user.matches(login.user)
        {
            return Ok(password.text.clone());
        }
    }
    Err(NoPassword::NoLine)
}

#[derive(Default)]
struct Field {
    text: Vec<u8>,
    has_escape: bool,
}

impl Field {
    fn matches(&self, value: &str) -> bool {
        let is_wildcard = self.text == b"*" && !self.has_escape;
        is_wildcard || self.text == value.as_bytes()
    }
}

/// Splits a line at its colons. A backslash takes the special meaning from the next character.
fn split_fields(line: &[u8]) -> Vec<Field> {
    let mut fields = Vec::new();
    let mut field = Field::default();
    let mut bytes = line.iter().copied();
    while let Some(byte) = bytes.next() {
        match byte {
            b':' => fields.push(std::mem::take(&mut field)),
            b'\\' => {
                field.has_escape = true;
                field.text.push(bytes.next().unwrap_or(byte));
            }
            _ => field.text.push(byte),
        }
    }
    fields.push(field);
    fields
}

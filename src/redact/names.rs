//! Recognises the names under which secrets are kept, whether as JSON keys, variables, settings or flags.

use std::sync::LazyLock;

use regex::Regex;

/// Matches the end of a secret's name, as in `db_password`, `apiKey` or `TOKEN_2`. A name that only describes a secret
/// ends otherwise, like `password_file` and `token_ttl`.
///
/// This is a part of other patterns, which must ignore case.
pub const SECRET_NAME_ENDING: &str = r"(?x:
    (?: pass(?:word|wd|phrase)
      | [_.-](?:pass|pwd|pw|psk|auth)   # db_pass, but not bypass
      | (?-i:[a-z]Pass)                 # dbPass
      | (?:root|bind)pw
      | secret | token | credential | authorization | cookie
      | (?:api|access|private|account|auth|preshared|license|encryption|signing|master|client) [_-]? key
    )
    s?
    (?: [_-]? (?:hash|value|key(?:_base)?|string|text|data|plain|[0-9]+) )?   # password_hash, secret_key_base
)";

/// Matches a whole name that is a secret's, such as `login_password`, `pass` or the registered `db_password.stdout`.
static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = format!(r"(?i)(?:{SECRET_NAME_ENDING}|^pass|^auth)(?:\.(?:stdout|stdout_lines|content))?$");
    Regex::new(&pattern).expect("the pattern is fixed")
});

/// These are a keyword of sudoers, and the fact in which Ansible's `getent` returns the list of users.
const NON_SECRET_NAMES: [&str; 2] = ["NOPASSWD", "getent_passwd"];

/// A flag such as `--ask-become-pass` or `--no-password` is a switch, and takes no value.
const SWITCH_PREFIXES: [&str; 2] = ["--ask-", "--no-"];

pub fn is_secret_name(name: &str) -> bool {
    SECRET_NAME.is_match(name)
        && !NON_SECRET_NAMES.contains(&name)
        && !SWITCH_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

//! Recognises the names under which secrets are kept, whether as JSON keys, variables, settings or flags.
//!
//! The callback has the same rule, in `names.py`. `tests/masking/names.toml` holds both to it.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::syntax::compile;
use super::{ANSIBLE_MASK, MASK};

/// Matches a whole name that is a secret's, such as `login_password` or the registered `db_password.stdout`. When two
/// keys are masked alike, the second gets a number, as in `******** (2)`.
static SECRET_NAME: LazyLock<Regex> =
    LazyLock::new(|| compile(r"{SECRET_NAME_ENDING} (?: \.(?:stdout|stdout_lines|content) | \ \(\d+\) )? $"));

/// Matches the names that only end like a secret's.
static LOOKALIKE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?i: (?:^|[_.-]) (?:by|com|encom|sur|tres|over|under|ask|multi|last|kee|go|high|low|band) pass
             | (?:cgi|wsgi|grpc|memcached|first|second) [_-]? pass | ^oldpwd
             | (?:pull|tls|existing) [_-]? secrets?             # the name of a secret in Kubernetes
          ) $
        | ^ (?: NOPASSWD | sshpass | getent_passwd ) $  # a keyword of sudoers, a program, and a fact
        | ^ -- (?:ask|no) -                             # a switch, such as --ask-become-pass",
    )
});

/// Matches a name whose number is a count or a limit, such as `min_password`, `tests_pass` or `prompt_tokens`.
static COUNTING_NAME: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?i) (?:^|[_.-]) (?:min|max|num|total|count|tests|checks) [_.-] | (?:token|secret)s $"));

/// Matches the keys that say which secret is meant, or that tell of a registered task's failure.
static DESCRIPTIVE_KEY: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?i) ^ (?: (?:secret)?name | namespace | type | kind | state | mode | description | version | release | arch
            | source | msg | stderr | stderr_lines | cmd | start | end | delta | skip_reason ) $",
    )
});

pub fn is_descriptive_key(key: &str) -> bool {
    DESCRIPTIVE_KEY.is_match(key.as_bytes())
}

pub fn is_secret_name(name: &str) -> bool {
    SECRET_NAME.is_match(name.as_bytes()) && !LOOKALIKE_NAME.is_match(name.as_bytes())
}

pub fn is_counting_name(name: &str) -> bool {
    COUNTING_NAME.is_match(name.as_bytes())
}

/// Whether the name may say where to pass a request, or where to authenticate, as `proxy_pass` does.
pub fn may_name_a_server(name: &str) -> bool {
    let lower_case = name.to_ascii_lowercase();
    lower_case.ends_with("pass") || lower_case.ends_with("auth")
}

/// Whether an earlier stage has masked a part of the name.
pub fn has_mask(name: &str) -> bool {
    name.contains(MASK) || name.contains(ANSIBLE_MASK)
}

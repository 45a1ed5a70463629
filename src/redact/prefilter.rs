//! One quick search that finds whether any built-in rule could match. Most payloads need no other.
//!
//! It must match wherever a rule does, even when the text is still escaped as JSON. Otherwise that rule never runs.

use std::sync::LazyLock;

use regex::Regex;

use super::patterns::API_TOKEN;

/// Matches a piece that each rule needs, such as the `pass` in `db_password` or the `://ops:x@` in a URL.
const RULE_FRAGMENTS: &str = r"(?x:
    (?i-u: pass|pwd|[_.-]pw|rootpw|bindpw|psk|auth|secret|token|credential|cookie|key|identified )
  | :(?:\\?/){2}[^\s]{0,150}@                     # a URL with a user, whose slashes JSON may escape
  | Bearer
  | \ login | redis-cli | mysql | mariadb | curl  # commands that take a password
  | hooks\.slack
  | \$[1256ya]                                    # the start of a password hash
  | \\u00[2-7]                                    # a JSON escape, which could spell any of these
)";

static PREFILTER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("{RULE_FRAGMENTS}|{API_TOKEN}")).expect("the pattern is fixed"));

/// Returns `false` only if no built-in rule would mask anything in `text`.
pub fn may_hold_secret(text: &str) -> bool {
    PREFILTER.is_match(text)
}

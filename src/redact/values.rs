//! Recognises values that are not secrets, even where a secret is expected. They are kept, as they help in debugging.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::names::{is_counting_name, may_name_a_server};
use super::syntax::compile;

/// Matches a word that switches a feature or chooses a method, as in `update_password: on_create`, `smtp_auth: plain`
/// and `(using password: YES)`.
static SETTING_WORD: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?i) ^ (?: true | false | yes | no | on | off | null | none | enabled | disabled | required | optional | always
            | on_create | undefined | omit | basic | plain | md5 | scram-sha-256 | trust | peer | pam | ldap | kerberos
            | ntlm | anonymous | internal | external ) $",
    )
});

/// Matches a number too small for a PIN, a short time such as `30s`, and a sign or two such as `}`.
static TOO_SHORT: LazyLock<Regex> = LazyLock::new(|| compile(r"^ (?: -?\d{1,3} (?:ms|[smhd])? | [[:punct:]]{1,2} ) $"));

/// Matches where a server is, as in `http://127.0.0.1:8080/app;` or `unix:/run/app.sock`.
static SERVER_ADDRESS: LazyLock<Regex> = LazyLock::new(|| compile(r"^ (?:https?://|unix:/) [^\s@?]* $"));

/// Matches a value that the earlier stages have masked in full.
static EMPTY_OR_MASKED: LazyLock<Regex> = LazyLock::new(|| compile(r"^ (?: \* | {MASKED} )* $"));

/// In YAML, each of these says that the value is the indented lines below.
pub const BLOCK_SCALAR_INDICATORS: [&str; 4] = ["|", ">", "|-", ">-"];

/// These begin a Jinja template, an encrypted value, or the text that Ansible or the callback put in a secret's place.
const PLACEHOLDER_PREFIXES: [&str; 5] = ["{{", "{%", "!vault", "VALUE_SPECIFIED_IN_NO_LOG", "(withheld)"];

/// Whether a value is a switch, mere syntax, a reference to a secret that is kept elsewhere, or already hidden.
pub fn is_known_non_secret(value: &str) -> bool {
    EMPTY_OR_MASKED.is_match(value.as_bytes())
        || SETTING_WORD.is_match(value.as_bytes())
        || TOO_SHORT.is_match(value.as_bytes())
        || PLACEHOLDER_PREFIXES.iter().any(|prefix| value.starts_with(prefix))
        || is_shell_expansion(value)
        || is_file_path(value)
}

/// As [`is_known_non_secret`], with what the value's name adds: `max_tokens` has a count, and `proxy_pass` a server.
pub fn is_non_secret_under(name: &str, value: &str) -> bool {
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
    is_known_non_secret(value)
        || (is_number && is_counting_name(name))
        || (may_name_a_server(name) && SERVER_ADDRESS.is_match(value.as_bytes()))
}

/// Whether a value is like `$DB_PASSWORD`, `${password}` or `$(cat file)`.
fn is_shell_expansion(value: &str) -> bool {
    let Some(after_dollar) = value.strip_prefix('$') else {
        return false;
    };
    let is_variable_name = after_dollar
        .bytes()
        .all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    is_variable_name || after_dollar.starts_with(['{', '('])
}

/// Whether a value is like `/etc/ssl/a.key` or `~/.ssh/id_rsa`. Base64 can begin with a slash too, so a path must have
/// a second slash and no capital letters.
fn is_file_path(value: &str) -> bool {
    let Some(below_root) = value.strip_prefix('/').or(value.strip_prefix("~/")) else {
        return false;
    };
    let is_path_byte = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"~/._-".contains(&byte);
    below_root.contains('/') && below_root.bytes().all(is_path_byte)
}

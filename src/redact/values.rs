//! Recognises values that are not secrets, even where a secret is expected. They are kept, as they help in debugging.

/// These switch a feature on or off, as in `update_password: on_create` or `(using password: YES)`.
const SWITCH_WORDS: [&str; 9] = [
    "true",
    "false",
    "yes",
    "no",
    "null",
    "none",
    "required",
    "always",
    "on_create",
];

/// In YAML, each of these says that the value is the indented lines below.
pub const BLOCK_SCALAR_INDICATORS: [&str; 4] = ["|", ">", "|-", ">-"];

/// These are a collection that is empty, or whose contents are on the lines below.
const BARE_BRACKETS: [&str; 4] = ["{", "[", "{}", "[]"];

/// These begin a Jinja template, an encrypted value, or the text that Ansible or the callback put in a secret's place.
const PLACEHOLDER_PREFIXES: [&str; 5] = ["{{", "{%", "!vault", "VALUE_SPECIFIED_IN_NO_LOG", "(withheld)"];

/// Whether a value is a switch, mere syntax, a reference to a secret that is kept elsewhere, or already hidden.
pub fn is_known_non_secret(value: &str) -> bool {
    is_empty_or_masked(value)
        || SWITCH_WORDS.iter().any(|word| value.eq_ignore_ascii_case(word))
        || BLOCK_SCALAR_INDICATORS.contains(&value)
        || BARE_BRACKETS.contains(&value)
        || PLACEHOLDER_PREFIXES.iter().any(|prefix| value.starts_with(prefix))
        || is_shell_expansion(value)
        || is_file_path(value)
}

fn is_empty_or_masked(value: &str) -> bool {
    value.bytes().all(|byte| byte == b'*')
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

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

/// Matches a package's version, and what `kubectl describe` prints in a secret's place: `^9.0.2`, `16 bytes`, `<set to`.
static VERSION_OR_SIZE: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^ (?: [\^~v]? \d+\.\d+\.\d+ $ | \d+\ bytes $ | <set (?:\ |$) )"));

/// Matches what Ansible or a server says of a value that is missing or wrong, as in `VARIABLE IS NOT DEFINED!`.
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"^ (?: VARIABLE\ IS\ NOT\ DEFINED | <<\ error\ \d | (?i: this\ (?:field|value) | can't\ be | must\ be | is\ (?:invalid|required|too) ) \b )",
    )
});

/// Matches `$DB_PASSWORD`, `$db_pass`, `${password}` and `$(cat file)`.
static SHELL_EXPANSION: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^ \$ (?: [{(] | [A-Z_]* $ | [a-z]+(?:_[a-z]+)+ $ )"));

/// Matches `/data/ssl/a.key` and `/home/Ops/.ssh/id_rsa`. Base64 can begin with a slash too, so a path must be under a
/// well-known folder, or have a second slash and no capital letters.
static FILE_PATH: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"^ (?: /[a-z0-9._-]+/[a-z0-9/._~-]* | (?: ~ | \.\.? | /(?:home|Users|root|etc|opt|srv|var|run|usr|tmp) ) (?:/[\w/.@-]*)? ) $",
    )
});

/// Matches `files/deploy_id`.
static RELATIVE_PATH: LazyLock<Regex> = LazyLock::new(|| compile(r"^ [a-z0-9._-]+ (?:/[a-z0-9._-]+)+ $"));

/// Matches a word which shows that a sentence only mentions an option, as in `the --password option`.
static SENTENCE_WORD: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"^ (?: option | flag | argument | parameter | switch | value | to | is | are | was | has | and | or | but | if | when
            | for | with | via | in | as | from | not | must | may | can | cannot | should | will | does | needs | takes
            | requires | instead | given ) $",
    )
});

/// Matches where a server is, as in `http://127.0.0.1:8080/app;` or `unix:/run/app.sock`.
static SERVER_ADDRESS: LazyLock<Regex> = LazyLock::new(|| compile(r"^ (?:https?://|unix:/) [^\s@?]* $"));

/// Matches a value that the earlier stages have masked in full. A message may be cut in the middle of it.
static EMPTY_OR_MASKED: LazyLock<Regex> = LazyLock::new(|| compile(r"^ (?: \* | {MASKED} )* (?:…)? $"));

/// In YAML, each of these says that the value is the indented lines below.
pub const BLOCK_SCALAR_INDICATORS: [&str; 6] = ["|", ">", "|-", ">-", "|+", ">+"];

/// These begin a Jinja template, an encrypted value, or the text that Ansible or the callback put in a secret's place.
const PLACEHOLDER_PREFIXES: [&str; 5] = ["{{", "{%", "!vault", "VALUE_SPECIFIED_IN_NO_LOG", "(withheld)"];

/// Whether a value is a switch, mere syntax, a reference to a secret that is kept elsewhere, or already hidden.
pub fn is_known_non_secret(value: &str) -> bool {
    EMPTY_OR_MASKED.is_match(value.as_bytes())
        || SETTING_WORD.is_match(value.as_bytes())
        || TOO_SHORT.is_match(value.as_bytes())
        || PLACEHOLDER_PREFIXES.iter().any(|prefix| value.starts_with(prefix))
        || SHELL_EXPANSION.is_match(value.as_bytes())
        || FILE_PATH.is_match(value.as_bytes())
        || VERSION_OR_SIZE.is_match(value.as_bytes())
}

/// As [`is_known_non_secret`], with what the value's name adds: `max_tokens` has a count, and `proxy_pass` a server.
pub fn is_non_secret_under(name: &str, value: &str) -> bool {
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
    is_known_non_secret(value)
        || (is_number && is_counting_name(name))
        || (name.to_ascii_lowercase().ends_with("key") && RELATIVE_PATH.is_match(value.as_bytes()))
        || (may_name_a_server(name) && SERVER_ADDRESS.is_match(value.as_bytes()))
}

pub fn is_complaint(value: &str) -> bool {
    COMPLAINT.is_match(value.as_bytes())
}

pub fn is_sentence_word(word: &str) -> bool {
    SENTENCE_WORD.is_match(word.as_bytes())
}

//! Secrets in free text: commands, output, diffs and source files.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::MASK;

/// How a name that announces a secret ends. What merely describes one (`password_file`, `token_ttl`) ends otherwise.
const TELLING: &str = r"(?:pass(?:word|wd|phrase)|[_.-](?:pass|pwd|pw|psk|auth)|(?-i:[a-z]Pass)|(?:root|bind)pw|secret|token|credential|authorization|cookie|(?:api|access|private|account|auth|preshared|license|encryption|signing|master|client)[_-]?key)s?(?:[_-]?(?:hash|value|key(?:_base)?|string|text|data|plain|[0-9]+))?";

const LOOK_AROUND: usize = 200;

/// The first group of each is the secret.
const SHAPES: &[&str] = &[
    r"(?i)[a-z0-9+]://[^\s/:@]*:([^\s/]+)@",
    r#"(?i)\b(?:authorization\\?["']?\s*[:=]\s*\\?["']?(?:bearer|basic|digest|token|negotiate|ntlm) +)([^\s"'\\]+)"#,
    r"\bBearer +([A-Za-z0-9._~+/=-]{20,})",
    r"(?s)-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----\s*(.+?)\s*(?:-----END |\z)",
    r"(?i)[a-z0-9+]://[a-z0-9_.-]+:([^\s0-9@][^\s@]{0,100})@",
    r"https?://([A-Za-z0-9_-]{20,})@",
    r#"(?x)(?: sshpass\ +-p\ * | (?:^|[\s;|&"'(]|bin/)(?:mysql|mariadb)[a-z]*\ (?:[^\n|;&]{0,200}?\ )?-p
        | \b(?:docker|podman|helm\ registry)\ login\ (?:[^\n|;&]{0,200}?\ )?-p\ + | \bredis-cli\ (?:[^\n|;&]{0,200}?\ )?-a\ +
        | (?:\b(?:requirepass|masterauth|auth_pass|bindpw|rootpw)|-(?:store|key)pass)\ + | -pass(?:in|out)?\ +pass: | (?i:;\ *pwd=) | \bpsk=
        | \blogin\ \S+\s+password\ + ) ('[^'\n]+'|"[^"\n]+"|[^\s'";]+)"#,
    r#"\becho +["']?[^\s:"']+:([^\s"']+)["']? *\| *(?:sudo )?chpasswd"#,
    r#"(?i)\bdefine\( *["'][a-z0-9_]*TELLING["'], *('[^'\n]+'|"[^"\n]+")"#,
    r#"\bcurl\b[^\n|;&]{0,300}?(?: -[a-zA-Z]*u|--user)[ =]?["']?[^\s:"']+:([^\s"']+)"#,
    r"(?:(?i:IDENTIFIED (?:WITH \S+ )?BY)|PASSWORD) +\\?'([^'\n]+)'",
    r"(?i)<[a-z_.-]*(?:password|secret|token)>([^<\n]+)</",
    r#"(?i)\b(?:name|key)["']? *[:=] *u?["']?[a-z0-9_.-]*TELLING["']?\s*[,\n][\s+-]*u?["']?value["']? *[:=] *u?('[^'\n]+'|"[^"\n]+"|[^\s,}]+)"#,
    r"hooks\.slack\.com/services/([A-Za-z0-9/]{20,})",
    r"(\$(?:[156y]|2[aby]|argon2i?d?)\$[A-Za-z0-9./$=,+]{20,})",
    r"(?x)\b( (?:AKIA|ASIA)[A-Z0-9]{16} | AIza[A-Za-z0-9_-]{35} | eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*
        | (?:gh[pousr]_|npm_|hf_|plg_|do[po]_v1_|[sr]k_(?:live|test)_)[A-Za-z0-9]{16,}
        | (?:github_pat_|gl(?:pat|rt|dt)-|xox[abeprs]-|hv[sbr]\.|pypi-Ag|dckr_pat_|sk-(?:ant|proj)-|AGE-SECRET-KEY-)[A-Za-z0-9_-]{16,}
        | sk-[A-Za-z0-9]{32,} | SG\.[A-Za-z0-9_-]{16,}\.[A-Za-z0-9_-]{16,} )",
];

/// ASCII word boundaries keep the search on the regex crate's quick path.
fn compiled(pattern: &str) -> Regex {
    Regex::new(&pattern.replace(r"\b", r"(?-u:\b)").replace("TELLING", TELLING))
        .expect("the patterns are fixed, and tested")
}

static EACH_SHAPE: LazyLock<Vec<Regex>> = LazyLock::new(|| SHAPES.iter().map(|shape| compiled(shape)).collect());
static KEY: LazyLock<Regex> = LazyLock::new(|| {
    compiled(&format!(
        r"(?i)(?:{TELLING}|^pass|^auth)(?:\.(?:stdout|stdout_lines|content))?$"
    ))
});
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    compiled(&format!(
        r#"(?i){TELLING}(?<quote>\\?["']\]?)?(?<sign>[ \t]*(?:=>|:=|[=:])[ \t]*| +)"#
    ))
});
/// Matches wherever any rule could, also in text that is escaped as JSON. Most payloads are passed on this one search.
static HINT: LazyLock<Regex> = LazyLock::new(|| {
    let tokens = SHAPES[SHAPES.len() - 1].replace(r"\b", "");
    compiled(&format!(
        r"(?i-u:pass|pwd|[_.-]pw|rootpw|bindpw|psk|auth|secret|token|credential|cookie|key|identified)|:(?:\\?/){{2}}[^\s]{{0,150}}@|Bearer|\ login|redis-cli|mysql|mariadb|curl|hooks\.slack|\$[1256ya]|\\u00[2-7]|{tokens}"
    ))
});

pub fn may_hold_secret(text: &str) -> bool {
    HINT.is_match(text)
}

pub fn is_telling(key: &str) -> bool {
    KEY.is_match(key)
        && !["NOPASSWD", "getent_passwd"].contains(&key)
        && !key.starts_with("--ask-")
        && !key.starts_with("--no-")
}

/// Whether a value under a telling name is no secret: a switch, a path or reference to one, or already hidden.
pub fn is_harmless(value: &str) -> bool {
    let words = [
        "",
        "true",
        "false",
        "yes",
        "no",
        "null",
        "none",
        "required",
        "always",
        "on_create",
        "|",
        ">",
        "|-",
        ">-",
        "{",
        "[",
        "{}",
        "[]",
    ];
    let is_variable =
        |name: &str| name.starts_with(['{', '(']) || name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    let is_path = ["/", "~/"]
        .iter()
        .any(|root| value.strip_prefix(root).is_some_and(|rest| rest.contains('/')))
        && value
            .bytes()
            .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"~/._-".contains(&byte));
    is_path
        || words.iter().any(|word| value.eq_ignore_ascii_case(word))
        || ["{{", "{%", "!vault", "VALUE_SPECIFIED_IN_NO_LOG", "(withheld)"]
            .iter()
            .any(|start| value.starts_with(start))
        || value.strip_prefix('$').is_some_and(is_variable)
        || value.bytes().all(|byte| byte == b'*')
}

pub fn masked(text: &str) -> Cow<'_, str> {
    if !may_hold_secret(text) {
        return text.into();
    }
    let text = EACH_SHAPE.iter().fold(Cow::Borrowed(text), mask_matches);
    let mut done = 0;
    let assigned = ASSIGNMENT.captures_iter(&text).filter_map(|found| {
        // Judging by the value's beginning keeps many false alarms in one long word from each costing its length.
        let beginning = &text[..text.floor_char_boundary(found.get_match().end() + LOOK_AROUND)];
        let is_secret = found.get_match().start() >= done && assigned_secret(beginning, &found).is_some();
        let secret = is_secret.then(|| assigned_secret(&text, &found))??;
        done = secret.end;
        Some(secret)
    });
    let secrets = assigned.collect();
    mask_ranges(text, secrets)
}

pub fn mask_matches<'a>(text: Cow<'a, str>, pattern: &Regex) -> Cow<'a, str> {
    let secrets = pattern
        .captures_iter(&text)
        .map(|found| found.get(1).unwrap_or(found.get_match()));
    let secrets = secrets
        .filter_map(|found| {
            let unquoted = found.as_str().trim_start_matches(['"', '\'']);
            let (start, secret) = (found.end() - unquoted.len(), unquoted.trim_end_matches(['"', '\'']));
            (!is_harmless(secret)).then_some(start..start + secret.len())
        })
        .collect();
    mask_ranges(text, secrets)
}

/// A secret of several lines keeps its line breaks, so that a source file's line numbers hold.
fn mask_ranges(text: Cow<'_, str>, secrets: Vec<Range<usize>>) -> Cow<'_, str> {
    if secrets.is_empty() {
        return text;
    }
    let (mut out, mut copied) = (String::with_capacity(text.len()), 0);
    for secret in secrets {
        out.extend([
            &text[copied..secret.start],
            &vec![MASK; text[secret.clone()].split('\n').count()].join("\n"),
        ]);
        copied = secret.end;
    }
    out += &text[copied..];
    if out == text { text } else { out.into() }
}

/// Where the value is, if this telling word is a name being given one rather than part of a sentence.
fn assigned_secret(text: &str, found: &Captures) -> Option<Range<usize>> {
    let (sign, start) = (&found["sign"], found.get_match().end());
    let name_end = found.name("quote").or(found.name("sign"))?.start();
    let before = &text[text.ceil_char_boundary(name_end.saturating_sub(LOOK_AROUND))..name_end];
    let lead = before.trim_end_matches(|letter: char| letter.is_ascii_alphanumeric() || "_.-".contains(letter));
    let name = &before[lead.len()..];
    let lead = lead
        .rsplit('\n')
        .next()
        .unwrap_or_default()
        .trim_end_matches(['"', '\'', '\\']);
    let opens_line = lead
        .trim_start_matches([' ', '\t', '+', '-', '#'])
        .trim_start_matches("export ")
        .is_empty();
    let is_flag = sign.trim().is_empty();
    if !is_telling(name) || (is_flag && !name.starts_with("--")) {
        return None;
    }
    let rest = &text[start..];
    let (value, is_quoted) = match ["\\\"", "\"", "'", "u'", "b'"]
        .into_iter()
        .find(|quote| rest.starts_with(quote))
    {
        Some(quote) => (
            start + quote.len()
                ..start + quote.len() + quoted_length(&rest[quote.len()..], quote.trim_start_matches(['u', 'b'])),
            true,
        ),
        None if opens_line && sign.contains(' ') && !is_flag && found.name("quote").is_none() => {
            (start..start + line_length(rest), false)
        }
        None => {
            let ends = |letter: char| {
                letter.is_whitespace() || "\"'".contains(letter) || (letter == '&' && lead.ends_with(['?', '&']))
            };
            (
                start
                    ..start
                        + rest[..rest.find(ends).unwrap_or(rest.len())]
                            .trim_end_matches([',', '}', ')', ';', '\\'])
                            .len(),
                false,
            )
        }
    };
    let secret = &text[value.clone()];
    if opens_line && matches!(secret, "|" | ">" | "|-" | ">-") {
        return block_scalar(text, value.end, lead.len());
    }
    let first_word = secret.split(' ').next().unwrap_or_default();
    let looks_secret = first_word.len() >= 8
        && first_word.contains(|letter: char| letter.is_ascii_digit())
        && !first_word.starts_with('/');
    // "could not get token: connection refused" is prose, and so is what passwd prints.
    let is_setting = !sign.contains(':')
        || is_quoted
        || found.name("quote").is_some()
        || looks_secret
        || (name.contains('_') && !lead.ends_with('/'))
        || lead.trim_end().ends_with(['{', ','])
        || (opens_line && name != "passwd");
    let is_scheme = ["bearer", "basic", "digest", "token"].contains(&&*first_word.to_ascii_lowercase())
        && name.to_ascii_lowercase().ends_with("authorization");
    let linking_words = [
        "option",
        "flag",
        "argument",
        "parameter",
        "to",
        "is",
        "and",
        "or",
        "for",
        "with",
        "was",
        "must",
    ];
    let is_prose = !is_quoted
        && if is_flag {
            linking_words.contains(&secret)
        } else {
            sign.contains(':') && first_word.ends_with(':')
        };
    (is_setting
        && !is_prose
        && !is_scheme
        && !is_harmless(secret)
        && (is_quoted || !secret.starts_with(if is_flag { '-' } else { '=' })))
    .then_some(value)
}

fn line_length(text: &str) -> usize {
    text[..text.find('\n').unwrap_or(text.len())].trim_end().len()
}

fn quoted_length(text: &str, quote: &str) -> usize {
    let mut ends = text.match_indices(['\n', '"', '\'']).map(|(at, _)| at);
    let closes = |at: usize| match quote {
        _ if text[at..].starts_with('\n') => true,
        "\\\"" => text[..at + 1].ends_with(quote),
        _ => text[at..].starts_with(quote) && !text[..at].ends_with('\\'),
    };
    let end = ends.find(|&at| closes(at)).unwrap_or(text.len());
    if quote == "\\\"" {
        text[..end].strip_suffix('\\').map_or(end, str::len)
    } else {
        end
    }
}

/// The lines under a YAML key, which are indented further than it.
fn block_scalar(text: &str, line_end: usize, indent: usize) -> Option<Range<usize>> {
    let depth = |line: &str| line.len() - line.trim_start_matches([' ', '+', '-']).len();
    let start = line_end + text[line_end..].find('\n')? + 1;
    let length: usize = text[start..]
        .split_inclusive('\n')
        .take_while(|line| depth(line) > indent)
        .map(str::len)
        .sum();
    let block = text[start..start + length].trim_end();
    (!is_harmless(block.trim_start())).then(|| start + depth(block)..start + block.len())
}

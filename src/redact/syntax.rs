//! The pieces that the rules' regular expressions share. An expression uses one by its name in braces.

use regex::bytes::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};

use crate::model::masks::ANY_MASK;

/// A piece may use those below it.
const PIECES: [(&str, &str); 8] = [
    ("{AUTHORIZATION_SCHEME}", AUTHORIZATION_SCHEME),
    ("{SECRET_NAME_ENDING}", SECRET_NAME_ENDING),
    ("{API_TOKEN}", API_TOKEN),
    ("{PROGRAM_START}", PROGRAM_START),
    ("{OTHER_ARGUMENTS}", OTHER_ARGUMENTS),
    ("{SECRET_ARGUMENT}", SECRET_ARGUMENT),
    ("{SQL_STRING}", SQL_STRING),
    ("{MASKED}", ANY_MASK),
];

/// Matches the end of a secret's name, as in `db_password`, `apiKey` or `TOKEN_2`. A name that only describes a secret
/// ends otherwise, like `password_file` and `token_ttl`. A mask may hide any of these words, as in `db_********`.
const SECRET_NAME_ENDING: &str = r"(?i:
    (?: pass(?:word|wd|phrase|code)? | [a-z0-9_.-]pwd | (?:[_.-]|root|bind|admin|user|db)pw | [_.-](?:psk|pat)
      | (?:\b|_)auth | secret (?:[_-]?id)? | token | credential | creds | authorization | cookie
      | (?: access | account | activation | admin | api | app | auth | client | consumer | deploy | encryption | hmac
          | jwt | license | master | private | session | shared | signing | storage | subscription | unseal ) [_-]? key
      | {MASKED} [a-z]{0,4}
    )
    s?
    (?: [_-]? (?:hash|value|key(?:_base)?|string|text|data|plain|[0-9]+) )?   # password_hash, secret_key_base
)";

/// Matches a token whose issuer gives it a known prefix, such as playlog's own `plg_0123456789abcdef`.
const API_TOKEN: &str = r"(?:
    (?:AKIA|ASIA) [A-Z0-9]{16}                                   # AWS
  | AIza [A-Za-z0-9_-]{35}                                       # Google
  | eyJ [A-Za-z0-9_-]{8,} \. [A-Za-z0-9_-]{8,} \. [A-Za-z0-9_-]* # a JSON Web Token
    # GitHub, npm, Hugging Face, playlog, DigitalOcean and Stripe
  | (?: gh[pousr]_ | npm_ | hf_ | plg_ | do[po]_v1_ | [sr]k_(?:live|test)_ ) [A-Za-z0-9]{16,}
    # GitHub, GitLab, Slack, HashiCorp Vault, PyPI, Docker Hub, Anthropic, OpenAI and age
  | (?: github_pat_ | gl(?:pat|rt|dt)- | xox[abeprs]- | hv[sbr]\. | pypi-Ag | dckr_pat_ | sk-(?:ant|proj)-
      | AGE-SECRET-KEY-
    ) [A-Za-z0-9_-]{16,}
  | sk- [A-Za-z0-9]{32,}                                         # OpenAI's older keys
  | SG \. [A-Za-z0-9_-]{16,} \. [A-Za-z0-9_-]{16,}               # SendGrid
)";

/// Matches the word before the credentials in an `Authorization` header.
const AUTHORIZATION_SCHEME: &str =
    r"(?i: bearer | basic | digest | token | negotiate | ntlm | api-?key | ssws | oauth | splunk )";

/// Matches what stands before a program's name, such as the `bin/` in `/usr/bin/mysql`.
const PROGRAM_START: &str = r#"(?: ^ | [\s;|&"'(`=] | bin/ )"#;

/// Matches from a program's name to one of its arguments. It stays within one command of a shell, but goes on after a
/// backslash at the end of a line.
const OTHER_ARGUMENTS: &str = r#"(?: \  (?: (?: [^\n|;&] | \\\n | "[^"\n]*" | '[^'\n]*' ){0,200}? \s )?? )"#;

/// Captures an argument with its quotes, if it has any. Without quotes, it cannot begin like an option.
const SECRET_ARGUMENT: &str = r#"( '[^'\n]+' | "[^"\n]+" | [^\s'";-][^\s'";]* )"#;

/// Captures the inside of `'it''s'` or `"x"`. A shell or JSON may have escaped the quotes, as `\'` or `'"'"'`.
const SQL_STRING: &str = r#"(?: '"'"' ([^'\n]+) | \\' ([^'\n]+) \\' | [Ee]?' ((?:[^'\n]|'')+) ' | \\?" ([^"\\\n]+) )"#;

/// Compiles a built-in expression. White space in it is ignored, and classes such as `\w` and `\b` are ASCII only,
/// which makes it quick to compile and to run.
pub fn compile(expression: &str) -> Regex {
    RegexBuilder::new(&expand(expression))
        .unicode(false)
        .build()
        .expect("the expressions are fixed, and tested")
}

pub fn compile_set<'a>(expressions: impl Iterator<Item = &'a str>) -> RegexSet {
    RegexSetBuilder::new(expressions.map(expand))
        .unicode(false)
        .build()
        .expect("the expressions are fixed, and tested")
}

fn expand(expression: &str) -> String {
    let mut expanded = format!("(?x){expression}");
    for (name, piece) in PIECES {
        expanded = expanded.replace(name, piece);
    }
    expanded
}

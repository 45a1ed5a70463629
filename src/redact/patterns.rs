//! The secrets that one regular expression can find, by their own form or by the syntax around them.
//!
//! In each pattern the first group is the secret, and in each example the secret is between `«` and `»`. A new pattern
//! needs a constant here, a place in [`ALL`], and a fragment in `prefilter`. A test checks every example against both.

use std::sync::LazyLock;

use regex::Regex;

use super::names::SECRET_NAME_ENDING;

struct Pattern {
    /// It may use `{SECRET_NAME_ENDING}` and `{API_TOKEN}`, which stand for those constants.
    regex: &'static str,
    #[cfg_attr(not(test), expect(dead_code, reason = "the examples are for readers and tests"))]
    examples: &'static [&'static str],
}

/// The patterns in the order in which they are applied.
const ALL: &[Pattern] = &[
    URL_PASSWORD,
    AUTHORIZATION_HEADER,
    BEARER_TOKEN,
    PEM_PRIVATE_KEY,
    URL_PASSWORD_WITH_SLASH,
    URL_TOKEN_AS_USER,
    PASSWORD_AFTER_OPTION_OR_KEYWORD,
    CHPASSWD_INPUT,
    PHP_DEFINE,
    CURL_USER,
    SQL_PASSWORD,
    XML_ELEMENT,
    NAME_VALUE_PAIR,
    SLACK_WEBHOOK,
    PASSWORD_HASH,
    KNOWN_API_TOKEN,
];

const URL_PASSWORD: Pattern = Pattern {
    regex: r"(?i)[a-z0-9+]://[^\s/:@]*:([^\s/]+)@",
    examples: &["https://ops:«p@ss»@example.invalid/repo.git"],
};

const AUTHORIZATION_HEADER: Pattern = Pattern {
    regex: r#"(?ix)
        \b authorization \\?["']? \s* [:=] \s* \\?["']?
        (?:bearer|basic|digest|token|negotiate|ntlm) \ +
        ([^\s"'\\]+)"#,
    examples: &["Authorization: Basic «b3BzOng=»", r#"{"authorization": "token «abc»"}"#],
};

const BEARER_TOKEN: Pattern = Pattern {
    regex: r"\bBearer +([A-Za-z0-9._~+/=-]{20,})",
    examples: &["Bearer «0123456789abcdefghij»"],
};

/// A key whose end was cut off is masked up to the end of the text.
const PEM_PRIVATE_KEY: Pattern = Pattern {
    regex: r"(?s)-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----\s*(.+?)\s*(?:-----END |\z)",
    examples: &["-----BEGIN RSA PRIVATE KEY-----\n«b3BlbnNz»\n-----END RSA PRIVATE KEY-----"],
};

/// The password may not begin with a digit, since `https://host:8443/users/@ops` has a port there.
const URL_PASSWORD_WITH_SLASH: Pattern = Pattern {
    regex: r"(?i)[a-z0-9+]://[a-z0-9_.-]+:([^\s0-9@][^\s@]{0,100})@",
    examples: &["postgres://ops:«a/b»@db"],
};

const URL_TOKEN_AS_USER: Pattern = Pattern {
    regex: r"https?://([A-Za-z0-9_-]{20,})@",
    examples: &["https://«0123456789abcdefghij»@example.invalid/repo.git"],
};

/// A short option such as `-p` means a password only to some programs, so each is named. `[^\n|;&]` keeps the option
/// within the same shell command.
const PASSWORD_AFTER_OPTION_OR_KEYWORD: Pattern = Pattern {
    regex: r#"(?x)
        (?: sshpass\ +-p\ *
          | (?:^|[\s;|&"'(]|bin/) (?:mysql|mariadb)[a-z]*\  (?:[^\n|;&]{0,200}?\ )? -p
          | \b(?:docker|podman|helm\ registry)\ login\  (?:[^\n|;&]{0,200}?\ )? -p\ +
          | \bredis-cli\  (?:[^\n|;&]{0,200}?\ )? -a\ +
          | (?: \b(?:requirepass|masterauth|auth_pass|bindpw|rootpw) | -(?:store|key)pass )\ +
          | -pass(?:in|out)?\ +pass:
          | (?i:;\ *pwd=)
          | \bpsk=
          | \blogin\ \S+\s+password\ +
        )
        ( '[^'\n]+' | "[^"\n]+" | [^\s'";]+ )"#,
    examples: &[
        "sshpass -p «hunter» ssh web1",
        "mysqldump -u root -p«hunter» shop",
        "docker login -u ops -p «hunter»",
        "redis-cli -h cache -a '«two words»'",
        "requirepass «hunter»",
        "keytool -storepass «hunter»",
        "openssl rsa -passin pass:«hunter»",
        "Server=db;Pwd=«hunter»;Port=1",
        "psk=«hunter»",
        "machine db login ops password «hunter»",
    ],
};

const CHPASSWD_INPUT: Pattern = Pattern {
    regex: r#"\becho +["']?[^\s:"']+:([^\s"']+)["']? *\| *(?:sudo )?chpasswd"#,
    examples: &["echo 'ops:«hunter»' | sudo chpasswd"],
};

const PHP_DEFINE: Pattern = Pattern {
    regex: r#"(?i)\bdefine\( *["'][a-z0-9_]*{SECRET_NAME_ENDING}["'], *('[^'\n]+'|"[^"\n]+")"#,
    examples: &["define('DB_PASSWORD', '«hunter»');"],
};

const CURL_USER: Pattern = Pattern {
    regex: r#"\bcurl\b[^\n|;&]{0,300}?(?: -[a-zA-Z]*u|--user)[ =]?["']?[^\s:"']+:([^\s"']+)"#,
    examples: &["curl -sSu ops:«hunter» example.invalid", "curl --user=ops:«hunter»"],
};

const SQL_PASSWORD: Pattern = Pattern {
    regex: r"(?:(?i:IDENTIFIED (?:WITH \S+ )?BY)|PASSWORD) +\\?'([^'\n]+)'",
    examples: &[
        "CREATE USER ops IDENTIFIED BY '«hunter»'",
        "ALTER ROLE ops PASSWORD '«hunter»'",
    ],
};

const XML_ELEMENT: Pattern = Pattern {
    regex: r"(?i)<[a-z_.-]*(?:password|secret|token)>([^<\n]+)</",
    examples: &["<db.password>«hunter»</db.password>"],
};

/// The pair may be YAML, JSON or a Python dictionary, and its second line may have a diff's `+` or `-` in front.
const NAME_VALUE_PAIR: Pattern = Pattern {
    regex: r#"(?ix)
        \b(?:name|key) ["']? \ *[:=]\ * u?["']? [a-z0-9_.-]*{SECRET_NAME_ENDING} ["']?
        \s* [,\n] [\s+-]*
        u?["']? value ["']? \ *[:=]\ * u?
        ( '[^'\n]+' | "[^"\n]+" | [^\s,}]+ )"#,
    examples: &[
        "- name: DB_PASSWORD\n  value: «hunter»",
        "{u'key': u'api_token', u'value': u'«a b»'}",
    ],
};

const SLACK_WEBHOOK: Pattern = Pattern {
    regex: r"hooks\.slack\.com/services/([A-Za-z0-9/]{20,})",
    examples: &["hooks.slack.com/services/«TEXAMPLE/BEXAMPLE/example»"],
};

/// These are the hashes of `/etc/shadow`: MD5, SHA-256, SHA-512, yescrypt, bcrypt and Argon2.
const PASSWORD_HASH: Pattern = Pattern {
    regex: r"(\$(?:[156y]|2[aby]|argon2i?d?)\$[A-Za-z0-9./$=,+]{20,})",
    examples: &["ops:«$6$salt$0123456789abcdefghij»:19000"],
};

const KNOWN_API_TOKEN: Pattern = Pattern {
    regex: r"\b({API_TOKEN})",
    examples: &["«plg_0123456789abcdef»", "«eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.»"],
};

/// Matches a token whose issuer gives it a known prefix, such as playlog's own `plg_0123456789abcdef`.
pub const API_TOKEN: &str = r"(?x:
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

/// The built-in patterns, in the order in which they are to be applied.
pub fn compiled() -> &'static [Regex] {
    static COMPILED: LazyLock<Vec<Regex>> = LazyLock::new(|| ALL.iter().map(Pattern::compile).collect());
    &COMPILED
}

impl Pattern {
    fn compile(&self) -> Regex {
        let expanded = self
            .regex
            .replace("{SECRET_NAME_ENDING}", SECRET_NAME_ENDING)
            .replace("{API_TOKEN}", API_TOKEN);
        // With a Unicode word boundary, the regex crate would leave its fastest engine on any text that is not ASCII.
        let with_ascii_boundaries = expanded.replace(r"\b", r"(?-u:\b)");
        Regex::new(&with_ascii_boundaries).expect("the patterns are fixed, and tested")
    }
}

/// Each example, with the compiled pattern that it belongs to.
#[cfg(test)]
pub fn examples() -> Vec<(&'static str, &'static Regex)> {
    let mut examples = Vec::new();
    for (pattern, regex) in ALL.iter().zip(compiled()) {
        assert!(!pattern.examples.is_empty(), "{regex} has no example");
        for &example in pattern.examples {
            examples.push((example, regex));
        }
    }
    examples
}

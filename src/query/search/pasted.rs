//! Finds the message in a line that a user copied from Ansible's output.
//!
//! What Ansible prints around a message is not stored, so searching for the whole line would find nothing.

use std::sync::LazyLock;

use regex::Regex;

/// Matches `"msg": "No package matches"`. The closing quote may be missing, since a paste can end anywhere.
static JSON_MESSAGE: LazyLock<Regex> =
    LazyLock::new(|| compile(r#""(?:msg|stderr|module_stderr|reason)": "((?:[^"\\]|\\.)+)"#));

/// Matches `"stdout": "3 tests failed"`.
static JSON_STDOUT: LazyLock<Regex> = LazyLock::new(|| compile(r#""stdout": "((?:[^"\\]|\\.)+)"#));

/// Matches `TASK [Install nginx] *****`.
static TASK_BANNER: LazyLock<Regex> = LazyLock::new(|| compile(r"(?:TASK|RUNNING HANDLER) \[(.*)\] \*"));

/// Matches `[ERROR]: Task failed: Module failed: No package matches` and `ERROR! No such file`.
static ERROR_LINE: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?:\[ERROR\]:|ERROR!) (?:Task failed: )?(?:(?:Module|Action) failed: )?(.*)"));

/// Matches `FAILED! => changed=false` with `msg: No package matches` on a later line, as results are printed in YAML.
static YAML_MESSAGE: LazyLock<Regex> =
    LazyLock::new(|| compile(r"(?s)(?:FAILED|UNREACHABLE)! =>.*?\bmsg: (?:[|>]-?\s+)?([^\n]*)"));

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the patterns are fixed")
}

/// Returns `None` if the text does not look like Ansible's output.
pub fn extract_message(typed: &str) -> Option<String> {
    for pattern in [&JSON_MESSAGE, &JSON_STDOUT] {
        let strings = json_strings(pattern, typed);
        if !strings.is_empty() {
            return Some(strings.join(" "));
        }
    }
    for pattern in [&TASK_BANNER, &ERROR_LINE, &YAML_MESSAGE] {
        if let Some(captures) = pattern.captures(typed) {
            return Some(captures[1].to_owned());
        }
    }
    None
}

/// Decodes what the pattern's group captures, at each match, as the inside of a JSON string. Invalid ones are left out.
fn json_strings(pattern: &Regex, typed: &str) -> Vec<String> {
    let mut strings = Vec::new();
    for captures in pattern.captures_iter(typed) {
        let quoted = format!("\"{}\"", &captures[1]);
        if let Ok(decoded) = serde_json::from_str(&quoted) {
            strings.push(decoded);
        }
    }
    strings
}

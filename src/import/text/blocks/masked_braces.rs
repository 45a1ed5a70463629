//! Restores the braces of a JSON payload in which GitHub Actions has masked them.
//!
//! GitHub masks each line of a secret by itself. If the secret is JSON on several lines, every brace in the log becomes
//! `***`, and so does a run of braces such as `{}` or `}}`.

use crate::model::json_string::string_length;

const MASK: &str = "***";
/// Deeper JSON is left as it is.
const MAX_DEPTH: usize = 256;

/// When one mask may have closed several objects, a key of these shows that the result's own fields go on.
const RESULT_KEYS: [&str; 12] = [
    "changed",
    "cmd",
    "failed_when_result",
    "invocation",
    "item",
    "module_stderr",
    "msg",
    "rc",
    "results",
    "stderr",
    "stdout",
    "unreachable",
];

enum Container {
    /// An object, with its latest key.
    Object(String),
    List,
}

pub struct MaskedBraces {
    /// The payload is on one line, where braces can stand side by side.
    is_compact: bool,
    open: Vec<Container>,
    expects_value: bool,
}

impl MaskedBraces {
    /// Returns `None` unless `payload`, which is the text on the result's own line, begins with a masked brace.
    pub fn starting_at(payload: &str) -> Option<Self> {
        let after_mask = payload.trim().strip_prefix(MASK)?;
        (after_mask.is_empty() || after_mask.starts_with('"')).then_some(Self {
            is_compact: !after_mask.is_empty(),
            open: Vec::new(),
            expects_value: true,
        })
    }

    pub fn restore(&mut self, line: &str) -> String {
        let mut restored = String::with_capacity(line.len());
        let mut rest = line.trim_end();
        while let Some(first) = rest.chars().next() {
            if let Some(after_mask) = rest.strip_prefix(MASK)
                && self.open.len() < MAX_DEPTH
            {
                self.restore_mask(after_mask, &mut restored);
                rest = after_mask;
                continue;
            }
            let length = if first == '"' {
                string_length(rest.as_bytes())
            } else {
                first.len_utf8()
            };
            let (token, after_token) = rest.split_at(length);
            self.follow(token, after_token);
            restored.push_str(token);
            rest = after_token;
        }
        restored
    }

    fn follow(&mut self, token: &str, after_token: &str) {
        match token {
            " " => {}
            ":" => self.expects_value = true,
            "," => self.expects_value = matches!(self.open.last(), Some(Container::List)),
            "[" if self.open.len() < MAX_DEPTH => self.open.push(Container::List),
            "]" => {
                self.open.pop();
                self.expects_value = false;
            }
            _ => {
                if after_token.starts_with(':')
                    && let Some(Container::Object(key)) = self.open.last_mut()
                {
                    token.trim_matches('"').clone_into(key);
                }
                self.expects_value = false;
            }
        }
    }

    fn restore_mask(&mut self, after_mask: &str, restored: &mut String) {
        if self.expects_value {
            restored.push('{');
            self.open.push(Container::Object(String::new()));
            self.expects_value = false;
            // In indented JSON, an object that has fields ends its line. So does an empty one that is the last value,
            // but that is too rare to tell apart.
            if after_mask.starts_with('"') || (after_mask.is_empty() && !self.is_compact) {
                return;
            }
        }
        self.close_object(restored);
        while self.is_compact && self.closes_another_object(after_mask) {
            self.close_object(restored);
        }
    }

    fn close_object(&mut self, restored: &mut String) {
        restored.push('}');
        self.open.pop();
    }

    /// Ansible sorts the keys of each object, so a key that would be out of order belongs to an outer one.
    fn closes_another_object(&self, after_mask: &str) -> bool {
        let Some(Container::Object(latest_key)) = self.open.last() else {
            return false;
        };
        let Some(from_key) = after_mask.strip_prefix(", ") else {
            return true;
        };
        if self.open.len() == 1 {
            return false;
        }
        if !from_key.starts_with('"') {
            return true;
        }
        let next_key = from_key[..string_length(from_key.as_bytes())].trim_matches('"');
        let is_only_in_objects = self.open.iter().all(|open| matches!(open, Container::Object(_)));
        let fits_result = matches!(&self.open[0], Container::Object(key) if key.as_str() < next_key);
        next_key <= latest_key.as_str() || (is_only_in_objects && fits_result && RESULT_KEYS.contains(&next_key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_come_back_where_they_were() {
        let braces = regex::Regex::new("[{}]+").unwrap();
        for json in [
            r#"{"changed": false, "msg": "no *** here"}"#,
            r#"{"ansible_facts": {"python": "/bin/python"}, "changed": false, "json": {}, "msg": "x"}"#,
            r#"{"invocation": {"module_args": {"name": "a", "use": "auto"}}, "msg": "x", "z": {"a": {}}}"#,
            r#"{"failures": [{"a": {"b": 1}}, {"c": {"d": []}}], "rc": 1}"#,
            "{\n    \"msg\": {\n        \"a\": {},\n        \"b\": [\n            {\n \"c\": 1\n }\n ]\n    }\n}",
        ] {
            let masked = braces.replace_all(json, MASK);
            let mut restorer = MaskedBraces::starting_at(masked.lines().next().unwrap()).unwrap();
            let restored: Vec<_> = masked.lines().map(|line| restorer.restore(line)).collect();
            assert_eq!(restored.join("\n"), json);
        }
    }
}

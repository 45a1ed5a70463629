//! A name to look for, or a pattern of names.

use wildmatch::WildMatch;

#[derive(Clone, Debug)]
pub struct Pattern {
    pub text: String,
    /// An exact pattern matches only the whole of the very same text. Otherwise `*` and `?` are wildcards.
    pub is_exact: bool,
}

impl Pattern {
    pub fn exact(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            is_exact: true,
        }
    }

    pub fn has_wildcard(&self) -> bool {
        !self.is_exact && contains_wildcard(&self.text)
    }

    /// Matches as the database does: only a pattern with a wildcard ignores ASCII case.
    pub fn matches(&self, text: &str) -> bool {
        if !self.has_wildcard() {
            return self.text == text;
        }
        WildMatch::new(&self.text.to_ascii_lowercase()).matches(&text.to_ascii_lowercase())
    }

    /// The name, if the patterns are one name without a wildcard.
    pub fn only_name(patterns: &[Self]) -> Option<&str> {
        match patterns {
            [pattern] if !pattern.has_wildcard() => Some(&pattern.text),
            _ => None,
        }
    }

    /// Whether the text passes a filter, which it does if there are no patterns.
    pub fn allow(patterns: &[Self], text: &str) -> bool {
        patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(text))
    }
}

pub fn contains_wildcard(text: &str) -> bool {
    text.contains(['*', '?'])
}

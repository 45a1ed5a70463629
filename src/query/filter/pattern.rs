//! A name to look for, or a pattern of names.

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
        !self.is_exact && self.text.contains(['*', '?'])
    }
}

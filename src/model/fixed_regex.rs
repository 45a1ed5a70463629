//! A regular expression that can be declared as a `static`, and is compiled when it is first used.

use std::ops::Deref;
use std::sync::OnceLock;

use regex::Regex;

pub struct FixedRegex {
    source: &'static str,
    compiled: OnceLock<Regex>,
}

impl FixedRegex {
    pub const fn new(source: &'static str) -> Self {
        Self {
            source,
            compiled: OnceLock::new(),
        }
    }
}

impl Deref for FixedRegex {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        self.compiled
            .get_or_init(|| Regex::new(self.source).expect("a pattern in the source is valid"))
    }
}

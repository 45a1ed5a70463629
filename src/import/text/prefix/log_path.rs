//! Reads the prefix that Ansible itself writes before each record of its `log_path` file.

use super::tokens::MAX_PREFIX_BYTES;
use crate::model::fixed_regex::FixedRegex;

/// Matches `2025-05-01 09:00:00,123 p=411 u=ops n=ansible INFO| `, and the forms of older versions. Ansible 2.18 added
/// the level. The names of other loggers may hold spaces.
static PREFIX: FixedRegex = FixedRegex::new(
    r"(?x)
    ^ [0-9]{4}-[0-9]{2}-[0-9]{2} [\ T] [0-9]{2}:[0-9]{2}:[0-9]{2} (?:[.,][0-9]+)?
    \ p=(?<first>\S+) \ u=(?<second>\S*)
    \ (?: n=[^|]*\|(?:\ |$) | \|\ {0,2} )",
);

pub struct LogPathPrefix<'a> {
    /// The line from the prefix on, which begins with the time.
    pub from_time: &'a str,
    pub process_id: &'a str,
    pub user: &'a str,
    pub rest: &'a str,
}

impl<'a> LogPathPrefix<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        if !text.starts_with(|first: char| first.is_ascii_digit()) {
            return None;
        }
        let found = PREFIX.captures(&text[..text.floor_char_boundary(MAX_PREFIX_BYTES)])?;
        let mut prefix = Self {
            from_time: text,
            process_id: found.name("first")?.as_str(),
            user: found.name("second")?.as_str(),
            rest: &text[found.get_match().end()..],
        };

        // Ansible 2.9.0 to 2.9.2 swap the process and the user, and write only one space before the message.
        if !is_number(prefix.process_id) {
            std::mem::swap(&mut prefix.process_id, &mut prefix.user);
            let has_taken_indent = found.get_match().as_str().ends_with("  ");
            prefix.rest = &text[found.get_match().end() - usize::from(has_taken_indent)..];
        }
        is_number(prefix.process_id).then_some(prefix)
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_prefix_of_every_version_is_read() {
        for prefix in [
            "2025-05-01 09:00:00,123 p=411 u=ops n=ansible INFO| ",
            "2021-05-01 09:00:00,123 p=411 u=ops n=ansible | ",
            "2019-12-01 09:00:00,123 p=ops u=411 | ",
            "2017-03-01 09:00:00,123 p=411 u=ops |  ",
        ] {
            let line = format!("{prefix} [WARNING]: late");
            let found = LogPathPrefix::parse(&line).unwrap();
            assert_eq!(
                [found.process_id, found.user, found.rest],
                ["411", "ops", " [WARNING]: late"]
            );
        }
    }
}

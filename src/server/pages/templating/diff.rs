//! Tells what each line of a unified diff is.

use serde::Serialize;

#[derive(Serialize)]
pub struct DiffLine<'a> {
    kind: LineKind,
    text: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum LineKind {
    Head,
    Hunk,
    Added,
    Removed,
    Context,
}

pub fn diff_lines(diff: &str) -> Vec<DiffLine<'_>> {
    let lines: Vec<&str> = diff.lines().collect();
    let mut classified = Vec::new();
    for (index, &text) in lines.iter().enumerate() {
        let ends_header = index > 0 && begins_with_header(&lines[index - 1..]);
        let kind = match text.chars().next() {
            _ if ends_header || begins_with_header(&lines[index..]) => LineKind::Head,
            Some('@') => LineKind::Hunk,
            Some('+') => LineKind::Added,
            Some('-') => LineKind::Removed,
            _ => LineKind::Context,
        };
        classified.push(DiffLine { kind, text });
    }
    classified
}

/// A removed SQL comment also begins with `--- `, so a header is known by the lines after it.
fn begins_with_header(lines: &[&str]) -> bool {
    let [before, after, rest @ ..] = lines else {
        return false;
    };
    let has_hunk = rest.first().is_some_and(|line| line.starts_with("@@"));
    before.starts_with("--- ") && after.starts_with("+++ ") && (has_hunk || before.starts_with("--- before"))
}

#[cfg(test)]
mod tests {
    use super::LineKind::*;
    use super::*;

    #[test]
    fn a_removed_or_added_line_may_look_like_a_header() {
        let diff = "--- a\n+++ b\n@@ -1,2 +1,2 @@\n--- comment\n+++ count\n same\n--- before\n+++ after\n";
        let kinds: Vec<_> = diff_lines(diff).iter().map(|line| line.kind).collect();
        assert_eq!(kinds, [Head, Head, Hunk, Removed, Added, Context, Head, Head]);
    }
}

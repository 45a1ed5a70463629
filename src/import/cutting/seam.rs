//! Joins the two ends of a text, so that no secret is parted from the name or the marker by which masking finds it.

use crate::model::fixed_regex::FixedRegex;

const GAP: &str = "\n…\n";
/// The end starts at the least indented of this many lines, which is not the inside of a nested value.
const CANDIDATE_LINES: usize = 100;
/// In one long line, a secret is taken to lie within this distance of its name.
const SECRET_REACH: usize = 512;
/// The body of a private key is shorter than this.
const MAX_KEY_BYTES: usize = 16 * 1024;

/// Matches a sign that a secret may follow, such as the `pass` of `--password` or the `://` of a URL.
static SECRET_SIGN: FixedRegex =
    FixedRegex::new(r"(?i-u)pass|pwd|secret|token|key|auth|cred|cookie|bearer|://| -[a-z]");

/// Keeps about `limit` bytes of a longer text, half from each end.
pub fn cut_text(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let head = &text[..text.floor_char_boundary(limit / 2)];
    let tail = &text[text.ceil_char_boundary(text.len() - limit / 2)..];
    join_ends(head, tail)
}

/// `head` may stop anywhere, and `tail` may start anywhere.
pub fn join_ends(head: &str, tail: &str) -> String {
    format!("{}{GAP}{}", safe_head(head), after_key_body(safe_tail(tail)))
}

fn safe_head(head: &str) -> &str {
    if let Some((whole_lines, _cut_line)) = head.rsplit_once('\n') {
        return whole_lines;
    }

    let mut end = head.len();
    loop {
        let reach_start = head.floor_char_boundary(end.saturating_sub(SECRET_REACH));
        let reach = &head[reach_start..end];
        match SECRET_SIGN.find(reach) {
            Some(sign) => end = reach_start + sign.start(),
            None => return &head[..reach.rfind(' ').map_or(end, |space| reach_start + space)],
        }
    }
}

fn safe_tail(tail: &str) -> &str {
    let line_starts = tail.match_indices('\n').map(|(position, _)| position + 1);
    let candidates = line_starts.take(CANDIDATE_LINES).map(|start| &tail[start..]);
    let with_text = candidates.filter(|rest| !rest.lines().next().unwrap_or_default().trim().is_empty());
    if let Some(whole_lines) = with_text.min_by_key(|rest| indent_of(rest)) {
        return whole_lines;
    }

    // The sign of a secret may be just before the tail, so the tail's start is treated as one.
    let mut last_sign_end = 0;
    for sign in SECRET_SIGN.find_iter(tail) {
        if sign.start() >= last_sign_end + 2 * SECRET_REACH {
            break;
        }
        last_sign_end = sign.end();
    }
    let rest = &tail[tail.ceil_char_boundary(last_sign_end + SECRET_REACH)..];
    match rest.find(' ') {
        Some(space) if space < SECRET_REACH => &rest[space + 1..],
        _ => rest,
    }
}

/// A diff's sign counts as indentation.
fn indent_of(text: &str) -> usize {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    text.len() - unsigned.trim_start_matches([' ', '\t']).len()
}

/// Skips the rest of a private key whose BEGIN line was cut away.
fn after_key_body(tail: &str) -> &str {
    let reach = &tail[..tail.floor_char_boundary(MAX_KEY_BYTES)];
    match reach.find("-----END ") {
        Some(end_line) if !reach[..end_line].contains("-----BEGIN ") => &tail[end_line..],
        _ => tail,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_never_starts_between_a_name_and_its_secret() {
        for unit in [
            "password = one hunter\n".to_owned(),
            "  token: |\n    hunter\n    hunter\n".to_owned(),
            "-----BEGIN PRIVATE KEY-----\nhunter\nhunter\n-----END PRIVATE KEY-----\n".to_owned(),
            format!("login --password hunter {}", "and so on ".repeat(150)),
        ] {
            let (name, _) = unit.split_once("hunter").unwrap();
            let text = unit.repeat(1000);
            for limit in (8000..8000 + 2 * unit.len()).step_by(2) {
                let cut = cut_text(&text, limit);
                let (_, tail) = cut.split_once(GAP).unwrap();
                let (before_first_secret, _) = tail.split_once("hunter").unwrap();
                assert!(before_first_secret.ends_with(name), "{name} at {limit}");
            }
        }
    }

    #[test]
    fn the_head_of_one_line_does_not_stop_inside_a_secret() {
        let text = format!("fetch https://ops:hunter@db {}", "x".repeat(100));
        assert_eq!(cut_text(&text, 44), "fetch\n…\n");
    }
}

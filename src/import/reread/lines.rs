//! Reads a log's lines as release 0.1.0 did, and guesses what a run that began at each of them was known by.
//!
//! Stored fingerprints depend on this, so it must not follow changes to the parser.

use std::io::{self, BufRead, BufReader, Read};

use crate::event_io::capped::Capped;
use crate::import::content::{decode_to_utf8, decompress};
use crate::model::fixed_regex::FixedRegex;
use crate::model::limits::{MAX_IMPORT_BYTES, MIB};

const MAX_LINE_BYTES: usize = 16 * MIB;
/// Lines are given in lots, so that the store is asked about many at once.
const MAX_LINES_PER_LOT: usize = 4000;
const MAX_BYTES_PER_LOT: usize = 4 * MIB;
/// A longer line is taken for no banner.
const MAX_BANNER_BYTES: usize = 4096;

/// Matches a note that Jenkins hides in concealed text.
static JENKINS_NOTE: FixedRegex = FixedRegex::new("\x1b\\[8mha:[^\x1b]*\x1b\\[0m");
/// Captures what follows the first word of a banner.
static BANNER: FixedRegex = FixedRegex::new(r"(?:PLAY|TASK:?|HANDLER|NOTIFIED:|GATHERING) (?<rest>.*)");
/// Captures a row of stars that other text follows at once.
static STARS_BEFORE_TEXT: FixedRegex = FixedRegex::new(r" (?<stars>\*{3,})[^* \]]");
/// Captures the host of `ok: [web1]` and of `web1 | SUCCESS`.
static RESULT: FixedRegex =
    FixedRegex::new(r"[a-z]: \[(?<host>[^\] ]+)|(?<ad_hoc_host>[^ ]+) \| (?:[A-Z]{6,}|success|FAILED)");

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Banner,
    RecapBanner,
    Other,
}

pub struct OldLine {
    pub number: u64,
    /// The text without terminal codes, but with any prefixes. It is not blank.
    pub text: String,
    pub shape: Shape,
    /// The openings that a run which began here may have had.
    pub openings: Vec<String>,
}

pub struct OldLineReader<'a> {
    input: Box<dyn BufRead + 'a>,
    number: u64,
}

impl<'a> OldLineReader<'a> {
    pub fn new(input: impl Read + 'a) -> io::Result<Self> {
        let text = decode_to_utf8(Capped::new(decompress(input)?, MAX_IMPORT_BYTES));
        Ok(Self {
            input: Box::new(BufReader::new(text)),
            number: 0,
        })
    }

    /// Gives an empty list at the end of the input, and at an error.
    pub fn next_lines(&mut self) -> Vec<OldLine> {
        let mut lines = Vec::new();
        let mut byte_count = 0;
        while lines.len() < MAX_LINES_PER_LOT && byte_count < MAX_BYTES_PER_LOT {
            let Ok(Some(bytes)) = self.next_bytes() else {
                self.input = Box::new(io::empty());
                break;
            };
            // A carriage return ends a line too, but the next has the same number.
            for piece in bytes.split(|&byte| byte == b'\r') {
                let text = plain_text(piece);
                if !text.trim().is_empty() {
                    byte_count += text.len();
                    lines.push(OldLine::new(self.number, text));
                }
            }
        }
        lines
    }

    fn next_bytes(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        let mut limited = self.input.by_ref().take(MAX_LINE_BYTES as u64);
        if limited.read_until(b'\n', &mut bytes)? == 0 {
            return Ok(None);
        }
        if bytes.pop_if(|last| *last == b'\n').is_none() {
            self.input.skip_until(b'\n')?;
        }
        self.number += 1;
        Ok(Some(bytes))
    }
}

fn plain_text(bytes: &[u8]) -> String {
    let (text, _had_errors) = encoding_rs::UTF_8.decode_with_bom_removal(bytes);
    if !text.contains(['\x1b', '\x08']) {
        return text.into_owned();
    }
    let marked = JENKINS_NOTE.replace_all(&text, "").replace('\x08', "\u{fffd}");
    anstream::adapter::strip_str(&marked).to_string()
}

impl OldLine {
    /// Splits `TASK [a] ***ok: [web1]` into the banner and the line that is glued to it, which were digested apart.
    pub fn split_glued_line(&self) -> Option<(&str, &str)> {
        if self.shape == Shape::Other {
            return None;
        }
        let stars = STARS_BEFORE_TEXT.captures(&self.text)?.name("stars")?;
        Some(self.text.split_at(stars.end()))
    }

    fn new(number: u64, text: String) -> Self {
        let head = &text[..text.floor_char_boundary(MAX_BANNER_BYTES)];
        let mut shape = Shape::Other;
        let mut openings = Vec::new();

        if let Some(banner) = BANNER.captures(head) {
            let rest = &banner["rest"];
            shape = if rest.starts_with("RECAP") {
                Shape::RecapBanner
            } else {
                Shape::Banner
            };
            openings = names_in_banner(rest);
        } else if head.contains("ok=") || head.contains("ERROR") || head.contains("included: ") {
            openings.push(String::new());
        } else if let Some(result) = RESULT.captures(head) {
            let host = result.name("host").or(result.name("ad_hoc_host"));
            openings.extend(host.map(|host| host.as_str().to_owned()));
        }
        Self {
            number,
            text,
            shape,
            openings,
        }
    }
}

/// The names that may have been read from `[web] *****`, which is a banner without its first word.
fn names_in_banner(rest: &str) -> Vec<String> {
    let title = rest.trim_end().trim_end_matches('*').trim_end();
    let title = title.strip_suffix(" [CHECK MODE]").unwrap_or(title);
    let mut names = match (title, title.strip_prefix('[')) {
        ("RECAP", _) => vec![""],
        ("FACTS", _) => vec!["Gathering Facts"],
        (_, None) => vec![title],
        (_, Some(rest)) => match rest.strip_suffix(']') {
            Some(name) => vec![name],
            // Whatever follows the bracket was either read as a part of the name, or stood outside the banner.
            None => vec![rest, rest.rsplit_once(']').map_or(rest, |(name, _)| name)],
        },
    };
    if let Some((before_stars, _)) = title.split_once("] ***") {
        names.extend(before_stars.strip_prefix('['));
    }
    if title.starts_with("RECAP ") {
        names.push("");
    }

    let tidy = |name: &str| name.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut names: Vec<String> = names.into_iter().map(tidy).collect();
    names.dedup();
    names
}

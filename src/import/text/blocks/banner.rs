//! Reads the banners that take more than one line: those with line breaks in their name, and those drawn by cowsay.

use super::block::{Block, Verdict};
use crate::import::text::entry::{Entry, Framing};
use crate::import::text::grammar::{LineKind, parse_title};
use crate::import::text::line::Line;
use crate::model::fixed_regex::FixedRegex;

const MAX_BANNER_LINES: usize = 50;

/// Matches a line of text in a cowsay balloon: `< PLAY [web] >`, `/ TASK [add the \` or `\ virtual host] /`.
static BALLOON_TEXT: FixedRegex = FixedRegex::new(r"^[</|\\(] (?<text>.*) [>\\|/)]$");

/// A banner whose name has line breaks in it, or whose end a terminal cut off.
pub struct MultiLineBannerBlock {
    title: String,
    /// The lines that followed showed that this is really a banner.
    is_confirmed: bool,
}

impl MultiLineBannerBlock {
    pub fn new(first_line: &str) -> Self {
        Self {
            title: first_line.to_owned(),
            is_confirmed: false,
        }
    }

    fn add_title_line(&mut self, text: &str) {
        self.title.push('\n');
        self.title.push_str(text);
    }
}

impl Block for MultiLineBannerBlock {
    fn offer(&mut self, line: &Line, held: &[Line]) -> Verdict {
        let kind = line.kind_in_block();
        let text = line.text.trim_end();
        let before_stars = text.trim_end_matches('*');

        let ends_like_banner = text.ends_with("***") && before_stars.ends_with("] ");
        if ends_like_banner && !matches!(kind, LineKind::Banner { .. }) {
            for held_line in held {
                self.add_title_line(&held_line.text);
            }
            self.add_title_line(before_stars.trim_end());
            self.is_confirmed = true;
            return Verdict::AcceptAsLast;
        }
        if held.len() < MAX_BANNER_LINES && !line.starts_record() && !kind.starts_entry() {
            return Verdict::Hold;
        }

        // The banner's end is missing. If an entry follows directly, it still counts as a banner, since otherwise the
        // results under it would go to the previous task.
        self.is_confirmed = kind.starts_entry() && held.iter().all(Line::is_blank);
        self.title = format!("{}]", self.title.trim_end());
        Verdict::Reject
    }

    fn into_entry(self: Box<Self>) -> Entry {
        match parse_title(&self.title, Framing::Bare) {
            Some(banner) if self.is_confirmed => Entry::Banner(banner),
            _ => Entry::unread(&self.title),
        }
    }
}

/// A cowsay balloon that holds a banner's title, and the animal that is drawn under it.
#[derive(Default)]
pub struct BalloonBlock {
    title_lines: Vec<String>,
    has_bottom_edge: bool,
    drawing_lines: usize,
}

impl BalloonBlock {
    fn offer_balloon_line(&mut self, text: &str) -> Verdict {
        if text.starts_with("---") {
            self.has_bottom_edge = true;
            return Verdict::Accept;
        }
        let Some(found) = BALLOON_TEXT.captures(text) else {
            return Verdict::Reject;
        };
        self.title_lines.push(found["text"].trim().to_owned());
        Verdict::Accept
    }

    /// A blank line ends the drawing.
    fn offer_drawing_line(&mut self, line: &Line) -> Verdict {
        self.drawing_lines += 1;
        if line.is_blank() {
            return Verdict::AcceptAsLast;
        }
        // A row of underscores in the animal looks like the top of another balloon.
        let is_underscores = line.text.trim_start().starts_with('_');
        if line.kind_in_block().starts_entry() && !is_underscores {
            return Verdict::Reject;
        }
        Verdict::Accept
    }
}

impl Block for BalloonBlock {
    fn offer(&mut self, line: &Line, _held: &[Line]) -> Verdict {
        if line.starts_record() || self.title_lines.len() + self.drawing_lines > MAX_BANNER_LINES {
            return Verdict::Reject;
        }
        if self.has_bottom_edge {
            self.offer_drawing_line(line)
        } else {
            self.offer_balloon_line(line.text.trim())
        }
    }

    fn into_entry(self: Box<Self>) -> Entry {
        match parse_title(&self.title_lines.join(" "), Framing::Framed) {
            Some(banner) if self.has_bottom_edge => Entry::Banner(banner),
            _ => Entry::Noise,
        }
    }
}

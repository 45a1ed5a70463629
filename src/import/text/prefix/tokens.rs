//! Reads the start of a line token by token, and reduces it to a key that the other lines of its program share.
//!
//! For example, `2024-05-01 09:00:00 [INFO] deploy:` has the key `<time> [ <level> ] deploy : `.

use jiff::tz::Offset;

use crate::import::text::times::{LogTime, TimeParser, time_length};
use crate::model::fixed_regex::FixedRegex;

/// No prefix is longer than this, and searching further would cost time on every long line.
pub const MAX_PREFIX_BYTES: usize = 400;
const MAX_PREFIX_TOKENS: usize = 64;

/// The placeholders in a key. No token is spelled like them, since each sign is a token by itself.
const TIME: &str = "<time>";
const LEVEL: &str = "<level>";
const NUMBER: &str = "<number>";
/// The key of `INFO[`.
const LEVEL_AND_BRACKET: &str = "<level> [ ";

/// In Packer's machine-readable output, the kind of a message follows this.
const PACKER_MESSAGE: &str = ",ui,";
/// Packer and Vagrant put this before some lines of a build, and spaces before the others.
const BUILD_ARROW: &str = "==>";
/// The words that say how severe a line is, or which of a program's outputs it was written to.
const LEVELS: [&str; 16] = [
    "trace", "debug", "verbose", "info", "normal", "notice", "warn", "warning", "err", "error", "severe", "crit",
    "critical", "fatal", "stdout", "stderr",
];

/// Matches the start of a line of Bamboo's, whose first word has the place of a level: `build<TAB>01-May-2024`.
static BAMBOO_LEVEL: FixedRegex = FixedRegex::new(r"^(?:build|simple|command)\t[0-9]");
/// Matches the start of a line of docker compose's, whose service may be named like a level: `debug  | `.
static SERVICE_NAME: FixedRegex = FixedRegex::new(r"^[a-z]+ +\|");
/// Matches a level of one letter, or the output that GitLab names after its time: `W` or `01O`.
static SHORT_LEVEL: FixedRegex = FixedRegex::new(r"^(?:[DEFIPW]|[0-9a-f]{2}[OE])$");
/// Matches a word that changes from line to line: `12.34`, `1m5s` or `L17`.
static VARYING_WORD: FixedRegex = FixedRegex::new(
    r"(?x)^(?:
        [0-9]+(?:\.[0-9]+)?                                 # a counter, or the seconds that have passed
      | (?:[0-9]+(?:\.[0-9]+)?(?:h|m|s|ms))+                # a duration
      | L[0-9]+                                             # a line number
      | [0-9]+(?:-[0-9]+){2} | [0-9]+(?:\.[0-9]+){2}        # a date in an order that is not known
    )$",
);
/// Matches the time of Zuul's console, which is in UTC and does not say so: `2018-05-01 09:00:00.123456 |`.
static ZUUL_TIME: FixedRegex = FixedRegex::new(r"^[0-9-]{10} [0-9:]{8}\.[0-9]{6} \|");

#[derive(Clone, Copy, PartialEq)]
enum Token {
    Time,
    Level,
    Number,
    Word,
    Sign(char),
}

/// The first tokens of a line, of which there may be none.
#[derive(Clone)]
pub struct Prefix<'a> {
    line: &'a str,
    /// Each token or its placeholder, with a space after it.
    pub key: String,
    /// Where in the line the last token ends.
    end: usize,
    last_token: Option<Token>,
    /// The length of the last token if it is a level, and otherwise 0.
    level_length: usize,
    token_count: usize,
    /// The line from the prefix's time on. A time with a date is preferred, and then the outermost one.
    from_time: Option<&'a str>,
    /// The number of times and levels, which show that a logger wrote the prefix.
    pub logger_token_count: usize,
    /// The prefix names a process, as in `ansible-pull[411]`.
    pub has_process_id: bool,
}

impl<'a> Prefix<'a> {
    pub fn empty(line: &'a str) -> Self {
        Self {
            line,
            key: String::new(),
            end: 0,
            last_token: None,
            level_length: 0,
            token_count: 0,
            from_time: None,
            logger_token_count: 0,
            has_process_id: false,
        }
    }

    /// The prefix as it is written.
    pub fn text(&self) -> &'a str {
        &self.line[..self.end]
    }

    /// The rest of the line, with any white space that follows the prefix.
    pub fn after(&self) -> &'a str {
        &self.line[self.end..]
    }

    /// Whether a space or the end of the line follows the prefix.
    pub fn has_gap(&self) -> bool {
        self.after().is_empty() || self.after().starts_with(char::is_whitespace) || self.is_before_continuation()
    }

    /// The number of spaces after the prefix. A level at its end counts too, since loggers pad levels to one width.
    pub fn gap_width(&self) -> usize {
        let spaces = self.after().chars().take_while(|letter| letter.is_whitespace()).count();
        self.level_length + spaces.max(1)
    }

    /// The text behind the prefix, without its indent.
    pub fn rest(&self) -> &'a str {
        let gap_length = usize::from(self.is_before_continuation());
        self.after()[gap_length..].trim_start()
    }

    /// The rest of the line without the character that parts it from the prefix, and without more spaces up to a gap of
    /// `width`. Any further spaces are an indent.
    pub fn after_gap(&self, width: usize) -> &'a str {
        let mut letters = self.after().chars();
        letters.next();
        let mut rest = letters.as_str();
        for _ in self.level_length + 1..width {
            rest = rest.strip_prefix(char::is_whitespace).unwrap_or(rest);
        }
        rest
    }

    /// GitLab writes `+` in place of the space when a line goes on from the one before.
    fn is_before_continuation(&self) -> bool {
        self.last_token == Some(Token::Level) && self.after().starts_with('+')
    }

    /// Whether the prefix looks like a program's, and not like the start of a sentence.
    pub fn is_regular(&self) -> bool {
        match self.last_token {
            None | Some(Token::Sign('"' | '\'' | '`' | '=' | '(' | '[' | '{' | '.')) => false,
            Some(Token::Word) => self.from_time.is_some() && self.has_gap(),
            Some(_) => self.has_gap() || self.logger_token_count > 0,
        }
    }

    pub fn time(&self, parser: &mut TimeParser) -> Option<LogTime> {
        let from_time = self.from_time?;
        let default_offset = ZUUL_TIME.is_match(from_time).then_some(Offset::UTC);
        parser.parse_start_of(from_time, default_offset)
    }

    /// Adds the line's next token. Returns false if there is none, or if the prefix is at its limit.
    pub fn grow(&mut self) -> bool {
        let rest = skip_spaces(self.without_teamcity_level());
        let start = self.line.len() - rest.len();
        let Some(first) = rest.chars().next() else {
            return false;
        };
        if start >= MAX_PREFIX_BYTES || self.token_count >= MAX_PREFIX_TOKENS {
            return false;
        }

        let head = &rest[..rest.floor_char_boundary(MAX_PREFIX_BYTES)];
        if let Some(length) = time_length(head).filter(|&length| self.can_be_time(&head[..length])) {
            self.note_time(rest, length);
            self.push(Token::Time, start, length);
        } else if first.is_alphanumeric() {
            let length = word_length(head);
            let token = self.classify_word(start, length);
            self.push(token, start, length);
        } else {
            self.push(Token::Sign(first), start, first.len_utf8());
        }
        true
    }

    /// TeamCity has a letter or a space between its time and a colon, and the two must give one key: `[09:00:00]W:`.
    fn without_teamcity_level(&self) -> &'a str {
        match self.after().as_bytes() {
            [b'A'..=b'Z' | b'i', b':', ..] if self.last_token == Some(Token::Sign(']')) => &self.after()[1..],
            _ => self.rest(),
        }
    }

    fn note_time(&mut self, from_time: &'a str, length: usize) {
        let is_better = match self.from_time {
            Some(earlier) => is_clock_only(earlier) && !is_clock_only(&from_time[..length]),
            None => true,
        };
        if is_better {
            self.from_time = Some(from_time);
        }
    }

    /// Behind a word, a number as long as the seconds since 1970 is likelier an id: `[job 1234567890]`.
    fn can_be_time(&self, time: &str) -> bool {
        time.contains(':') || self.last_token != Some(Token::Word)
    }

    /// Whether the prefix is that of a message in Packer's machine-readable output: `1714554000,,ui,say,`.
    pub fn is_packer_message(&self) -> bool {
        self.text().contains(PACKER_MESSAGE)
    }

    fn classify_word(&mut self, start: usize, length: usize) -> Token {
        let (before, from_word) = self.line.split_at(start);
        let (word, after) = from_word.split_at(length);
        if self.is_level(word, before, from_word) {
            return Token::Level;
        }
        if !word.contains(|letter: char| letter.is_ascii_digit()) || !VARYING_WORD.is_match(word) {
            return Token::Word;
        }

        // The numbers in `#8`, `job (2)`, `vm["101"]` and `sh[411]` tell programs apart. The one in `INFO[0003]` does not.
        let is_integer = word.bytes().all(|byte| byte.is_ascii_digit());
        let is_enclosed = after.starts_with([']', ')', '"']) && !self.key.ends_with(LEVEL_AND_BRACKET);
        // Some loggers write the process id between the time and the level.
        let next_word = after.split_whitespace().next().unwrap_or_default();
        let is_bare_process_id = self.last_token == Some(Token::Time) && is_level_word(next_word);
        if !is_integer || !(before.ends_with('#') || is_enclosed || is_bare_process_id) {
            return Token::Number;
        }
        let before_bracket = before.strip_suffix('[').unwrap_or_default();
        self.has_process_id |= before_bracket.ends_with(|letter: char| !letter.is_whitespace());
        Token::Word
    }

    fn is_level(&self, word: &str, before: &str, from_word: &str) -> bool {
        if is_level_word(word) {
            return self.last_token.is_some() || !SERVICE_NAME.is_match(from_word);
        }
        let is_short_level = word.len() <= 3 && SHORT_LEVEL.is_match(word);
        is_short_level || before.ends_with(PACKER_MESSAGE) || (before.is_empty() && BAMBOO_LEVEL.is_match(from_word))
    }

    fn push(&mut self, token: Token, start: usize, length: usize) {
        self.end = start + length;
        let text = &self.line[start..self.end];
        self.key.push_str(match token {
            Token::Time => TIME,
            Token::Level => LEVEL,
            Token::Number => NUMBER,
            // The loggers `deploy.stdout` and `deploy.stderr` are one program's.
            Token::Word => text
                .strip_suffix("stdout")
                .or(text.strip_suffix("stderr"))
                .unwrap_or(text),
            Token::Sign(_) => text,
        });
        self.key.push(' ');
        self.last_token = Some(token);
        self.level_length = if token == Token::Level { length } else { 0 };
        self.token_count += 1;
        self.logger_token_count += usize::from(matches!(token, Token::Time | Token::Level));
    }
}

/// Whether two keys would be the same without their digits, as those of `Thread-3` and `Thread-12` are.
pub fn differ_only_in_digits(one: &str, other: &str) -> bool {
    let is_kept = |byte: &u8| !byte.is_ascii_digit();
    one.bytes().filter(is_kept).eq(other.bytes().filter(is_kept))
}

/// Whether a key, or a part of one, has a time or a level.
pub fn has_logger_token(key: &str) -> bool {
    key.contains(TIME) || key.contains(LEVEL)
}

/// Whether two keys of a logger differ in one word, such as the name of the function that logged the line.
pub fn differ_in_one_logger_word(one: &str, other: &str) -> bool {
    let has_same_length = one.split(' ').count() == other.split(' ').count();
    let differences = one
        .split(' ')
        .zip(other.split(' '))
        .filter(|(first, second)| first != second);
    has_same_length && one.contains(LEVEL) && differences.count() == 1
}

fn is_level_word(word: &str) -> bool {
    LEVELS.iter().any(|level| level.eq_ignore_ascii_case(word))
}

fn skip_spaces(text: &str) -> &str {
    // `gh run view --log` leaves a byte order mark before the first time of each step.
    let text = text.trim_start_matches(|letter: char| letter.is_whitespace() || letter == '\u{feff}');
    text.strip_prefix(BUILD_ARROW).map_or(text, str::trim_start)
}

/// A word goes on over dots and hyphens that stand between its letters, as in `amazon-ebs.base` and `10.0.0.5`.
fn word_length(text: &str) -> usize {
    let is_word_part = |letter: char| letter.is_alphanumeric() || matches!(letter, '_' | '.' | '-');
    let length = text.find(|letter| !is_word_part(letter)).unwrap_or(text.len());
    text[..length].trim_end_matches(['.', '-']).len()
}

/// Whether a time begins with its hour, as in `9:00:00` or `19:00:00`.
fn is_clock_only(time: &str) -> bool {
    time.bytes().take(3).any(|byte| byte == b':')
}

//! The kinds of line that the grammar tells apart.

use crate::import::messages::Level;
use crate::import::text::entry::{Banner, BannerKind, Entry, Framing, PreambleLine, ResultLine};

pub enum LineKind<'a> {
    Blank,
    /// The line is a whole entry by itself.
    Entry(Entry),
    Banner {
        banner: Banner,
        /// Copying from a terminal can glue the next line to a banner's stars. This is that line, or else empty.
        glued_line: &'a str,
    },
    /// The start of a banner whose name goes on in the next line.
    BannerStart,
    /// A result, which an item's label or a payload may follow.
    ResultStart {
        result: ResultLine,
        after_host: &'a str,
    },
    /// An ad-hoc result, which the command's raw output follows.
    RawOutputStart {
        result: ResultLine,
        exit_code: i64,
    },
    /// A recap row that lacks some of today's counters. Its rest may have been wrapped onto the next line.
    RecapRowStart {
        host: &'a str,
    },
    /// A banner that only the `unixy` callback prints.
    UnixyHeading(Banner),
    UnixyResultStart {
        result: ResultLine,
        after_host: &'a str,
    },
    /// Zuul's announcement of a playbook.
    ZuulStart,
    NoticeStart {
        level: Level,
        text: &'a str,
    },
    DiffStart,
    /// The top edge of a cowsay balloon.
    BalloonStart,
    /// The banner of some other callback, with its title.
    OtherBanner(&'a str),
    JsonStart,
    /// Output of Ansible's that is of no interest.
    Noise,
    /// A shell prompt, a Markdown fence or a CI marker, which shows that Ansible's output has paused.
    OutsideAnsible,
    /// A question that ssh or Ansible has asked on the terminal. This is the entry that was printed right behind it.
    BehindPrompt(&'a str),
    Unknown,
}

impl LineKind<'_> {
    /// Whether the line is recognised as the start of one of Ansible's entries. Such a line ends any free text.
    pub fn starts_entry(&self) -> bool {
        matches!(
            self,
            Self::Entry(_)
                | Self::Banner { .. }
                | Self::RecapRowStart { .. }
                | Self::UnixyHeading(_)
                | Self::UnixyResultStart { .. }
                | Self::ZuulStart
                | Self::BehindPrompt(_)
                | Self::BannerStart
                | Self::ResultStart { .. }
                | Self::RawOutputStart { .. }
                | Self::NoticeStart { .. }
                | Self::DiffStart
                | Self::BalloonStart
        )
    }

    pub fn is_banner_of(&self, kind: BannerKind) -> bool {
        matches!(self, Self::Banner { banner, .. } if banner.kind == kind)
    }

    pub fn is_command(&self) -> bool {
        matches!(self, Self::Entry(Entry::Preamble(PreambleLine::Command(_))))
    }

    pub fn is_framed_banner(&self) -> bool {
        matches!(self, Self::Banner { banner, .. } if banner.framing == Framing::Framed)
    }

    /// Whether Ansible prints such a line only after a play has begun.
    pub fn continues_play(&self) -> bool {
        match self {
            Self::Banner { banner, .. } => {
                matches!(banner.kind, BannerKind::Task | BannerKind::Handler | BannerKind::Recap)
            }
            Self::ResultStart { result, .. } => !result.is_ad_hoc,
            Self::Entry(entry) => matches!(entry, Entry::Include(_) | Entry::Ignoring),
            _ => false,
        }
    }

    pub fn recap_row_host(&self) -> Option<&str> {
        match self {
            Self::Entry(Entry::RecapRow { host, .. }) => Some(host),
            Self::RecapRowStart { host } => Some(host),
            _ => None,
        }
    }

    pub fn is_recap_row(&self) -> bool {
        self.recap_row_host().is_some()
    }
}

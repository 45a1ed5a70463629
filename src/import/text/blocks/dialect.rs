//! Follows which callback's grammar a stream is in. Every way into and out of another grammar is here.

use super::unixy::UnixyHosts;
use crate::import::text::entry::{Banner, BannerKind, Framing};
use crate::import::text::grammar::{LineKind, parse_unixy_playbook};
use crate::import::text::line::{Grammar, Line};
use crate::import::text::zuul::{self, ZuulReader};

pub enum Dialect {
    Default(Signs),
    Unixy(UnixyHosts),
    /// Zuul's reader takes whole lines, and has no use for blocks.
    Zuul(Box<ZuulReader>),
}

/// What the default grammar has lately seen that may turn out to be the start of another.
#[derive(Default)]
pub struct Signs {
    /// The latest banner had no stars, and Zuul's have none.
    is_under_bare_banner: bool,
    /// The playbook in a line like unixy's first. Scripts print such lines too, so it counts only if a play follows.
    unixy_playbook: Option<Banner>,
}

impl Default for Dialect {
    fn default() -> Self {
        Self::Default(Signs::default())
    }
}

impl Dialect {
    pub fn grammar(&self) -> Grammar {
        match self {
            Self::Unixy(_) => Grammar::Unixy,
            _ => Grammar::Default,
        }
    }

    /// Follows a line that begins an entry, and so is no part of a block. Returns the banner of a playbook if the line
    /// shows that an earlier one was that.
    pub fn follow(&mut self, kind: &LineKind, line: &Line) -> Option<Banner> {
        match (&mut *self, kind) {
            (_, LineKind::ZuulStart) => *self = Self::Zuul(Box::default()),
            (_, LineKind::UnixyHeading(banner)) if banner.kind == BannerKind::Recap => *self = Self::default(),
            (Self::Default(signs), LineKind::UnixyHeading(_)) => {
                let playbook = signs.unixy_playbook.take();
                *self = Self::Unixy(UnixyHosts::default());
                return playbook;
            }
            (Self::Default(signs), LineKind::Banner { banner, .. }) => {
                signs.is_under_bare_banner = banner.framing == Framing::Bare;
                signs.unixy_playbook = None;
            }
            (Self::Default(signs), LineKind::Unknown) => {
                if signs.is_under_bare_banner && zuul::is_plain_result(&line.text) {
                    *self = Self::Zuul(Box::default());
                } else if let Some(playbook) = parse_unixy_playbook(line.text.trim()) {
                    signs.unixy_playbook = Some(playbook);
                }
            }
            (Self::Unixy(_), kind) if begins_other_output(kind) => *self = Self::default(),
            (Self::Unixy(hosts), LineKind::Banner { banner, .. } | LineKind::UnixyHeading(banner)) => {
                hosts.note_banner(banner.kind);
            }
            _ => {}
        }
        None
    }
}

/// Whether a line shows that a playbook of Zuul's was cut off, and that other output has begun. Zuul's own console has a
/// time on every line, and there such a line is only the message of a task.
pub fn interrupts_zuul(line: &Line) -> bool {
    line.time.is_none() && !zuul::is_command_output(&line.text) && begins_other_output(&line.kind())
}

fn begins_other_output(kind: &LineKind) -> bool {
    kind.is_command() || (kind.is_framed_banner() && kind.is_banner_of(BannerKind::Play))
}

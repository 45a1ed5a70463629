//! One run in a text log. It reads the run's entries and turns them into events.

mod ending;
mod identity;

use serde_json::Map;

use self::identity::opening_of;
use super::ad_hoc::AdHoc;
use super::guard::Guard;
use super::plays::Plays;
use super::recap::{RecapRowsRead, RecapTable};
use crate::import::draft::Draft;
use crate::import::found_run::UnreadLine;
use crate::import::messages::{Level, is_task_failure, new_notice};
use crate::import::task_errors::{ERROR_FIELD, TaskErrors};
use crate::import::text::entry::{
    Banner, BannerKind, Entry, EntryLines, Framing, LocatedEntry, ResultLine, UnreadText,
};
use crate::import::text::line::Grammar;
use crate::import::text::times::{LogTime, TimeParser};
use crate::model::fixed_regex::FixedRegex;
use crate::model::recap::Recap;
use crate::model::time::Time;

/// Matches `Origin: /srv/site.yml:12:7` in an error, and captures the file and line without the column.
static ERROR_ORIGIN: FixedRegex = FixedRegex::new(r"(?m)^Origin: (?<location>.+:[0-9]+):[0-9]+$");

/// How far a playbook has come in the log.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    /// No play has begun. An ad-hoc command stays in this phase.
    NoPlay,
    InPlay,
    /// The recap has begun.
    Recap,
}

pub struct TextRun {
    plays: Plays,
    pub first_line: u64,
    /// What the run begins with, in a form that stays the same however the text was cut or wrapped.
    opening: String,
    /// The first time that any line had.
    first_time: Option<LogTime>,
    last_at: Option<Time>,
    /// This is set once the recap has begun.
    recap: Option<RecapRowsRead>,
    /// The first row of a recap that began in the middle of a play. It may only be text in a damaged payload.
    row_without_banner: Option<UnreadLine>,
    has_play_banner: bool,
    /// The callback prints an ignored failure like any other.
    hides_ignoring: bool,
    guard: Guard,
    /// The recap of the run before, which may have been another playbook of the same command.
    pub previous_recap: Option<RecapTable>,
    /// The error that stopped Ansible. It is forgotten if the run turns out to go on.
    fatal_error: Option<String>,
    task_errors: TaskErrors,
    /// The run has something that prose about Ansible would not hold. If it never does, it is dropped.
    is_confirmed: bool,
}

impl TextRun {
    /// Prepares a run that begins with `first`, which must then be given to [`Self::read_entry`]. `module` is the one
    /// that an echoed ad-hoc command named.
    pub fn new(first: &LocatedEntry, module: Option<String>) -> Self {
        let ad_hoc = match &first.entry {
            Entry::Result(result) if result.is_ad_hoc => Some(AdHoc::new(module)),
            _ => None,
        };
        Self {
            plays: Plays::new(ad_hoc),
            first_line: first.lines.first_number,
            opening: opening_of(&first.entry),
            first_time: first.lines.time,
            last_at: None,
            recap: None,
            row_without_banner: None,
            has_play_banner: false,
            hides_ignoring: false,
            guard: Guard::default(),
            previous_recap: None,
            fatal_error: None,
            task_errors: TaskErrors::default(),
            // A notice begins a run only if it is known to be an error of Ansible's.
            is_confirmed: matches!(first.entry, Entry::Notice { .. }),
        }
    }

    pub fn draft(&mut self) -> &mut Draft {
        &mut self.plays.draft
    }

    pub fn expect_check_mode_markers(&mut self) {
        self.plays.has_check_mode_markers = true;
    }

    pub fn phase(&self) -> Phase {
        if self.recap.is_some() {
            Phase::Recap
        } else if self.plays.has_started() && !self.is_ad_hoc() {
            Phase::InPlay
        } else {
            Phase::NoPlay
        }
    }

    /// Whether a play or an ad-hoc command has begun, and no recap has been seen.
    pub fn is_under_way(&self) -> bool {
        self.plays.has_started() && self.recap.is_none()
    }

    pub fn is_ad_hoc(&self) -> bool {
        self.plays.ad_hoc.is_some()
    }

    /// Notes that results in the form of an ad-hoc command's are a playbook's.
    pub fn note_playbook(&mut self) {
        if let Some(ad_hoc) = &mut self.plays.ad_hoc {
            ad_hoc.is_playbook = true;
        }
    }

    /// Keeps the error that announces a failed result. Only a playbook's task has a file and a line as its origin.
    pub fn note_task_error(&mut self, error: &str) {
        self.task_errors.note_error(error);
        if ERROR_ORIGIN.is_match(error) {
            self.note_playbook();
        }
    }

    pub fn has_fatal_error(&self) -> bool {
        self.fatal_error.is_some()
    }

    /// Whether this run is an ad-hoc command that can still have this result.
    pub fn expects_ad_hoc_result(&self, result: &ResultLine) -> bool {
        let ad_hoc = self.plays.ad_hoc.as_ref();
        ad_hoc.is_some_and(|ad_hoc| ad_hoc.can_include(result))
    }

    pub fn has_ad_hoc_result_of(&self, host: &str) -> bool {
        let ad_hoc = self.plays.ad_hoc.as_ref();
        ad_hoc.is_some_and(|ad_hoc| ad_hoc.has_result_of(host))
    }

    /// Whether this run is in its recap, and can still have a row for this host.
    pub fn expects_recap_row(&self, host: &str) -> bool {
        let Some(recap) = &self.recap else { return false };
        let lacks_row = self.has_results_of(host) && !recap.rows.contains_key(host);
        lacks_row || recap.expects_row(host)
    }

    pub fn has_results_of(&self, host: &str) -> bool {
        self.plays.draft.has_results_of(host)
    }

    pub fn has_play_banner(&self) -> bool {
        self.has_play_banner
    }

    /// Whether Ansible has more of this run to print.
    pub fn awaits_more(&self) -> bool {
        match &self.recap {
            Some(recap) => recap.awaits_more(),
            None => self.plays.has_started(),
        }
    }

    pub fn note_blank_line(&mut self) {
        if let Some(recap) = &mut self.recap {
            recap.note_blank_line();
        }
    }

    /// Notes a line that looks like one of this run's reports, but was not among its entries.
    pub fn note_stray_line(&mut self, line: u64, unread: UnreadText) {
        self.guard.note_unread(line, unread, false, &mut self.plays.draft);
    }

    pub fn read_entry(&mut self, located: LocatedEntry, time_parser: &TimeParser) {
        let LocatedEntry { entry, lines } = located;
        let at = self.time_of(&entry, &lines);
        self.add_to_fingerprint(&entry, &lines);
        if entry.is_run_progress() {
            self.fatal_error = None;
            self.last_at = self.last_at.max(at);
        }

        match entry {
            Entry::Banner(banner) => self.read_banner(banner, at),
            Entry::Result(result) => self.read_result(result, at),
            Entry::Include(include) => self.plays.add_include(&include, at),
            Entry::Ignoring => self.plays.results.ignore_last_failure(),
            Entry::Diff(diff) => self.plays.results.add_diff(diff),
            Entry::TaskPath(location) => self.set_task_location(&location),
            // Where the lines have times of their own, those are used instead.
            Entry::ProfileTime { date, elapsed_ms } if at.is_none() => {
                self.read_profile_time(&date, elapsed_ms, time_parser);
            }
            Entry::RecapRow { host, counters } => self.read_recap_row(host, counters, lines.first_number),
            Entry::NoHostMatched => self.guard.has_play_without_hosts = true,
            Entry::Notice { level, text } => self.read_notice(level, text, at),
            Entry::EmptyRecord => {
                if let Some(task) = &mut self.plays.task {
                    task.may_have_ended = true;
                }
            }
            Entry::Unsupported(form) => self
                .guard
                .note_unsupported(lines.first_number, form, &mut self.plays.draft),
            Entry::Unread(unread) => self.read_unread(unread, &lines),
            Entry::OutsideAnsible => {
                if let Some(recap) = &mut self.recap {
                    recap.note_other_program();
                }
            }
            _ => {}
        }
    }

    /// The time of an entry's prefix. A clock without a date gives way to the times of `profile_tasks`.
    fn time_of(&mut self, entry: &Entry, lines: &EntryLines) -> Option<Time> {
        let has_profile = self.plays.profile.first_date.is_some();
        let is_profile_time = matches!(entry, Entry::ProfileTime { .. });
        if let Some(time) = lines.time
            && (time.has_date || !(has_profile || is_profile_time))
        {
            self.first_time.get_or_insert(time);
            return Some(time.at);
        }
        // The `timestamp` callback puts its clock only on banners.
        let has_used_clock = self.first_time.is_some_and(|time| !time.has_date);
        if is_profile_time && !has_profile && (lines.time.is_some() || has_used_clock) {
            self.first_time = None;
            self.last_at = None;
            self.plays.forget_start_times();
        }
        None
    }

    fn read_unread(&mut self, unread: UnreadText, lines: &EntryLines) {
        let line = lines.first_number;
        let is_ad_hoc = self.is_ad_hoc();
        let unread = match &mut self.recap {
            Some(recap) => recap.sift_unread(line, unread),
            // Nothing marks the end of an ad-hoc command, so most text after a result is some other program's.
            None if is_ad_hoc => Some(unread).filter(UnreadText::looks_like_report),
            None => Some(unread),
        };
        if let Some(unread) = unread {
            let may_be_cut = lines.is_only_a_cut_line();
            self.guard.note_unread(line, unread, may_be_cut, &mut self.plays.draft);
        }
    }

    fn read_banner(&mut self, banner: Banner, at: Option<Time>) {
        self.is_confirmed |= banner.framing == Framing::Framed && banner.kind != BannerKind::Recap;
        self.plays.add_hidden_successes();
        self.plays.has_check_mode_markers |= banner.check_mode;

        match banner.kind {
            BannerKind::Play => {
                self.has_play_banner = true;
                self.plays.start_play(banner.name, at);
            }
            BannerKind::Task | BannerKind::Handler => {
                self.guard.task_banner_count += 1;
                self.plays.start_task_from_banner(banner, at);
            }
            BannerKind::Recap => {
                self.plays.end_play();
                self.recap = Some(RecapRowsRead::default());
            }
            // These come between runs, and the stream reads them itself.
            BannerKind::DryRun | BannerKind::Playbook => {}
        }
    }

    fn read_result(&mut self, mut line: ResultLine, at: Option<Time>) {
        if line.is_retry {
            self.plays.results.add_retry(line, at);
            return;
        }
        self.add_task_error(&mut line);
        self.is_confirmed |= line.is_ad_hoc;
        self.hides_ignoring |= line.grammar == Grammar::Unixy;
        let is_under_named_banner = self.plays.add_result(line, at);
        self.is_confirmed |= is_under_named_banner;
    }

    fn add_task_error(&mut self, line: &mut ResultLine) {
        if !line.status.went_wrong() {
            self.task_errors.forget_latest();
            return;
        }
        // The error is kept for the line that repeats this one in full.
        if self.task_errors.is_empty() || line.will_be_repeated {
            return;
        }
        let Some(fields) = line.payload.fields() else {
            self.task_errors.forget_latest();
            return;
        };
        // The first result of an ad-hoc command comes before its task.
        let task = self.plays.task.as_ref().filter(|_| !line.is_ad_hoc);
        let task_name = task.and_then(|task| task.name.as_deref()).unwrap_or_default();
        if let Some(error) = self.task_errors.error_of(task_name, &fields) {
            line.payload
                .add_fields(Map::from_iter([(ERROR_FIELD.to_owned(), error.into())]));
        }
    }

    fn read_recap_row(&mut self, host: String, counters: Recap, line: u64) {
        if self.phase() == Phase::InPlay {
            let text = format!("a recap row of {host} without the recap's banner");
            self.row_without_banner = Some(UnreadLine { line, text });
        }
        self.plays.end_play();
        if let Some(lost_row) = self.recap.get_or_insert_default().add_row(host, counters) {
            self.draft().note_unread_result(lost_row.line, lost_row.text);
        }
        self.is_confirmed = true;
    }

    fn read_notice(&mut self, level: Level, text: String, at: Option<Time>) {
        if is_task_failure(level, &text) {
            self.task_errors.note_error(&text);
            if let Some(origin) = ERROR_ORIGIN.captures(&text) {
                self.set_task_location(&origin["location"]);
            }
        } else if level == Level::Error && self.recap.is_none() {
            self.fatal_error = Some(without_quoted_source(&text).to_owned());
            self.last_at = self.last_at.max(at);
        }
        let mut notice = new_notice(level, text, at);
        // The task is written only when it ends, so the draft does not know of it yet.
        notice.task = self.plays.task.as_ref().map(|task| task.number);
        self.draft().add_notice(notice);
    }

    fn read_profile_time(&mut self, date: &str, elapsed_ms: i64, time_parser: &TimeParser) {
        if let Some(now) = self.plays.profile.read_time(date, elapsed_ms, time_parser) {
            self.last_at = self.last_at.max(Some(now));
            self.plays.add_profile_time(now);
        }
    }

    fn set_task_location(&mut self, location: &str) {
        if let Some(task) = &mut self.plays.task {
            task.set_location(location);
        }
    }
}

/// From Ansible 2.19, an error's first paragraph has its cause and its origin, and the next quotes the source. Before
/// that version, the cause, the file and the line come in later paragraphs.
fn without_quoted_source(error: &str) -> &str {
    match error.split_once("\n\n") {
        Some((first_paragraph, _)) if first_paragraph.contains("\nOrigin: ") => first_paragraph,
        _ => error,
    }
}

//! The last layer: the entries of one run to its plays, tasks, times and recap.

use std::collections::{BTreeMap, HashSet};
use std::io;

use super::clock::{Clock, Stamp};
use super::entry::{Banner, Entry, Heading, Located, Report};
use super::grammar::pattern;
use super::results::{Results, Under};
use crate::import::InputMetadata;
use crate::import::draft::{Blindness, Draft, FoundRun};
use crate::import::hooks::task_kind;
use crate::model::event::{Event, Notice, PlayStart, RecapRows, TaskEnd, TaskStart};
use crate::model::recap::Recap;
use crate::model::status::{Ending, Source, Status};
use crate::model::time::Time;

pub type Rows = BTreeMap<String, Recap>;

pub struct TextRun {
    pub draft: Draft,
    pub first_line: u64,
    /// What the run begins with, in a form that stays the same however the text was cut or wrapped.
    opening: String,
    first_stamp: Option<Stamp>,
    last_at: Option<Time>,
    /// A play and a task wait to be written, since their times and the task's path may come after their banners.
    play: Option<PlayStart>,
    play_count: u32,
    task: Option<OpenTask>,
    task_count: u32,
    results: Results,
    profile: Profile,
    /// Some once the recap's banner has been seen.
    pub rows: Option<Rows>,
    is_past_rows: bool,
    /// The last thing said, if it was an error that would have stopped Ansible.
    pub error: Option<String>,
    pub ad_hoc: Option<AdHoc>,
    /// Something in it was more than a line that prose could also hold.
    pub is_certain: bool,
}

#[derive(Default)]
pub struct AdHoc {
    module: Option<String>,
    hosts: HashSet<String>,
    to_be_retold: Option<String>,
}

impl AdHoc {
    pub fn of_module(module: Option<String>) -> Self {
        Self {
            module,
            ..Self::default()
        }
    }

    fn is_retold_by(&self, report: &Report) -> bool {
        self.to_be_retold.as_ref() == Some(&report.host) && report.status == Status::Failed && !report.is_told_twice
    }

    /// A command has one result for each host, so a host's second is the next command's.
    pub fn has_room_for(&self, report: &Report) -> bool {
        !self.hosts.contains(&report.host) || self.is_retold_by(report)
    }
}

struct OpenTask {
    unwritten: Option<TaskStart>,
    name: Option<String>,
    started_at: Option<Time>,
    has_lines: bool,
    may_have_ended: bool,
}

/// `profile_tasks` prints whole seconds beside the milliseconds elapsed, so its times are counted from its first.
#[derive(Default)]
struct Profile {
    zero: Option<Time>,
    /// When results are hidden, a task's time comes before its banner.
    next_start: Option<Time>,
    /// The task that the next time ends.
    running: Option<u32>,
}

impl TextRun {
    pub fn new(first: &Located) -> Self {
        let opening = match &first.entry {
            Entry::Banner(banner) => banner.name.clone().unwrap_or_default(),
            Entry::Report(report) => report.host.clone(),
            _ => String::new(),
        };
        Self {
            draft: Draft::new(Source::Log),
            first_line: first.line,
            opening: opening.split_whitespace().collect::<Vec<_>>().join(" "),
            first_stamp: first.stamp,
            last_at: None,
            play: None,
            play_count: 0,
            task: None,
            task_count: 0,
            results: Results::default(),
            profile: Profile::default(),
            rows: None,
            is_past_rows: false,
            error: None,
            ad_hoc: None,
            is_certain: false,
        }
    }

    pub fn has_plays(&self) -> bool {
        self.play_count > 0
    }

    /// Whether a recap row for this host would be one more of this run's.
    pub fn takes_row(&self, host: &str) -> bool {
        !self.is_past_rows && self.rows.as_ref().is_some_and(|rows| !rows.contains_key(host))
    }

    pub fn take(
        &mut self,
        Located {
            entry,
            line,
            stamp,
            digests,
            loose_bytes,
        }: Located,
        clock: &Clock,
    ) {
        let fingerprint = &mut self.draft.fingerprint;
        // What follows the recap differs between copies of one run, so it does not identify the run.
        let is_over =
            self.rows.is_some() || (self.ad_hoc.is_some() && !matches!(entry, Entry::Report(_) | Entry::Notice { .. }));
        if !is_over || matches!(entry, Entry::RecapRow(..)) {
            digests.iter().for_each(|&digest| fingerprint.add_line(digest));
            fingerprint.tail = loose_bytes as u64;
        } else if matches!(entry, Entry::Notice { .. } | Entry::Profile { .. }) {
            fingerprint.tail += digests.len() as u64;
        }
        let at = stamp.map(|stamp| stamp.at);
        if matches!(
            entry,
            Entry::Banner(_) | Entry::Report(_) | Entry::Included { .. } | Entry::RecapRow(..)
        ) {
            (self.error, self.last_at) = (None, self.last_at.max(at));
        }
        match entry {
            Entry::Banner(banner) => self.banner(banner, at),
            Entry::Report(report) => self.report(report, at),
            Entry::Included { path, hosts, label } => {
                if self.results.is_no_include(self.task_count, &hosts) {
                    self.begin_task(None, Heading::Task, false, at);
                }
                hosts.iter().for_each(|host| {
                    self.under(|results, under| results.add_include(host, &path, label.as_deref(), under, at))
                });
            }
            Entry::Ignoring => self.results.ignore_last_failure(),
            Entry::Diff(diff) => self.results.add_diff(diff),
            Entry::TaskPath(path) => self.locate_task(&path),
            Entry::Profile { date, elapsed_ms } if stamp.is_none() => self.time_passes(&date, elapsed_ms, clock),
            Entry::RecapRow(host, recap) => {
                self.end_play();
                self.rows.get_or_insert_default().insert(host, recap);
                self.is_certain = true;
            }
            Entry::Notice { level, text } => self.notice(level, text, at),
            Entry::EmptyRecord => self.task.iter_mut().for_each(|task| task.may_have_ended = true),
            Entry::Unsupported(form) => self.draft.unread.add(line, form.to_owned()),
            Entry::Unread(text) if !is_over => self.draft.unread.add(line, text),
            Entry::Unread(_) | Entry::Foreign => {
                self.is_past_rows = self.rows.as_ref().is_some_and(|rows| !rows.is_empty())
            }
            _ => {}
        }
    }

    fn banner(
        &mut self,
        Banner {
            heading,
            name,
            check_mode,
            is_framed,
        }: Banner,
        at: Option<Time>,
    ) {
        self.is_certain |= is_framed && heading != Heading::Recap;
        if self.results.has_hidden_successes() {
            self.under(Results::add_hidden_successes);
        }
        match heading {
            Heading::Play => {
                self.end_play();
                self.play = Some(PlayStart {
                    name,
                    at,
                    ..PlayStart::default()
                });
                self.play_count += 1;
            }
            Heading::Task | Heading::Handler => self.begin_task(name, heading, check_mode, at),
            Heading::Recap => {
                self.end_play();
                self.rows = Some(Rows::new());
            }
            Heading::DryRun => self.draft.start.metadata.check_mode = Some(true),
            Heading::Playbook => {}
        }
    }

    fn begin_task(&mut self, name: Option<String>, heading: Heading, check_mode: bool, at: Option<Time>) {
        self.end_task();
        if self.play_count == 0 {
            (self.play, self.play_count) = (Some(PlayStart::default()), 1);
        }
        self.task_count += 1;
        let mut kind = task_kind(name.clone(), None);
        kind.handler = heading == Heading::Handler;
        kind.action = self.ad_hoc.as_ref().and_then(|ad_hoc| ad_hoc.module.clone());
        let started_at = at.or(self.profile.next_start);
        if self.profile.next_start.take().is_some() {
            self.profile.running = Some(self.task_count);
        }
        let start = TaskStart {
            play: self.play_count,
            at: started_at,
            check_mode: check_mode.then_some(true),
            kind,
        };
        self.task = Some(OpenTask {
            unwritten: Some(start),
            name,
            started_at,
            has_lines: false,
            may_have_ended: false,
        });
    }

    /// Results whose banner was cut off, or never printed, get a task with no name.
    fn under(&mut self, add: impl FnOnce(&mut Results, Under)) {
        if self.task.is_none() {
            self.begin_task(
                self.ad_hoc.as_ref().and_then(|ad_hoc| ad_hoc.module.clone()),
                Heading::Task,
                false,
                None,
            );
        }
        let Some(task) = &mut self.task else { return };
        task.has_lines = true;
        add(
            &mut self.results,
            Under {
                task: self.task_count,
                name: task.name.as_deref(),
                started_at: task.started_at,
            },
        );
        if self.results.is_crowded() {
            self.write_task();
            self.results.write_settled(&mut self.draft, false);
        }
    }

    fn report(&mut self, report: Report, at: Option<Time>) {
        if report.is_retry {
            return self.results.add_retry(report, at);
        }
        if let Some(ad_hoc) = &mut self.ad_hoc {
            let is_retold = ad_hoc.is_retold_by(&report);
            ad_hoc.to_be_retold = report.is_told_twice.then(|| report.host.clone());
            if is_retold {
                return self.results.retell(report);
            }
            if !ad_hoc.hosts.insert(report.host.clone()) {
                ad_hoc.hosts = [report.host.clone()].into();
                self.end_task();
            }
        }
        if self.task.as_ref().is_some_and(|task| task.may_have_ended)
            && self.results.has_heard(&report.host, self.task_count)
        {
            self.end_task();
        }
        self.is_certain |= report.is_ad_hoc || self.task.as_ref().is_some_and(|task| task.name.is_some());
        self.under(|results, under| results.add(report, under, at));
    }

    fn locate_task(&mut self, path: &str) {
        if let Some(TaskStart { kind, .. }) = self.task.as_mut().and_then(|task| task.unwritten.as_mut())
            && kind.path.is_none()
        {
            let located = task_kind(None, Some(path));
            (kind.path, kind.line) = (located.path, located.line);
        }
    }

    fn notice(&mut self, level: &'static str, text: String, at: Option<Time>) {
        if level == "error" && text.starts_with("Task failed") {
            if let Some(origin) = pattern!(r"(?m)^Origin: (.+:[0-9]+):[0-9]+$").captures(&text) {
                self.locate_task(&origin[1]);
            }
        } else if level == "error" && self.rows.is_none() {
            (self.error, self.last_at) = (text.split("\n\n").next().map(str::to_owned), self.last_at.max(at));
        }
        self.draft.notice(Notice {
            level: level.into(),
            text,
            at,
        });
    }

    fn time_passes(&mut self, date: &str, elapsed_ms: i64, clock: &Clock) {
        if self.profile.zero.is_none() {
            let stamp = clock.read_profile(date);
            self.profile.zero = stamp.map(|stamp| stamp.at.plus(-elapsed_ms));
            self.first_stamp = self.first_stamp.or(stamp);
        }
        let Some(now) = self.profile.zero.map(|zero| zero.plus(elapsed_ms)) else {
            return;
        };
        self.last_at = self.last_at.max(Some(now));
        let is_own = self
            .task
            .as_ref()
            .is_some_and(|task| !task.has_lines && task.started_at.is_none());
        if let Some(task) = self.profile.running.take() {
            if task == self.task_count {
                self.write_task();
            }
            self.draft.event(Event::TaskEnd(TaskEnd { task, at: now }));
        }
        match self.task.as_mut().filter(|_| is_own) {
            Some(task) => {
                task.started_at = Some(now);
                task.unwritten.iter_mut().for_each(|start| start.at = Some(now));
                self.profile.running = Some(self.task_count);
            }
            None => self.profile.next_start = Some(now),
        }
    }

    fn write_task(&mut self) {
        let task = self.task.as_mut().and_then(|task| task.unwritten.take());
        if let Some(play) = self.play.take() {
            self.draft.play(PlayStart {
                at: play.at.or(task.as_ref().and_then(|task| task.at)),
                ..play
            });
        }
        if let Some(task) = task {
            self.draft.task(task);
        }
    }

    fn end_task(&mut self) {
        if self.task.is_some() {
            self.write_task();
            self.results.end_task(self.task_count);
            self.results.write_settled(&mut self.draft, true);
            self.task = None;
        }
    }

    fn end_play(&mut self) {
        self.end_task();
        self.write_task();
        self.results.end_play(&mut self.draft);
    }

    /// `earlier` is the recap of the run before, if that may have been another playbook of the same command.
    /// Gives the run, and its recap if its results add up to it. `None` if this was not a run after all.
    pub fn finish(
        mut self,
        setting: &InputMetadata,
        process: &str,
        earlier: Option<Rows>,
    ) -> Option<(io::Result<FoundRun>, Option<Rows>)> {
        self.end_play();
        if !self.is_certain {
            return None;
        }
        let mut settled = None;
        // A recap with no rows under results was cut off before its first.
        if let Some(hosts) = self
            .rows
            .take()
            .filter(|rows| !rows.is_empty() || !self.draft.has_results())
        {
            let blindness = Blindness {
                to_ignoring: false,
                to_ok: !self.results.has_shown_ok,
            };
            let mut rows = RecapRows {
                hosts,
                carried: Rows::new(),
            };
            let mut distance = self.draft.distance(&rows, blindness);
            if let Some(earlier) =
                earlier.filter(|earlier| distance > 0 && earlier.keys().all(|host| rows.hosts.contains_key(host)))
            {
                let accumulated = RecapRows {
                    hosts: rows.hosts.clone(),
                    carried: earlier,
                };
                if self.draft.distance(&accumulated, blindness) == 0 {
                    (rows, distance) = (accumulated, 0);
                }
            }
            settled = (distance == 0).then(|| rows.hosts.clone());
            self.draft.recap(rows, blindness);
            self.draft.end(Ending::Finished, self.last_at, None);
        } else if self.error.is_some() {
            self.draft.end(Ending::Aborted, self.last_at, self.error);
        } else if self.ad_hoc.is_some() {
            self.draft.end(Ending::Finished, self.last_at, None);
        }
        self.draft.start.at = self.first_stamp.map(|stamp| stamp.at);
        let stamp = self.first_stamp.map(|stamp| format!("{} {process}", stamp.written));
        Some((
            self.draft
                .finish(setting, self.first_line, &self.opening, stamp.as_deref()),
            settled,
        ))
    }
}

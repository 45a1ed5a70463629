//! Follows the current play and task of a text log, and writes their events to the draft in the right order.

use super::ad_hoc::{AdHoc, AdHocResult};
use super::profile::Profile;
use super::results::ResultCollector;
use super::task::OpenTask;
use crate::import::draft::Draft;
use crate::import::task_kind::kind_from_name;
use crate::import::text::entry::{Banner, BannerKind, Include, ResultLine};
use crate::model::event::{Event, PlayStart, TaskEnd, TaskKind, TaskStart};
use crate::model::status::{Source, Status};
use crate::model::time::Time;

pub struct Plays {
    pub draft: Draft,
    /// The play's event is held back, because the only time for it may be that of its first task.
    unwritten_play: Option<PlayStart>,
    play_count: u32,
    pub task: Option<OpenTask>,
    task_count: u32,
    pub results: ResultCollector,
    pub profile: Profile,
    /// Whether Ansible is known to mark the banner of each task that is in check mode.
    pub has_check_mode_markers: bool,
    /// This is set if the run is an ad-hoc command.
    pub ad_hoc: Option<AdHoc>,
}

impl Plays {
    pub fn new(ad_hoc: Option<AdHoc>) -> Self {
        Self {
            draft: Draft::new(Source::Log),
            unwritten_play: None,
            play_count: 0,
            task: None,
            task_count: 0,
            results: ResultCollector::default(),
            profile: Profile::default(),
            has_check_mode_markers: false,
            ad_hoc,
        }
    }

    pub fn has_started(&self) -> bool {
        self.play_count > 0
    }

    pub fn start_play(&mut self, name: Option<String>, at: Option<Time>) {
        self.end_play();
        self.play_count += 1;
        self.unwritten_play = Some(PlayStart {
            name,
            at,
            ..PlayStart::default()
        });
    }

    pub fn start_task_from_banner(&mut self, banner: Banner, at: Option<Time>) {
        let mut kind = kind_from_name(banner.name);
        kind.handler = banner.kind == BannerKind::Handler;
        let check_mode = self.has_check_mode_markers.then_some(banner.check_mode);
        self.start_task(kind, check_mode, at);
    }

    fn start_task(&mut self, mut kind: TaskKind, check_mode: Option<bool>, at: Option<Time>) {
        self.end_task();
        // A task whose play's banner was cut off, or never printed, gets a play with no name.
        if self.play_count == 0 {
            self.play_count = 1;
            self.unwritten_play = Some(PlayStart::default());
        }

        self.task_count += 1;
        let profile_start = self.profile.start_task(self.task_count);
        kind.action = self.ad_hoc_module();
        let start = TaskStart {
            play: self.play_count,
            at: at.or(profile_start),
            check_mode,
            kind,
            ..TaskStart::default()
        };
        self.task = Some(OpenTask::new(self.task_count, start));
    }

    fn ad_hoc_module(&self) -> Option<String> {
        self.ad_hoc.as_ref()?.module.clone()
    }

    /// Adds a result or an item. Returns whether it fell under a banner with a name.
    pub fn add_result(&mut self, line: ResultLine, at: Option<Time>) -> bool {
        if let Some(ad_hoc) = &mut self.ad_hoc {
            match ad_hoc.note_result(&line) {
                AdHocResult::FirstOfHost => {}
                AdHocResult::StartsNextTask => self.end_task(),
                AdHocResult::Repetition => {
                    self.results.replace_payload(line);
                    return false;
                }
            }
        }
        // A host's second result confirms that an empty record stood for the next task's banner.
        if let Some(task) = &self.task
            && task.may_have_ended
            && self.results.has_result_in_task(&line.host, task.number)
        {
            self.end_task();
        }

        if self.lacks_own_banner(&line) {
            let kind = TaskKind {
                handler: line.position.is_some(),
                ..TaskKind::default()
            };
            self.start_task(kind, None, at);
        }

        let is_under_named_banner = self.task.as_ref().is_some_and(|task| task.name.is_some());
        self.add_to_task(|results, task| results.add_line(line, task, at));
        is_under_named_banner
    }

    /// The `counter_enabled` callback prints no banner for a handler, and `unixy` none for an include without a name.
    fn lacks_own_banner(&mut self, line: &ResultLine) -> bool {
        let Some(task) = &self.task else { return false };
        let is_second_of_host = || self.results.has_result_in_task(&line.host, task.number);
        if let Some(position) = line.position {
            return is_second_of_host() || (position.number > position.total && task.name.is_some());
        }
        // A host's second failure is otherwise the closing line of a loop. That of an include names it in its message.
        let is_whole_failure = line.may_be_item() && line.status == Status::Failed && line.label.is_none();
        is_whole_failure && line.payload.text().contains("include") && is_second_of_host()
    }

    /// Takes back the times that were guessed from a clock without a date, since better ones follow.
    pub fn forget_start_times(&mut self) {
        if let Some(play) = &mut self.unwritten_play {
            play.at = None;
        }
        if let Some(task) = &mut self.task {
            task.forget_started_at();
        }
    }

    pub fn add_include(&mut self, include: &Include, at: Option<Time>) {
        if self.results.rules_out_include(self.task_count, include) {
            self.start_task(TaskKind::default(), None, at);
        }
        for host in &include.hosts {
            self.add_to_task(|results, task| results.add_include(host, include, task, at));
        }
    }

    /// Adds the successes that the current task did not print. It must be called before the next banner takes effect.
    pub fn add_hidden_successes(&mut self) {
        if self.results.has_hidden_successes() {
            self.add_to_task(ResultCollector::add_hidden_successes);
        }
    }

    /// Lets `add_results` add results to the current task, and then keeps the queue of results within its limits.
    fn add_to_task(&mut self, add_results: impl FnOnce(&mut ResultCollector, &OpenTask)) {
        // Results whose banner was cut off, or never printed, get a task that is named after the ad-hoc module if any.
        if self.task.is_none() {
            self.start_task(kind_from_name(self.ad_hoc_module()), None, None);
        }
        let Some(task) = &mut self.task else { return };
        task.has_results = true;
        add_results(&mut self.results, task);

        if self.results.is_over_limit() {
            self.write_starts();
            self.results.write_excess(&mut self.draft);
        }
    }

    /// Applies a time of the `profile_tasks` callback, which ends one task and starts the next.
    pub fn add_profile_time(&mut self, now: Time) {
        if let Some(ended_task) = self.profile.running_task.take() {
            if ended_task == self.task_count {
                self.write_starts();
            }
            let end = TaskEnd {
                task: ended_task,
                at: now,
            };
            self.draft.add_event(Event::TaskEnd(end));
        }

        // A time right under a banner is the start of that task. Any other is the start of the next.
        match &mut self.task {
            Some(task) if !task.has_results && task.started_at.is_none() => {
                task.set_started_at(now);
                self.profile.running_task = Some(task.number);
            }
            _ => self.profile.next_task_start = Some(now),
        }
    }

    /// Writes the events of the current play and task, if they are still held back.
    fn write_starts(&mut self) {
        let task_start = self.task.as_mut().and_then(|task| task.unwritten_start.take());
        if let Some(mut play) = self.unwritten_play.take() {
            if play.at.is_none() {
                play.at = task_start.as_ref().and_then(|start| start.at);
            }
            self.draft.add_play(play);
        }
        if let Some(start) = task_start {
            self.draft.add_task(start);
        }
    }

    fn end_task(&mut self) {
        if self.task.is_none() {
            return;
        }
        self.write_starts();
        self.results.end_task(self.task_count, &mut self.draft);
        self.task = None;
    }

    pub fn end_play(&mut self) {
        self.end_task();
        // A play that had no task has not been written yet.
        self.write_starts();
        self.results.end_play(&mut self.draft);
    }
}

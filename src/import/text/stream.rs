//! Finds where runs begin and end in one program's output. Ansible prints nothing that separates them.

use std::io;

use serde_json::Value;
use uuid::Uuid;

use super::blocks::{Blocks, Line};
use super::clock::Clock;
use super::command::Command;
use super::entry::{Banner, Cue, Entry, Heading, Located};
use super::grammar::pattern;
use super::run::{AdHoc, Rows, TextRun};
use crate::import::InputMetadata;
use crate::import::draft::{Draft, FoundRun};
use crate::import::json_callback::JsonRun;
use crate::import::runner::RunnerRun;
use crate::model::event::Notice;
use crate::model::run_metadata::RunMetadata;
use crate::model::time::Time;

const EARLY_NOTICES: usize = 200;
/// One play follows another at once, so after this long a play is a new run's.
const PLAY_GAP_MS: i64 = 3600 * 1000;

/// What the streams of one input share.
pub struct Context<'a> {
    pub setting: &'a InputMetadata,
    pub clock: Clock,
    pub found: Vec<io::Result<FoundRun>>,
    pub unsupported: Vec<&'static str>,
}

/// What was printed ahead of the next run.
#[derive(Default)]
struct Preamble {
    metadata: RunMetadata,
    command: Option<Command>,
    uuid: Option<Uuid>,
    notices: Vec<Notice>,
}

enum Open {
    Text(Box<TextRun>),
    /// With its first line and its last error.
    Json(Box<JsonRun>, u64, Option<String>),
    Runner(Box<RunnerRun>, u64),
}

#[derive(Default)]
pub struct Stream {
    pub blocks: Blocks,
    /// The process id, if the stream is one process's records in `log_path`.
    pub process: Option<String>,
    user: Option<String>,
    pub last_at: Option<Time>,
    pub last_line: u64,
    open: Option<Open>,
    preamble: Preamble,
    /// The previous run's recap, which the next includes if they are playbooks of one command.
    earlier: Option<Rows>,
    next_earlier: Option<Rows>,
    last_entry_at: Option<Time>,
    is_unsupported: bool,
}

impl Stream {
    pub fn of(process: Option<&str>, user: Option<&str>) -> Self {
        Self {
            process: process.map(str::to_owned),
            user: user.map(str::to_owned),
            ..Self::default()
        }
    }

    pub fn push(&mut self, line: &Line, context: &mut Context) {
        (self.last_at, self.last_line) = (line.stamp.map(|stamp| stamp.at).or(self.last_at), line.number);
        self.blocks.push(line);
        self.take_entries(context);
    }

    pub fn finish(&mut self, context: &mut Context) {
        self.blocks.finish();
        self.take_entries(context);
        self.end_command(context);
    }

    /// The line that its open run began at.
    pub fn first_line(&self) -> Option<u64> {
        self.open.as_ref().map(|open| match open {
            Open::Text(run) => run.first_line,
            Open::Json(_, line, _) | Open::Runner(_, line) => *line,
        })
    }

    /// Whether a run has begun and has not reached its recap.
    pub fn is_mid_run(&self) -> bool {
        match &self.open {
            Some(Open::Text(run)) => run.rows.is_none() && run.has_plays(),
            open => open.is_some() || self.blocks.is_open() && self.preamble.command.is_some(),
        }
    }

    fn take_entries(&mut self, context: &mut Context) {
        let mut entries = std::mem::take(&mut self.blocks.entries);
        entries.drain(..).for_each(|located| self.take(located, context));
        self.blocks.entries = entries;
    }

    fn text_run(&mut self) -> Option<&mut TextRun> {
        if let Some(Open::Text(run)) = &mut self.open {
            Some(run)
        } else {
            None
        }
    }

    fn take(&mut self, located: Located, context: &mut Context) {
        let at = located.stamp.map(|stamp| stamp.at);
        let has_paused = self
            .last_entry_at
            .zip(at)
            .is_some_and(|(last, at)| at > last.plus(PLAY_GAP_MS));
        self.last_entry_at = at.or(self.last_entry_at);
        let is_one_process = self.process.is_some() && !has_paused;
        let is_unsupported = self.is_unsupported;
        let run = self.text_run();
        let in_recap = run.as_ref().is_some_and(|run| run.rows.is_some());
        let in_play = run
            .as_ref()
            .is_some_and(|run| run.rows.is_none() && run.ad_hoc.is_none() && run.has_plays());
        let begins_run = match located.entry {
            Entry::Cue(cue) => return self.cue(cue, context),
            Entry::JsonLine(event) => return self.json_line(event, located.line, context),
            Entry::Document(file) => {
                self.end_run(context);
                let mut run = self.begin(JsonRun::new(), JsonRun::draft);
                run.read_document(file, located.line);
                return self.open = Some(Open::Json(run, located.line, None));
            }
            Entry::Unsupported(form) if !in_play => {
                self.is_unsupported = true;
                return context
                    .unsupported
                    .extend((!context.unsupported.contains(&form)).then_some(form));
            }
            Entry::Banner(Banner {
                heading: Heading::Playbook,
                name,
                ..
            }) => {
                self.end_run(context);
                return self.preamble.metadata.playbook = name.filter(|name| name != "__adhoc_playbook__");
            }
            // It is printed before the first play and again after the recap.
            Entry::Banner(Banner {
                heading: Heading::DryRun,
                ..
            }) => {
                if !run.is_some_and(|run| in_recap && run.draft.start.metadata.check_mode == Some(true)) {
                    self.preamble.metadata.check_mode = Some(true);
                }
                return self.end_run(context);
            }
            Entry::Banner(Banner { is_framed: false, .. }) | Entry::RecapRow(..)
                if is_unsupported && !in_play && !in_recap =>
            {
                return;
            }
            Entry::Banner(Banner {
                heading: Heading::Play, ..
            }) => !in_play || has_paused || run.is_some_and(|run| run.error.is_some()),
            Entry::Banner(_) => !in_play,
            Entry::Report(ref report) if report.is_ad_hoc => !run
                .and_then(|run| run.ad_hoc.as_ref())
                .is_some_and(|ad_hoc| is_one_process || ad_hoc.has_room_for(report)),
            Entry::Report(_) | Entry::Included { .. } => !in_play,
            // People paste a recap's rows alone.
            Entry::RecapRow(ref host, _) if !in_play && !in_recap && host.contains(' ') => return,
            Entry::RecapRow(ref host, _) => !in_play && !run.is_some_and(|run| run.takes_row(host)),
            Entry::Notice { level, ref text } if !in_play && (level != "info" || !in_recap) => {
                match self.early_notice(level, text, at) {
                    true if located.loose_bytes == 0 || !located.digests.is_empty() => true,
                    _ => return,
                }
            }
            Entry::Foreign if run.as_ref().is_some_and(|run| run.ad_hoc.is_some()) => return self.end_command(context),
            _ => false,
        };
        if begins_run {
            self.end_run(context);
            let mut run = TextRun::new(&located);
            let module = self
                .preamble
                .command
                .as_ref()
                .and_then(|command| command.module.clone());
            match &located.entry {
                Entry::Report(report) if report.is_ad_hoc => run.ad_hoc = Some(AdHoc::of_module(module)),
                Entry::Notice { .. } => run.is_certain = true,
                _ => {}
            }
            self.open = Some(Open::Text(self.begin(run, |run| &mut run.draft)));
        }
        if let Some(run) = self.text_run() {
            run.take(located, &context.clock);
        }
    }

    /// Files a notice from outside a play, unless it is an error that is a run of its own.
    fn early_notice(&mut self, level: &'static str, text: &str, at: Option<Time>) -> bool {
        let notice = Notice {
            level: level.into(),
            text: text.to_owned(),
            at,
        };
        let is_fatal = level == "error" && !text.starts_with("Task failed");
        let is_run = is_fatal && self.is_ansibles_error(text);
        match &mut self.open {
            Some(Open::Json(run, _, error)) if !run.has_recap() => {
                *error = is_fatal.then(|| text.to_owned());
                run.draft().notice(notice);
            }
            Some(Open::Text(run)) if run.ad_hoc.is_some() && !is_fatal => run.draft.notice(notice),
            _ if is_run => return true,
            _ if level != "info" && self.preamble.notices.len() < EARLY_NOTICES => self.preamble.notices.push(notice),
            _ => {}
        }
        false
    }

    /// Other programs print such lines too, and so do Ansible's tools that run nothing.
    fn is_ansibles_error(&self, text: &str) -> bool {
        let of_other_tool =
            pattern!(r"(?i)galaxy|requirements|--ignore-errors|^- |was NOT installed|^User interrupted");
        let of_playbooks = pattern!(
            r"(?m)^Origin: |The error appears to|playbook|inventory|YAML|[Vv]ault|the role '|module/action|for a (?:Play|Task)|hosts to target|does not match any hosts"
        );
        match &self.preamble.command {
            Some(command) => command.runs_tasks,
            None => {
                !of_other_tool.is_match(text)
                    && (self.process.is_some()
                        || self.preamble.metadata.ansible_version.is_some()
                        || of_playbooks.is_match(text))
            }
        }
    }

    fn cue(&mut self, cue: Cue, context: &mut Context) {
        match cue {
            Cue::Command(command) => {
                self.end_command(context);
                self.preamble.command = Some(*command);
            }
            Cue::Version(_) | Cue::Config => {
                if self.open.is_some() {
                    self.end_run(context);
                    (self.next_earlier, self.preamble.command) = (None, None);
                }
                if let Cue::Version(version) = cue {
                    self.preamble.metadata.ansible_version = Some(version);
                }
            }
            Cue::Recorded(uuid) => {
                self.end_run(context);
                self.preamble.uuid = Some(uuid);
            }
        }
    }

    fn json_line(&mut self, event: Value, line: u64, context: &mut Context) {
        let is_jsonl = event.get("_event").is_some();
        match &mut self.open {
            Some(Open::Json(run, _, error)) if is_jsonl && !run.has_recap() && error.is_none() => {
                return run.read_event(event);
            }
            Some(Open::Runner(run, _)) if !is_jsonl && !run.is_ended_by(&event) => return run.read_event(event),
            _ if !is_jsonl && event.get("counter").is_none() => return,
            _ => self.end_run(context),
        }
        self.open = Some(if is_jsonl {
            let mut run = self.begin(JsonRun::new(), JsonRun::draft);
            run.read_event(event);
            Open::Json(run, line, None)
        } else {
            let mut run = self.begin(RunnerRun::new(), RunnerRun::draft);
            run.read_event(event);
            Open::Runner(run, line)
        });
    }

    /// Gives a new run what was printed ahead of it.
    fn begin<R>(&mut self, mut run: R, draft: fn(&mut R) -> &mut Draft) -> Box<R> {
        let Preamble {
            metadata,
            mut command,
            uuid,
            notices,
        } = std::mem::take(&mut self.preamble);
        let draft = draft(&mut run);
        draft.start.metadata = metadata;
        if let Some(command) = command.as_mut().filter(|command| command.runs_tasks) {
            let check_mode = command.metadata.check_mode.max(draft.start.metadata.check_mode);
            draft.start.metadata.merge(RunMetadata {
                playbook: command.playbooks.pop_front(),
                check_mode,
                ..command.metadata.clone()
            });
        }
        (draft.start.uuid, draft.start.metadata.user) = (uuid, self.user.clone());
        notices.into_iter().for_each(|notice| draft.notice(notice));
        self.preamble.command = command.filter(|command| !command.playbooks.is_empty());
        self.earlier = self.next_earlier.take();
        Box::new(run)
    }

    fn end_run(&mut self, context: &mut Context) {
        let setting = context.setting;
        context.found.extend(match self.open.take() {
            None => None,
            Some(Open::Json(run, line, error)) => run.finish(setting, line, error),
            Some(Open::Runner(run, line)) => run.finish(setting, line),
            Some(Open::Text(run)) => {
                let (found, rows) = run
                    .finish(
                        setting,
                        self.process.as_deref().unwrap_or_default(),
                        self.earlier.take(),
                    )
                    .unzip();
                self.next_earlier = rows.flatten();
                found
            }
        });
    }

    /// Warnings after a run's end are its own, if the command ends with them: stderr is often flushed last.
    fn end_command(&mut self, context: &mut Context) {
        let late_notices = std::mem::take(&mut self.preamble).notices;
        if let Some(run) = self.text_run() {
            run.draft.fingerprint.tail += late_notices.len() as u64;
            late_notices.into_iter().for_each(|notice| run.draft.notice(notice));
        }
        self.end_run(context);
        (self.next_earlier, self.is_unsupported) = (None, false);
    }
}

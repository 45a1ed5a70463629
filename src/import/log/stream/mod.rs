//! Finds where runs begin and end in the output of one program or process. Ansible prints nothing that separates them.

mod state;

use super::context::{Context, Finished};
use super::open_run::{OpenRun, refuse_json};
use super::preamble::Preamble;
use crate::import::json_file::JsonFile;
use crate::import::messages::{AD_HOC_PLAYBOOK, Level, is_fatal_error, is_task_failure, new_notice};
use crate::import::structured::json_part::{JsonPart, visit_parts};
use crate::import::text::blocks::Assembler;
use crate::import::text::entry::{BannerKind, Entry, Framing, LocatedEntry, PreambleLine, UnreadText};
use crate::import::text::line::Line;
use crate::import::text::run::{Phase, RecapTable, TextRun};
use crate::model::time::Time;

/// One play follows another at once, so a play that comes after a longer pause than this begins a new run.
const MAX_PAUSE_MS: i64 = 3600 * 1000;

#[derive(Default)]
pub struct Stream {
    /// This is set if the stream is the records of one process in `log_path`.
    pub process_id: Option<String>,
    user: Option<String>,
    pub last_line_at: Option<Time>,
    pub last_line_number: u64,
    /// The time of the last entry before the one that is being read.
    previous_entry_at: Option<Time>,
    assembler: Assembler,
    open_run: Option<OpenRun>,
    /// What has been printed ahead of the next run.
    preamble: Preamble,
    /// The recap of the run that ended last. The next recap includes it if both runs are playbooks of one command.
    previous_recap: Option<RecapTable>,
    /// The current command prints a form of output that playlog cannot read.
    is_in_unsupported_output: bool,
    is_behind_prefix: bool,
    /// Lines with another prefix than the first have been joined with the stream.
    pub has_changing_prefix: bool,
    line_count: u64,
    /// Some line has been surely Ansible's.
    has_seen_ansible: bool,
}

impl Stream {
    pub fn behind_prefix() -> Self {
        Self {
            is_behind_prefix: true,
            ..Self::default()
        }
    }

    pub fn of_process(process_id: &str, user: &str) -> Self {
        Self {
            process_id: Some(process_id.to_owned()),
            user: Some(user.to_owned()),
            ..Self::default()
        }
    }

    pub fn push(&mut self, line: &Line, context: &mut Context) {
        self.last_line_number = line.number;
        self.line_count += 1;
        if let Some(time) = line.time {
            self.last_line_at = Some(time.at);
        }
        self.assembler.push(line);
        self.read_finished_entries(context);

        if let Some(OpenRun::Text(run)) = &mut self.open_run
            && line.is_blank()
        {
            run.note_blank_line();
        }
    }

    /// Makes the open run say that a line which looks like one of its reports went to another stream.
    pub fn note_stray_line(&mut self, line: u64, unread: UnreadText) {
        if let Some(OpenRun::Text(run)) = &mut self.open_run {
            run.note_stray_line(line, unread);
        }
    }

    pub fn finish(mut self, context: &mut Context) {
        self.assembler.finish();
        self.read_finished_entries(context);
        self.end_command(context);
    }

    fn read_finished_entries(&mut self, context: &mut Context) {
        // The emptied list is put back, so that its buffer is reused.
        let mut entries = std::mem::take(&mut self.assembler.entries);
        for mut located in entries.drain(..) {
            if let Entry::Banner(banner) = &located.entry
                && let Some(text) = &banner.printed_time
                && located.lines.time.is_none()
            {
                located.lines.time = context.time_parser.parse_start_of(text, None);
            }
            context.loose_ends.note(&located, self.is_in_play());
            let at = located.lines.at();
            self.read_entry(located, context);
            self.previous_entry_at = at.or(self.previous_entry_at);
        }
        self.assembler.entries = entries;
    }

    /// Deals with the entries that stand between runs or belong to another format. The rest are a text run's.
    fn read_entry(&mut self, located: LocatedEntry, context: &mut Context) {
        let line_number = located.lines.first_number;
        self.has_seen_ansible |= matches!(located.entry, Entry::Preamble(_) | Entry::Notice { .. });
        match located.entry {
            Entry::Preamble(line) => self.read_preamble_line(line, context),
            Entry::Banner(banner) if banner.kind == BannerKind::Playbook => {
                self.end_run(context);
                self.preamble.metadata.playbook = banner.name.filter(|name| name != AD_HOC_PLAYBOOK);
                self.has_seen_ansible = true;
                if banner.check_mode {
                    self.preamble.metadata.check_mode = Some(true);
                }
            }
            Entry::Banner(banner) if banner.kind == BannerKind::DryRun => self.read_dry_run_banner(context),
            Entry::Json { file, first_line } => {
                if !self.read_json(&file, context) {
                    let entry = Entry::unread(&first_line);
                    self.read_text_entry(LocatedEntry { entry, ..located }, context);
                }
            }
            Entry::Unsupported(form) if self.phase() != Phase::InPlay => {
                self.is_in_unsupported_output = true;
                context.refuse(form.name, line_number, &form.text);
            }
            Entry::Unread(ref unread) if !self.is_in_play() => {
                context.note_unread_outside_plays(line_number, unread);
                self.read_text_entry(located, context);
            }
            Entry::Notice { level, ref text } if !self.is_notice_of_text_run(level) => {
                let is_run_of_its_own = self.place_notice(level, text, located.lines.at());
                if is_run_of_its_own && !located.lines.is_only_a_cut_line() {
                    self.start_text_run(&located, context);
                    self.add_to_text_run(located, context);
                }
            }
            // An ad-hoc command has no recap, so the next prompt is what ends it.
            Entry::OutsideAnsible if self.text_run().is_some_and(TextRun::is_ad_hoc) => self.end_command(context),
            _ => self.read_text_entry(located, context),
        }
    }

    fn read_text_entry(&mut self, located: LocatedEntry, context: &mut Context) {
        if self.is_lookalike(&located.entry) {
            return;
        }
        if self.begins_new_run(&located) {
            self.start_text_run(&located, context);
        }
        self.add_to_text_run(located, context);
    }

    /// Whether an entry outside any play or recap only looks like the start of a run.
    fn is_lookalike(&self, entry: &Entry) -> bool {
        if self.phase() != Phase::NoPlay {
            return false;
        }
        match entry {
            Entry::Banner(banner) => self.is_in_unsupported_output && banner.framing == Framing::Bare,
            // People paste a recap's rows alone, and those count as a run. But a host with a space is probably prose.
            Entry::RecapRow { host, .. } => self.is_in_unsupported_output || host.contains(' '),
            _ => false,
        }
    }

    fn begins_new_run(&self, located: &LocatedEntry) -> bool {
        let Some(run) = self.text_run() else {
            return located.entry.is_run_progress();
        };
        let is_in_play = run.phase() == Phase::InPlay;
        match &located.entry {
            Entry::Banner(banner) if banner.kind == BannerKind::Play => {
                !is_in_play || run.has_fatal_error() || self.follows_long_pause(located)
            }
            Entry::Result(result) if result.is_ad_hoc => {
                // One process is one command, unless a long pause suggests that another command has its id.
                let is_same_process = self.process_id.is_some();
                let continues_command = run.is_ad_hoc() && (is_same_process || run.expects_ad_hoc_result(result));
                !continues_command || (self.follows_long_pause(located) && run.has_ad_hoc_result_of(&result.host))
            }
            Entry::Banner(_) | Entry::Result(_) | Entry::Include(_) => !is_in_play,
            Entry::RecapRow { host, .. } => !is_in_play && !run.expects_recap_row(host),
            _ => false,
        }
    }

    fn follows_long_pause(&self, located: &LocatedEntry) -> bool {
        match (self.previous_entry_at, located.lines.at()) {
            (Some(previous), Some(current)) => current > previous.plus(MAX_PAUSE_MS),
            _ => false,
        }
    }

    /// An entry that comes while no text run is open is dropped.
    fn add_to_text_run(&mut self, located: LocatedEntry, context: &Context) {
        if let Some(OpenRun::Text(run)) = &mut self.open_run {
            run.note_position(&located, context.input, self.process_id.as_deref());
            run.read_entry(located, &context.time_parser);
        }
    }

    /// A text run takes every notice during its plays, but after its recap only the closing output of other callbacks.
    fn is_notice_of_text_run(&self, level: Level) -> bool {
        match self.phase() {
            Phase::InPlay => true,
            Phase::Recap => level == Level::Info,
            Phase::NoPlay => false,
        }
    }

    /// Gives a notice from outside any play to the open run, or keeps it for the next run. Returns true, and does
    /// neither, if the notice is the error of a run that failed to start.
    fn place_notice(&mut self, level: Level, text: &str, at: Option<Time>) -> bool {
        let is_fatal = is_fatal_error(level, text);
        match &mut self.open_run {
            Some(OpenRun::JsonCallback(run)) if !run.has_ended() => {
                run.fatal_error = is_fatal.then(|| text.to_owned());
                run.draft().add_notice(new_notice(level, text.to_owned(), at));
            }
            Some(OpenRun::Text(run)) if run.is_ad_hoc() && !is_fatal => {
                if is_task_failure(level, text) {
                    run.note_task_error(text);
                }
                run.draft().add_notice(new_notice(level, text.to_owned(), at));
            }
            _ => {
                if is_fatal && self.preamble.is_error_of_run(text, self.process_id.as_deref()) {
                    return true;
                }
                self.preamble.add_notice(level, text, at);
            }
        }
        false
    }

    fn read_preamble_line(&mut self, line: PreambleLine, context: &mut Context) {
        match line {
            PreambleLine::Command(command) => {
                self.end_command(context);
                self.preamble.command = Some(*command);
            }
            PreambleLine::AnsibleVersion(version) => {
                self.note_process_start(context);
                self.preamble.metadata.ansible_version = Some(version);
            }
            PreambleLine::ConfigFile => self.note_process_start(context),
            PreambleLine::RecordedUuid(uuid) => {
                self.end_run(context);
                self.preamble.uuid = Some(uuid);
            }
        }
    }

    /// Ansible has started up. If a run is open, it and its command line were those of an earlier process.
    fn note_process_start(&mut self, context: &mut Context) {
        if self.open_run.is_some() {
            self.end_run(context);
            self.previous_recap = None;
            self.preamble.command = None;
        }
    }

    /// Ansible prints `DRY RUN` before the first play and again after the recap. Only the first is about the next run.
    fn read_dry_run_banner(&mut self, context: &mut Context) {
        let closes_open_run = match &mut self.open_run {
            Some(OpenRun::Text(run)) => run.phase() == Phase::Recap && run.draft().start.metadata.is_dry_run(),
            _ => false,
        };
        if !closes_open_run {
            self.preamble.metadata.check_mode = Some(true);
        }
        self.end_run(context);
    }

    /// Returns false if the JSON is from none of the structured sources.
    fn read_json(&mut self, file: &JsonFile, context: &mut Context) -> bool {
        visit_parts(file, &mut |part| self.read_json_part(part, context))
    }

    fn read_json_part(&mut self, part: JsonPart, context: &mut Context) {
        if let Some(run) = &mut self.open_run
            && run.accepts(&part)
        {
            run.read_json(part, context);
        } else if let Some(run) = OpenRun::starting_with(&part) {
            self.start_run(run, context).read_json(part, context);
        } else if let JsonPart::Unreadable(unreadable) = part {
            refuse_json(&unreadable, context);
        }
    }

    fn start_text_run(&mut self, first: &LocatedEntry, context: &mut Context) {
        let mut run = TextRun::new(first, self.preamble.ad_hoc_module());
        // The setting that prints `DRY RUN` also marks each task that is in check mode.
        if self.preamble.metadata.is_dry_run() {
            run.expect_check_mode_markers();
        }
        // The error of an ad-hoc command's first result is printed before anything shows that a run has begun.
        if let Some(error) = self.preamble.task_error.take() {
            run.note_task_error(&error);
        }
        if self.preamble.names_playbook() {
            run.note_playbook();
        }
        let run = self.start_run(OpenRun::Text(Box::new(run)), context);

        let is_only_recap = match &first.entry {
            Entry::Banner(banner) => banner.kind == BannerKind::Recap,
            entry => matches!(entry, Entry::RecapRow { .. }),
        };
        if is_only_recap && let Some(doubt) = context.loose_ends.before(first.lines.first_number) {
            run.draft().note_unread_result(doubt.line, doubt.text);
        }
    }

    /// Ends the open run, and opens `run` in its place with what was printed ahead of it.
    fn start_run(&mut self, mut run: OpenRun, context: &mut Context) -> &mut OpenRun {
        self.end_run(context);
        self.has_seen_ansible = true;
        self.preamble.move_to(run.draft());
        run.draft().start.metadata.user = self.user.clone();

        let previous_recap = self.previous_recap.take();
        if let OpenRun::Text(text_run) = &mut run {
            text_run.previous_recap = previous_recap;
        }
        self.open_run.insert(run)
    }

    fn end_run(&mut self, context: &mut Context) {
        let Some(run) = self.open_run.take() else { return };
        let finished = match run {
            OpenRun::Text(mut run) => {
                self.previous_recap = None;
                if let Some(refusal) = run.end_plays() {
                    return context.refuse(refusal.form, refusal.line, &refusal.text);
                }
                if self.has_unproven_prefix() && !run.has_outcome() {
                    return;
                }
                if run.only_repeats(&context.latest_recap) {
                    return;
                }
                if let Some(recap) = run.recap_of_plays() {
                    context.latest_recap.clone_from(recap);
                }
                self.previous_recap = run.write_ending();
                run.finish(context.input, self.process_id.as_deref())
            }
            OpenRun::JsonCallback(run) => run.finish(context.input),
            OpenRun::Navigator(run) => run.finish(context.input),
            OpenRun::JobEvents(events) => return context.finished.push(Finished::Jobs(events)),
        };
        context.add_finished(finished);
    }

    /// Ends the open run and forgets its command. Warnings that were kept for a next run go to this one, since stderr
    /// is often flushed last.
    fn end_command(&mut self, context: &mut Context) {
        let late_notices = std::mem::take(&mut self.preamble).notices;
        if let Some(OpenRun::Text(run)) = &mut self.open_run {
            let draft = run.draft();
            // A longer tail makes this copy of the run replace one that was imported without the warnings.
            draft.fingerprint.tail += late_notices.len() as u64;
            for notice in late_notices {
                draft.add_notice(notice);
            }
        }
        self.end_run(context);
        self.previous_recap = None;
        self.is_in_unsupported_output = false;
    }
}

//! Deals with the lines of one run that do not have its prefix. They are joined with the run where that is safe, and
//! otherwise the run says that it did not understand them.

use super::{Router, new_line};
use crate::import::log::context::Context;
use crate::import::log::stream::Stream;
use crate::import::text::entry::{BannerKind, UnreadText};
use crate::import::text::grammar::{LineKind, Resemblance};
use crate::import::text::line::Line;
use crate::import::text::lines::RawLine;
use crate::import::text::prefix::{
    Prefix, differ_in_one_logger_word, differ_only_in_digits, has_logger_token, starts_like_common_entry,
};

/// A line can stray from a run only if the run has had a line within this many before it.
const MAX_STRAY_DISTANCE: u64 = 20;

pub(super) struct EchoedCommand {
    stream_key: String,
    line: Line<'static>,
}

impl Router {
    /// The stream whose run a line at this place may have strayed from.
    fn running_stream(&self, line_number: u64) -> Option<&Stream> {
        let stream = self.streams.get(&self.running_key)?;
        let is_near = line_number <= stream.last_line_number + MAX_STRAY_DISTANCE;
        (is_near && stream.awaits_more_of_run()).then_some(stream)
    }

    /// Whether a result or a recap row behind a new prefix is a damaged line of the running run. No prefix is learned
    /// from such a line, and the run reports it as not understood.
    pub(super) fn is_damaged_line_of_run(&self, new_prefix: &Prefix, raw: &RawLine) -> bool {
        let Some(running) = self.running_stream(raw.number) else {
            return false;
        };
        let line = new_line(new_prefix.rest(), raw);
        let kind = line.kind();
        let is_result = matches!(&kind, LineKind::ResultStart { result, .. } if !result.is_ad_hoc);
        let is_report = is_result || kind.is_recap_row();
        is_report && claims_stray_results(running) && !self.belongs_to_running_run(new_prefix, &line)
    }

    /// Whether a line behind `prefix` goes on with the run that is running behind another prefix. A logger that is given
    /// one message for each event, for example, writes its prefix before the results but not before the banners.
    pub(super) fn belongs_to_running_run(&self, prefix: &Prefix, line: &Line) -> bool {
        let key = self.prefixes.stream_key(prefix);
        let has_own_run = key == self.running_key || self.streams.get(key).is_some_and(Stream::awaits_more_of_run);
        if has_own_run {
            return false;
        }
        let Some(running) = self.running_stream(line.number) else {
            return false;
        };
        // Ansible and Zuul put their own prefixes on every message.
        if running.process_id.is_some() || running.relays_output() {
            return false;
        }

        let kind = line.kind();
        if kind.is_recap_row() {
            // Nothing else comes between the rows of one recap.
            return running.is_in_recap() && (!prefix.has_process_id || running.has_changing_prefix);
        }
        if kind.is_banner_of(BannerKind::Play) && running.has_changing_prefix && running.is_in_play() {
            return differ_only_in_digits(&prefix.key, &self.running_key);
        }
        let can_continue_run = kind.continues_play() && running.is_in_play() && running.has_play_banner();
        can_continue_run && self.is_variant_of_running_prefix(prefix, &kind, running)
    }

    fn is_variant_of_running_prefix(&self, prefix: &Prefix, kind: &LineKind, running: &Stream) -> bool {
        let has_lost_its_prefix = self.running_key.starts_with(&prefix.key);
        if has_lost_its_prefix {
            return true;
        }
        // Any text may be glued before a banner, but a result behind other words may be a quotation.
        if let Some(added) = prefix.key.strip_prefix(&self.running_key) {
            return kind.is_framed_banner() || has_logger_token(added);
        }
        // `Thread-2` may be the same program as `Thread-1`, but not once that prefix has proved steady.
        if differ_only_in_digits(&prefix.key, &self.running_key) {
            return !running.has_steady_prefix();
        }
        // A program may log its failures from another function than its banners.
        !kind.is_framed_banner() && differ_in_one_logger_word(&prefix.key, &self.running_key)
    }

    /// A command is often echoed with more or less of a prefix than its output has: `[deploy] $ ansible-playbook`.
    pub(super) fn pass_on_command(&mut self, key: &str, line: &Line, context: &mut Context) {
        if self.command.is_none() && (starts_like_common_entry(&line.text) || !line.text.contains("ansible")) {
            return;
        }
        let is_text = self.streams.get(key).is_some_and(Stream::is_inside_block_text);
        let kind = line.kind_in_block();
        if is_text || !(kind.starts_entry() || matches!(kind, LineKind::JsonStart)) {
            return;
        }
        if kind.is_command() {
            self.command = Some(EchoedCommand {
                stream_key: key.to_owned(),
                line: line.to_static(),
            });
            return;
        }

        let Some(command) = self.command.take() else { return };
        let is_related = key.starts_with(&command.stream_key) || command.stream_key.starts_with(key);
        let begins_run = !kind.continues_play();
        if let Some(stream) = self.streams.get_mut(key)
            && key != command.stream_key
            && is_related
            && begins_run
            && stream.can_take_command()
        {
            stream.push(&command.line, context);
        }
    }

    /// A line that looks like a result, where no run can have it, may be the running run's with its prefix damaged.
    pub(super) fn report_if_stray(&mut self, key: &str, line: &Line) {
        if key == self.running_key || self.streams.get(key).is_some_and(|stream| stream.expects(line)) {
            return;
        }
        let Some(running) = self.running_stream(line.number) else {
            return;
        };
        let claims_line = running.is_in_recap() || claims_stray_results(running);
        if !claims_line || running.relays_output() || line.starts_record() || line.is_blank() {
            return;
        }
        let unread = UnreadText::new(&line.text);
        // After a recap, CI systems repeat the failures in summaries of their own.
        let is_summary = running.is_in_recap() && unread.resemblance != Some(Resemblance::RecapRow);
        // Outside a recap, a row in another stream's payload has nothing to do with the run.
        let is_quoted_row = !running.is_in_recap() && self.streams.get(key).is_some_and(Stream::is_in_play);
        if unread.looks_like_report()
            && !is_quoted_row
            && !is_summary
            && let Some(running) = self.streams.get_mut(&self.running_key)
        {
            running.note_stray_line(line.number, unread);
        }
    }
}

/// Whether a result with another prefix is taken to be this stream's. In a log that begins in the middle of a play, it
/// may instead be the first line of a program that runs beside it. That cannot be if no line repeats the stream's prefix.
fn claims_stray_results(running: &Stream) -> bool {
    running.has_play_banner() || running.has_unproven_prefix()
}

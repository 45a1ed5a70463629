//! Builds the run of one ARA playbook: its metadata, its records and files, and its recap.

use std::io;

use super::events;
use super::hosts::Hosts;
use super::objects::Playbook;
use super::source::AraSource;
use super::timeline::add_plays_and_results;
use super::verdict::Verdict;
use crate::import::draft::RunIdentity;
use crate::import::found_run::FoundRun;
use crate::import::input::InputMetadata;
use crate::import::reconcile::SourceGaps;
use crate::import::structured::run::StructuredRun;
use crate::model::event::{Event, RecapRows};
use crate::model::status::{Ending, Source};

/// A playbook's run, which has only its start until the parts are added.
pub struct PlaybookRun<'a> {
    playbook: &'a Playbook,
    run: StructuredRun,
}

impl<'a> PlaybookRun<'a> {
    pub fn new(playbook: &'a Playbook) -> Self {
        let mut run = StructuredRun::new(Source::Ara);
        run.draft.start = events::run_start(playbook);
        Self { playbook, run }
    }

    pub fn add_parts<S: AraSource>(&mut self, source: &mut S) -> Result<(), S::Error> {
        let id = self.playbook.id;
        let mut hosts = Hosts::new(source.hosts(id)?);
        add_plays_and_results(&mut self.run, source, id, &mut hosts)?;

        for mention in hosts.mentions() {
            self.run.draft.add_event(Event::Mention(mention));
        }
        for record in source.records(id)? {
            self.run.draft.add_event(Event::Record(events::record(record)));
        }
        for file in source.files(id)?.into_iter().filter_map(events::file) {
            self.run.draft.add_event(Event::File(file));
        }
        if let Some(verdict) = Verdict::of_status(&self.playbook.status) {
            let recap = hosts.recap(source, id)?;
            self.add_ending(verdict, recap);
        }
        Ok(())
    }

    fn add_ending(&mut self, verdict: Verdict, recap: Option<RecapRows>) {
        let ended = self.playbook.ended.time();
        if let Some(end) = verdict.unexplained_failure(recap.as_ref(), self.run.has_failure(), ended) {
            self.run.draft.add_event(Event::RunEnd(end));
        } else {
            match recap {
                Some(rows) => self.run.draft.add_recap(rows, SourceGaps::default()),
                None if verdict == Verdict::Completed => self.run.draft.tolerate_all_failures(),
                None => {}
            }
            self.run.draft.add_end(Ending::Finished, ended, None);
        }
        self.run.add_end_to_fingerprint();
    }

    /// The run is recognised by its path and by `stored_start`, the text that ARA's SQLite file has for its start.
    pub fn finish(self, input: &InputMetadata, stored_start: &str) -> io::Result<FoundRun> {
        let identity = RunIdentity {
            position: self.playbook.id as u64,
            opening: &self.playbook.path,
            first_timestamp: Some(stored_start),
        };
        self.run.draft.finish(input, identity)
    }
}

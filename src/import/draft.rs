//! A run being read. Its events wait in a spool, because who the run is becomes clear only at its end.

use std::collections::BTreeSet;
use std::io;

use foldhash::{HashMap, HashMapExt};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::spool::{Parts, Spool};
use super::{InputMetadata, payload};
use crate::event_io::{NumberedEvent, ReadError};
use crate::model::event::{
    Amend, Event, FORMAT, Notice, PlayStart, RecapRows, RunEnd, RunStart, TaskResult, TaskStart,
};
use crate::model::fingerprint::{Fingerprint, lookup_key, place_key};
use crate::model::limits::{NAME_BYTES, shorten};
use crate::model::recap::{CountedResult, HostTotals, Tally};
use crate::model::status::{Ending, Source, Status, TimeSource};
use crate::model::time::Time;

/// Raise it when the same text would be read better: stored runs are then rebuilt by the next import.
/// The lines that go into a run's fingerprint must stay the same, or that import would double them instead.
const PARSER_VERSION: u32 = 1;
const LISTED_UNREAD_LINES: usize = 200;
const NOTICE_BYTES: usize = 64 * 1024;

/// Lines inside a run that the parser did not understand.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Unread {
    pub count: u64,
    /// The first 200.
    pub lines: Vec<UnreadLine>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct UnreadLine {
    pub line: u64,
    pub text: String,
}

impl Unread {
    pub fn add(&mut self, line: u64, text: String) {
        self.count += 1;
        if self.lines.len() < LISTED_UNREAD_LINES {
            self.lines.push(UnreadLine { line, text });
        }
    }
}

pub struct FoundRun {
    /// `None` once its events are being read.
    pub start: Option<RunStart>,
    pub unread: Unread,
    pub last_seq: u32,
    events: Parts,
    withdrawn: BTreeSet<u32>,
    results_read: u32,
}

impl FoundRun {
    pub(super) fn new(start: RunStart, spool: Spool, unread: Unread) -> io::Result<Self> {
        let (last_seq, events) = (spool.last_seq(), spool.into_parts()?);
        Ok(Self {
            start: Some(start),
            unread,
            last_seq,
            events,
            withdrawn: BTreeSet::new(),
            results_read: 0,
        })
    }

    /// The next part of the run's events. Empty after the last.
    pub fn next_part(&mut self) -> Result<Vec<NumberedEvent>, ReadError> {
        let start = self.start.take().map(|start| NumberedEvent {
            seq: 1,
            line: 1,
            event: Event::RunStart(Box::new(start)),
        });
        let mut part = self.events.next()?;
        for numbered in &mut part {
            numbered.line = numbered.seq.into();
            if matches!(numbered.event, Event::Result(_)) {
                self.results_read += 1;
                if self.withdrawn.contains(&self.results_read) {
                    numbered.event = Event::Unknown;
                }
            }
        }
        part.splice(0..0, start);
        Ok(part)
    }
}

/// What a source fails to show, and so what its recap may still reveal.
#[derive(Clone, Copy, Default)]
pub struct Blindness {
    /// An ignored failure looks like any other.
    pub to_ignoring: bool,
    /// Plain `ok` lines are hidden.
    pub to_ok: bool,
}

/// Why a result may yet turn out to be something else.
#[derive(Clone, Copy, PartialEq)]
pub enum Doubt {
    /// It may have been rescued or ignored.
    Failure,
    /// A loop that showed only skipped items, and did not say that it was skipped.
    SkippedItems,
    /// An `ok` that the recap may not count, as it does not a successful `include_role` before Ansible 2.18.
    Uncounted,
    /// An include is reported as ok before its file is found to be missing.
    TaskInclude,
}

#[derive(Default)]
struct Host {
    tally: Tally,
    doubtful: Vec<Doubtful>,
}

#[derive(Clone, Copy)]
struct Doubtful {
    number: u32,
    task: u32,
    counted: CountedResult,
    doubt: Doubt,
    play: u32,
    /// The host had another result in the same play.
    is_followed: bool,
}

pub struct Draft {
    pub start: RunStart,
    pub fingerprint: Fingerprint,
    pub unread: Unread,
    spool: Spool,
    /// The first failure to write the spool, reported when the run is finished.
    failure: Option<io::Error>,
    plays: u32,
    tasks: u32,
    results: u32,
    hosts: HashMap<String, Host>,
    withdrawn: BTreeSet<u32>,
}

impl Draft {
    pub fn new(source: Source) -> Self {
        Self {
            start: RunStart {
                format: Some(FORMAT),
                source: Some(source),
                ..RunStart::default()
            },
            fingerprint: Fingerprint {
                parser_version: PARSER_VERSION,
                ..Fingerprint::default()
            },
            unread: Unread::default(),
            spool: Spool::default(),
            failure: None,
            plays: 0,
            tasks: 0,
            results: 0,
            hosts: HashMap::new(),
            withdrawn: BTreeSet::new(),
        }
    }

    pub fn event(&mut self, event: Event) {
        if self.failure.is_none() {
            self.failure = self.spool.add(event).err();
        }
    }

    pub fn play(&mut self, play: PlayStart) -> u32 {
        self.event(Event::PlayStart(play));
        self.plays += 1;
        self.plays
    }

    pub fn task(&mut self, task: TaskStart) -> u32 {
        self.event(Event::TaskStart(task));
        self.tasks += 1;
        self.tasks
    }

    pub fn notice(&mut self, notice: Notice) {
        self.event(Event::Notice(Notice {
            text: shorten(&notice.text, NOTICE_BYTES),
            ..notice
        }));
    }

    pub fn has_results(&self) -> bool {
        self.results > 0
    }

    pub fn result(&mut self, mut result: TaskResult, doubt: Option<Doubt>) {
        if !is_host_name(&result.host) {
            return self
                .unread
                .add(0, format!("a result for the host {:?}", shorten(&result.host, 100)));
        }
        payload::fit(&mut result);
        self.results += 1;
        let counted = result.counted();
        let is_failure = matches!(counted.status, Status::Failed | Status::Unreachable);
        let host = match self.hosts.get_mut(&result.host) {
            Some(host) => host,
            None => self.hosts.entry(result.host.clone()).or_default(),
        };
        if let Some(include) = host.doubtful.pop_if(|last| last.doubt == Doubt::TaskInclude)
            && include.task == result.task
            && counted.status.went_wrong()
        {
            host.tally.add(include.counted, -1);
            self.withdrawn.insert(include.number);
        }
        host.tally.add(counted, 1);
        host.doubtful
            .last_mut()
            .filter(|last| last.play == self.plays)
            .into_iter()
            .for_each(|last| last.is_followed = true);
        let doubt = if is_failure { Some(Doubt::Failure) } else { doubt };
        host.doubtful.extend(doubt.map(|doubt| Doubtful {
            number: self.results,
            task: result.task,
            counted,
            doubt,
            play: self.plays,
            is_followed: false,
        }));
        self.event(Event::Result(result));
    }

    /// How far the results, once corrected by these rows, are from adding up to them.
    pub fn distance(&self, rows: &RecapRows, blindness: Blindness) -> usize {
        let accounts = rows
            .hosts
            .keys()
            .map(|name| (name, self.reconciled(name, rows, blindness).0));
        accounts
            .map(|(name, account)| {
                account
                    .differences(name, self.start.metadata.ansible_version.as_deref())
                    .len()
            })
            .sum()
    }

    /// Records the recap, and corrects the results whose true status it reveals.
    pub fn recap(&mut self, mut rows: RecapRows, blindness: Blindness) {
        rows.hosts.retain(|name, _| is_host_name(name));
        let changes: Vec<_> = rows
            .hosts
            .keys()
            .flat_map(|name| self.reconciled(name, &rows, blindness).1)
            .collect();
        self.amend(changes);
        self.event(Event::Recap(rows));
    }

    /// For a source that says that the run succeeded, and has no recap to say how.
    pub fn forgive_failures(&mut self) {
        let failures = self
            .hosts
            .values()
            .flat_map(|host| &host.doubtful)
            .filter(|result| result.doubt == Doubt::Failure);
        let forgiven = |result: &Doubtful| {
            if result.counted.unreachable {
                Status::Ignored
            } else {
                Status::Rescued
            }
        };
        self.amend(failures.map(|result| (result.number, Some(forgiven(result)))).collect());
    }

    /// A change to `None` withdraws the result.
    fn amend(&mut self, mut changes: Vec<(u32, Option<Status>)>) {
        changes.sort_by_key(|&(number, _)| number);
        self.withdrawn.extend(
            changes
                .iter()
                .filter(|(_, status)| status.is_none())
                .map(|(number, _)| number),
        );
        let withdrawn: Vec<_> = self.withdrawn.iter().copied().collect();
        for (number, status) in changes {
            let result = number - withdrawn.partition_point(|&earlier| earlier < number) as u32;
            status
                .into_iter()
                .for_each(|status| self.event(Event::Amend(Amend { result, status })));
        }
    }

    /// A failure ends a host's play unless it was tolerated, so the tolerated ones are the earliest that it went on from.
    fn reconciled(
        &self,
        name: &str,
        rows: &RecapRows,
        blindness: Blindness,
    ) -> (HostTotals, Vec<(u32, Option<Status>)>) {
        let mut account = HostTotals {
            recap: rows.hosts.get(name).copied(),
            carried: rows.carried.get(name).copied(),
            ..HostTotals::default()
        };
        let mut changes = Vec::new();
        let Some(host) = self.hosts.get(name) else {
            return (account, changes);
        };
        account.tally = host.tally;
        let mut ordered: Vec<_> = host.doubtful.iter().collect();
        ordered.sort_by_key(|result| {
            (
                result.doubt != Doubt::Failure,
                !result.counted.unreachable,
                !result.is_followed,
            )
        });
        for result in ordered {
            if let Some(status) = revealed(&account, result, blindness) {
                account.tally.add(result.counted, -1);
                status.into_iter().for_each(|status| {
                    account.tally.add(
                        CountedResult {
                            status,
                            ..result.counted
                        },
                        1,
                    )
                });
                changes.push((result.number, status));
            }
        }
        (account, changes)
    }

    pub fn end(&mut self, ending: Ending, at: Option<Time>, error: Option<String>) {
        self.event(Event::RunEnd(RunEnd {
            ending,
            at,
            error: error.map(|text| shorten(&text, 4000)),
        }));
    }

    /// `opening` is what the run begins with, and `stamp` its first timestamp as written, with the process id if known.
    pub fn finish(
        mut self,
        setting: &InputMetadata,
        line: u64,
        opening: &str,
        stamp: Option<&str>,
    ) -> io::Result<FoundRun> {
        if let Some(failure) = self.failure {
            return Err(io::Error::new(
                failure.kind(),
                format!("cannot write a temporary file: {failure}"),
            ));
        }
        let place = setting.origin.as_ref().map(|origin| format!("{origin}:{line}"));
        self.fingerprint.place_key = place_key(place.as_deref(), opening);
        self.fingerprint.time_key = stamp.map(|stamp| lookup_key(&[stamp, opening]));
        let (at, time_source) = self
            .start
            .at
            .map_or_else(|| setting.fallback_start(), |at| (at, TimeSource::Run));
        (self.start.at, self.start.time_source) = (Some(at), Some(time_source));
        self.start.metadata.origin.clone_from(&setting.origin);
        (self.start.fingerprint, self.start.stand_in) = (Some(self.fingerprint), self.start.uuid.is_some());
        let found = FoundRun::new(self.start, self.spool, self.unread)?;
        Ok(FoundRun {
            withdrawn: self.withdrawn,
            ..found
        })
    }
}

fn is_host_name(name: &str) -> bool {
    (1..=NAME_BYTES).contains(&name.len())
}

/// What the recap shows a doubtful result to be: another status, or (`Some(None)`) not a result at all.
fn revealed(account: &HostTotals, result: &Doubtful, blindness: Blindness) -> Option<Option<Status>> {
    let mut counts = account.tally.counts;
    counts.ok += counts.changed + counts.ignored;
    let mut shortfall = |counter| account.added(counter).map(|added| added - *counts.of(counter));
    let [ok, own, ignored, rescued] =
        [Status::Ok, result.counted.status, Status::Ignored, Status::Rescued].map(&mut shortfall);
    let is_surplus = own.is_some_and(|own| own < 0);
    let may_be_ignored = ignored.or(ok.filter(|_| blindness.to_ignoring || result.counted.unreachable)) > Some(0);
    let may_be_rescued = rescued.map_or(!may_be_ignored, |rescued| rescued > 0);
    match result.doubt {
        Doubt::Uncounted if ok < Some(0) => Some(None),
        Doubt::SkippedItems if is_surplus && blindness.to_ok && ok > Some(0) => Some(Some(Status::Ok)),
        Doubt::Failure if !is_surplus => None,
        Doubt::Failure if result.counted.unreachable => may_be_ignored.then_some(Some(Status::Ignored)),
        // Which failure was the rescued one and which the ignored one would be a guess.
        Doubt::Failure if may_be_rescued && may_be_ignored && blindness.to_ignoring => None,
        Doubt::Failure if may_be_rescued => Some(Some(Status::Rescued)),
        Doubt::Failure if may_be_ignored => Some(Some(Status::Ignored)),
        _ => None,
    }
}

//! Finds the lines of a log from which an older parser read the runs that are stored.
//!
//! A stored fingerprint has neither a line number nor any text, but it can confirm a guess. `lines` gives the log as
//! release 0.1.0 saw it and guesses where a run may have begun, and `follower` checks each guess line by line.

mod follower;
mod lines;

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::ops::RangeInclusive;
use std::rc::Rc;

use self::follower::{Follower, Progress};
use self::lines::{OldLine, OldLineReader};
use super::input::InputMetadata;
use crate::model::fingerprint::{Fingerprint, LookupKey, place_key};
use crate::model::id::RunId;
use crate::model::rotation::{LogPath, Step};
use crate::model::sighting::is_upload;

/// A log may have been rotated since it was imported. It is looked for under this many of its last names, and its first.
const MAX_RECENT_FORMER_PATHS: usize = 5;
/// No more stored runs than this are compared with the log at one time.
const MAX_FOLLOWERS: usize = 1000;

/// A stored run or tombstone that an older parser read.
pub struct OldRun {
    pub id: RunId,
    pub fingerprint: Fingerprint,
}

pub struct LocatedOldRun {
    pub id: RunId,
    pub lines: RangeInclusive<u64>,
    pub opening: String,
}

/// The place key that a run has if it began at some line with this opening.
struct Guess<'a> {
    key: LookupKey,
    opening: &'a str,
}

/// A function that gives the old runs which have any of these place keys.
type Lookup<'a, E> = &'a mut dyn FnMut(HashSet<LookupKey>) -> Result<Vec<OldRun>, E>;

/// Gives the old runs whose whole text is in `input`, at the place from which they were read. Whatever makes the input
/// unreadable only ends the search, since the import will report it.
pub fn find_old_runs<E>(
    input: impl Read,
    metadata: &InputMetadata,
    lookup: Lookup<E>,
) -> Result<Vec<LocatedOldRun>, E> {
    let Ok(mut reader) = OldLineReader::new(input) else {
        return Ok(Vec::new());
    };
    let origins = possible_origins(metadata.origin.as_deref());
    let mut search = Search::default();

    loop {
        let mut lines = reader.next_lines();
        if lines.is_empty() {
            return Ok(search.found);
        }
        lines.retain(|line| line.number > metadata.preceding_lines);
        for line in &mut lines {
            line.number = metadata.line_in_file(line.number);
        }

        let guesses_by_line: Vec<Vec<Guess>> = lines.iter().map(|line| guesses_at(line, &origins)).collect();
        let keys = guesses_by_line.iter().flatten().map(|guess| guess.key).collect();
        let mut runs_by_key: HashMap<LookupKey, Vec<Rc<OldRun>>> = HashMap::new();
        for run in lookup(keys)? {
            let runs = runs_by_key.entry(run.fingerprint.place_key).or_default();
            runs.push(Rc::new(run));
        }

        for (line, guesses) in lines.iter().zip(&guesses_by_line) {
            for guess in guesses {
                for run in runs_by_key.get(&guess.key).into_iter().flatten() {
                    search.start_following(run, line.number, guess.opening);
                }
            }
            search.read(line);
        }
    }
}

/// The origins under which the input may have been imported before, from the likeliest.
fn possible_origins(origin: Option<&str>) -> Vec<Option<String>> {
    let mut origins = vec![origin.map(str::to_owned)];
    let Some(origin) = origin.filter(|origin| !is_upload(origin)) else {
        return origins;
    };

    let mut former_paths = LogPath::parse(origin).former_paths();
    former_paths.retain(|former| former.step != Step::Guessed);
    let first_path = former_paths.pop();
    former_paths.truncate(MAX_RECENT_FORMER_PATHS);
    for former in former_paths.into_iter().chain(first_path) {
        origins.push(Some(former.path));
    }
    origins
}

fn guesses_at<'a>(line: &'a OldLine, origins: &[Option<String>]) -> Vec<Guess<'a>> {
    let mut guesses = Vec::new();
    for origin in origins {
        for opening in &line.openings {
            let key = place_key(origin.as_deref(), line.number, opening);
            guesses.push(Guess { key, opening });
        }
    }
    guesses
}

#[derive(Default)]
struct Search {
    followers: Vec<Follower>,
    found: Vec<LocatedOldRun>,
    found_ids: HashSet<RunId>,
    /// The lines at which an undated run was found to begin. Of several with one text, each needs lines of its own.
    taken_lines: HashSet<u64>,
}

impl Search {
    fn start_following(&mut self, run: &Rc<OldRun>, line: u64, opening: &str) {
        if self.followers.len() < MAX_FOLLOWERS && !self.found_ids.contains(&run.id) {
            self.followers.push(Follower::new(Rc::clone(run), line, opening));
        }
    }

    fn read(&mut self, line: &OldLine) {
        for mut follower in std::mem::take(&mut self.followers) {
            match follower.read(line) {
                Progress::Following => self.followers.push(follower),
                Progress::Found => self.add_found(&follower, line.number),
                Progress::Lost => {}
            }
        }
    }

    fn add_found(&mut self, follower: &Follower, last_line: u64) {
        let OldRun { id, fingerprint } = &*follower.run;
        if self.found_ids.contains(id) {
            return;
        }
        if fingerprint.time_key.is_none() && !self.taken_lines.insert(follower.first_line) {
            return;
        }
        self.found_ids.insert(*id);
        self.found.push(LocatedOldRun {
            id: *id,
            lines: follower.first_line..=last_line,
            opening: follower.opening.clone(),
        });
    }
}

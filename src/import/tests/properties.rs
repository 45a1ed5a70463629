//! What must hold for every sample log, however it is wrapped, cut or mixed with others.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::Value;

use super::prefixes::{DATED_WRAPPERS, UNDATED_WRAPPERS, Wrapper};
use super::{ParsedRun, parse};

const INDENT: &str = "an indent";
const OUTER_PREFIXES: [&str; 3] = ["", "[2024-05-01T09:00:00.123Z] ", "2024-05-01T09:00:00+02:00 "];
/// Each field by which an event refers to an earlier one by number, with the type of that earlier event.
const REFERENCES: [(&str, &str); 3] = [("play", "play_start"), ("task", "task_start"), ("result", "result")];

pub struct Sample {
    pub name: String,
    pub log: String,
}

pub static SAMPLES: LazyLock<Vec<Sample>> = LazyLock::new(read_samples);

fn read_samples() -> Vec<Sample> {
    let mut samples = Vec::new();
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "log") {
            samples.push(Sample {
                name: path.file_name().unwrap().display().to_string(),
                log: fs::read_to_string(path).unwrap(),
            });
        }
    }
    samples.sort_by(|one, other| one.name.cmp(&other.name));
    samples
}

/// Users' databases hold these fingerprints. If they change, importing again duplicates runs and restores deleted ones.
#[test]
fn the_samples_keep_their_fingerprints() {
    let mut digest = blake3::Hasher::new();
    for sample in SAMPLES.iter() {
        for run in parse(sample.log.as_bytes()) {
            digest.update(&run.fingerprint.place_key);
            digest.update(&run.fingerprint.time_key.unwrap_or_default());
            digest.update(&run.fingerprint.trail);
        }
    }
    assert_eq!(&digest.finalize().to_hex()[..16], "457fea17cceb048d");
}

/// The events of all the runs in `log`, without anything that is derived from times.
fn events_without_times(log: &str) -> Vec<Value> {
    let mut events: Vec<Value> = parse(log.as_bytes()).into_iter().flat_map(|run| run.events).collect();
    events.retain(|event| event["type"] != "task_end");
    for event in &mut events {
        remove_times(event);
    }
    events
}

/// Removes the times of an event, and of the objects in its lists.
fn remove_times(value: &mut Value) {
    let Value::Object(fields) = value else { return };
    fields.retain(|key, _| !matches!(key.as_str(), "at" | "started_at" | "time_source"));
    for list in fields.values_mut().filter_map(Value::as_array_mut) {
        for element in list {
            remove_times(element);
        }
    }
}

/// The names of all the hosts, tasks and plays in these runs.
fn names(runs: &[ParsedRun]) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for event in runs.iter().flat_map(|run| &run.events) {
        let name = match event["type"].as_str() {
            Some("result") => event["host"].as_str(),
            Some("task_start" | "play_start") => event["name"].as_str(),
            _ => None,
        };
        if let Some(name) = name {
            names.insert(name.to_owned());
        }
        if event["type"] == "recap" {
            names.extend(event["hosts"].as_object().unwrap().keys().cloned());
        }
    }
    names
}

/// The prefixes that can be put before every line of a log.
pub fn wrappers() -> Vec<(&'static str, Wrapper)> {
    let mut wrappers = Vec::from(DATED_WRAPPERS);
    wrappers.extend(UNDATED_WRAPPERS);
    wrappers.push(("nothing", |_| String::new()));
    wrappers.push((INDENT, |_| "    ".to_owned()));
    wrappers
}

/// Generates up to 600 bytes from anywhere in any sample, followed by up to two random bytes.
fn log_fragment() -> impl Strategy<Value = Vec<u8>> {
    let noise = prop::collection::vec(any::<u8>(), 0..3);
    (any::<Index>(), any::<Index>(), 0..600_usize, noise).prop_map(|(choice, start, length, noise)| {
        let log = choice.get(&SAMPLES).log.as_bytes();
        let excerpt = log[start.index(log.len())..].iter().take(length);
        excerpt.chain(&noise).copied().collect()
    })
}

/// The first event that refers to a play, task or result which has not come before it.
fn find_dangling_reference(events: &[Value]) -> Option<&Value> {
    let mut count_by_type: HashMap<&str, u64> = HashMap::new();
    for event in events {
        for (field, target_type) in REFERENCES {
            let mut target_count = count_by_type.get(target_type).copied().unwrap_or(0);
            // A log's task is written only when it ends, so a notice may come before its task.
            if event["type"] == "notice" {
                target_count = events.iter().filter(|other| other["type"] == target_type).count() as u64;
            }
            if let Some(number) = event[field].as_u64()
                && !(1..=target_count).contains(&number)
            {
                return Some(event);
            }
        }
        let event_type = event["type"].as_str().unwrap_or_default();
        *count_by_type.entry(event_type).or_default() += 1;
    }
    None
}

/// The seed is fixed, unless `PROPTEST_RNG_SEED` sets another. With `PROPTEST_CASES` that makes a long search.
pub fn seeded_config() -> ProptestConfig {
    let mut config = ProptestConfig {
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}

proptest! {
    #![proptest_config(seeded_config())]

    #[test]
    fn wrapping_a_log_changes_nothing_but_times(
        choice: Index,
        (program, wrapper) in select(wrappers()),
        outer in select(&OUTER_PREFIXES[..]),
        (colour, reset) in select(&[("", ""), ("\x1b[0;32m", "\x1b[0m")][..]),
        line_break in select(&["\n", "\r\n"][..]),
    ) {
        let Sample { name, log } = choice.get(&SAMPLES);
        // An indent is not a wrapper, and the prefix of `log_path` is recognised only at the start of a line.
        prop_assume!(!(name.contains("logpath") && program == INDENT));
        let wrap = |(number, line)| format!("{outer}{colour}{}{line}{reset}{line_break}", wrapper(number));
        let wrapped_log: String = log.lines().enumerate().map(wrap).collect();

        let wrapped = events_without_times(&wrapped_log);
        let bare = events_without_times(log);
        let first_difference = wrapped.iter().zip(&bare).find(|(one, other)| one != other);
        prop_assert_eq!(first_difference, None, "{} in {}", name, program);
        prop_assert_eq!(wrapped.len(), bare.len(), "{} in {}", name, program);
    }

    #[test]
    fn a_log_cut_at_any_byte_invents_no_host_or_task_and_is_known_again_when_whole(choice: Index, end: Index) {
        let Sample { name, log } = choice.get(&SAMPLES);
        let end = end.index(log.len());
        let whole_runs = parse(log.as_bytes());
        let cut_runs = parse(&log.as_bytes()[..end]);

        let invented_names = &names(&cut_runs) - &names(&whole_runs);
        prop_assert_eq!(invented_names, BTreeSet::new(), "{} cut at {}", name, end);
        for ParsedRun { fingerprint: cut, .. } in &cut_runs {
            let mut fingerprints = whole_runs.iter().map(|run| &run.fingerprint);
            let is_recognised = fingerprints.any(|whole| whole.place_key == cut.place_key && whole.agrees_with(cut));
            prop_assert!(is_recognised, "{} cut at {}", name, end);
        }
    }

    #[test]
    fn no_input_panics_or_yields_events_that_refer_to_nothing(
        fragments in prop::collection::vec(log_fragment(), 1..30),
    ) {
        for run in parse(&fragments.concat()) {
            prop_assert_eq!(find_dangling_reference(&run.events), None);
        }
    }
}

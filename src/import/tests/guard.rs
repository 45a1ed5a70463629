//! However the log of a failed run is damaged, it does not pass for a clean success.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::Value;

use super::properties::{SAMPLES, Sample, seeded_config, wrappers};
use super::{ParsedRun, parse};

/// The samples that hold one playbook's run, which failed and came to its recap.
static FAILED_SAMPLES: LazyLock<Vec<&Sample>> = LazyLock::new(|| {
    let is_one_failed_run = |sample: &&Sample| match &parse(sample.log.as_bytes())[..] {
        [run] => !sample.name.contains("json") && recap_rows(run).iter().any(|(_, row)| has_failures(row)),
        _ => false,
    };
    SAMPLES.iter().filter(is_one_failed_run).collect()
});

/// Prefixes that follow no rule, or whose words change from line to line.
const IRREGULAR_PREFIXES: [&str; 6] = ["so then ", "x=\"", "ERR|", "-- ", "\u{2502}\u{2502}", "step two: "];
const ESCAPES: [&str; 7] = ["", "#033", "^[", r"\e", "\u{fffd}", "<ESC>", "%1B"];

#[derive(Clone, Debug)]
enum Damage {
    /// The prefix of a real program, by its index.
    Wrap(Index),
    Prefix(&'static str),
    /// A prefix with a word that no other line has.
    ChangingPrefix,
    /// Colours with this text in place of the ESC byte.
    Recolour(&'static str),
    BreakAtColumn(usize),
    Replace(Replacement),
    JoinWithNext,
}

#[derive(Clone, Debug)]
struct Replacement {
    old: &'static str,
    new: &'static str,
}

/// Some damage, and the lines that have it.
#[derive(Clone, Debug)]
struct DamagedLines {
    damage: Damage,
    every: usize,
    offset: usize,
}

fn replacements() -> Vec<Replacement> {
    let pairs = [
        (" ", "\u{a0}"),
        (" ", "&nbsp;"),
        (" ", ""),
        ("{", "***"),
        ("[", "***"),
        ("[", r"\["),
        (">", "&gt;"),
        ("\"", "&quot;"),
        ("*", ""),
        (":", ";"),
        ("=", "=3D"),
        ("1", "***"),
        ("fail", "FAIL"),
    ];
    pairs.map(|(old, new)| Replacement { old, new }).into()
}

fn damaged_lines() -> impl Strategy<Value = DamagedLines> {
    let damage = prop_oneof![
        any::<Index>().prop_map(Damage::Wrap),
        select(&IRREGULAR_PREFIXES[..]).prop_map(Damage::Prefix),
        Just(Damage::ChangingPrefix),
        select(&ESCAPES[..]).prop_map(Damage::Recolour),
        (20..120_usize).prop_map(Damage::BreakAtColumn),
        select(replacements()).prop_map(Damage::Replace),
        Just(Damage::JoinWithNext),
    ];
    let every = select(&[1, 1, 2, 3, 7][..]);
    (damage, every, 0..7_usize).prop_map(|(damage, every, offset)| DamagedLines { damage, every, offset })
}

impl DamagedLines {
    fn apply(&self, log: &str) -> String {
        let mut damaged = String::new();
        for (number, line) in log.lines().enumerate() {
            if (number + self.offset).is_multiple_of(self.every) {
                damaged += &self.damage.apply(number, line);
            } else {
                damaged += &format!("{line}\n");
            }
        }
        damaged
    }
}

impl Damage {
    /// Returns the damaged line with its line break.
    fn apply(&self, number: usize, line: &str) -> String {
        match self {
            Self::Wrap(choice) => {
                let (_, wrapper) = *choice.get(&wrappers());
                format!("{}{line}\n", wrapper(number))
            }
            Self::Prefix(prefix) => format!("{prefix}{line}\n"),
            Self::ChangingPrefix => {
                let letters = number
                    .to_string()
                    .into_bytes()
                    .into_iter()
                    .map(|digit| char::from(digit + 55));
                format!("[{}] {line}\n", String::from_iter(letters))
            }
            Self::Recolour(escape) => {
                let inside = line.replace(" failed=", &format!(" {escape}[0;31mfailed="));
                format!("{escape}[0;31m{inside}{escape}[0m\n")
            }
            Self::BreakAtColumn(column) => {
                let letters: Vec<char> = line.chars().collect();
                let rows: Vec<_> = letters.chunks(*column).map(String::from_iter).collect();
                rows.join("\n") + "\n"
            }
            Self::Replace(Replacement { old, new }) => line.replace(old, new) + "\n",
            Self::JoinWithNext => format!("{line} "),
        }
    }
}

fn recap_rows(run: &ParsedRun) -> Vec<(&String, &Value)> {
    let tables = run.events_of("recap").filter_map(|recap| recap["hosts"].as_object());
    tables.flatten().collect()
}

fn has_failures(row: &Value) -> bool {
    row["failed"].as_u64() > Some(0) || row["unreachable"].as_u64() > Some(0)
}

/// Whether nothing in the run's events tells of a failure or of a doubt.
fn is_clean_success(run: &ParsedRun) -> bool {
    let rows = recap_rows(run);
    let has_finished = run.events_of("run_end").any(|end| end["ending"] == "finished");
    let has_doubt = run.events[0]["unread_results"]["may_hide_failure"] == true;
    let lacks_row = |result: &Value| !rows.iter().any(|(host, _)| result["host"] == **host);
    // Where a counter is masked, the results decide.
    let is_failure_without_counter = |result: &Value| {
        let status = result["status"].as_str().unwrap_or_default();
        let row = rows.iter().find(|(host, _)| result["host"] == **host);
        matches!(status, "failed" | "unreachable") && row.is_some_and(|(_, row)| row[status].is_null())
    };
    let has_telling_result = run
        .events_of("result")
        .any(|result| lacks_row(result) || is_failure_without_counter(result));
    has_finished && !has_doubt && !has_telling_result && !rows.iter().any(|(_, row)| has_failures(row))
}

#[test]
fn a_successful_sample_is_a_clean_success_and_many_samples_have_failed() {
    let sample = SAMPLES
        .iter()
        .find(|sample| sample.name == "2.9-diff-files.log")
        .unwrap();
    assert!(parse(sample.log.as_bytes()).iter().any(is_clean_success));
    assert!(FAILED_SAMPLES.len() >= 10);
}

proptest! {
    #![proptest_config(seeded_config())]

    #[test]
    fn a_failed_run_never_becomes_a_clean_success(
        choice: Index,
        damages in prop::collection::vec(damaged_lines(), 1..4),
    ) {
        let Sample { name, log } = choice.get(&FAILED_SAMPLES);
        let damaged = damages.iter().fold(log.clone(), |log, damage| damage.apply(&log));
        // A task may print the output of a playbook that it ran, and that one may have succeeded.
        prop_assume!(!name.contains("nested"));

        let ending: Vec<_> = damaged.lines().rev().take(14).collect();
        let has_clean_success = parse(damaged.as_bytes()).iter().any(is_clean_success);
        prop_assert!(!has_clean_success, "{} ends in these lines, from the last: {:#?}", name, ending);
    }
}

//! Whole logs through the parser: small ones for single rules, and the sample logs for seeded properties.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::wrappers::WRAPPERS;
use crate::import::{self, InputMetadata};
use crate::model::event::Event;
use crate::model::fingerprint::Fingerprint;

struct Parsed {
    events: Vec<Value>,
    fingerprint: Fingerprint,
}

impl Parsed {
    fn all(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.events.iter().filter(move |event| event["type"] == kind)
    }

    /// The named fields of each event of a kind.
    fn table(&self, kind: &str, fields: &[&str]) -> Value {
        self.all(kind)
            .map(|event| {
                fields
                    .iter()
                    .map(|field| event.pointer(&format!("/{field}")).cloned().unwrap_or_default())
                    .collect::<Value>()
            })
            .collect()
    }
}

fn parse(log: &[u8]) -> Vec<Parsed> {
    let setting = InputMetadata {
        origin: Some("ctl:/log".into()),
        modified_at: None,
        started_at: None,
        zone: jiff::tz::TimeZone::UTC,
    };
    let mut runs = Vec::new();
    let outcome = import::read(log, &setting, &mut |mut found| {
        let fingerprint = found
            .start
            .as_mut()
            .and_then(|start| start.fingerprint.take())
            .unwrap_or_default();
        let parts = std::iter::from_fn(|| Some(found.next_part().unwrap()).filter(|part| !part.is_empty()));
        let events: Vec<Event> = parts.flatten().map(|numbered| numbered.event).collect();
        let events = events
            .iter()
            .map(|event| serde_json::from_str(&serde_json::to_string(event).unwrap()).unwrap_or_default());
        runs.push(Parsed {
            events: events.collect(),
            fingerprint,
        });
        Ok::<_, String>(())
    });
    assert!(!matches!(outcome, Err(import::Error::Sink(_))));
    runs
}

fn parse_one(log: &str) -> Parsed {
    let mut runs = parse(log.as_bytes());
    assert_eq!(runs.len(), 1);
    runs.remove(0)
}

#[test]
fn the_first_versions_grammar_is_read_under_a_cow() {
    let record = |text| format!("2015-03-01 09:00:00,000 p=7 u=ops |  {text}\n");
    let log = [
        "/usr/bin/ansible-playbook site.yml -i prod --check",
        " ______\n< PLAY [web] >\n ------\n   \\  ^__^\n",
        " ______\n/ TASK: web | add the \\\n\\ virtual host        /\n ------\n   \\  ^__^\n",
        "failed: [web1] => {\"failed\": true, \"changed\": true}",
        "stderr: first\nok: [ghost]",
        "...ignoring",
        "fatal: [web2] => SSH Error: timed out",
        "NOTIFIED: [reload] *** ",
        "ok: [web1] => (item=a)",
        "",
        "changed: [web1]",
    ];
    let run = parse_one(&log.map(record).concat());
    assert_eq!(
        run.table("run_start", &["playbook", "inventory", "check_mode", "user"]),
        json!([["site.yml", "prod", true, "ops"]])
    );
    assert_eq!(
        run.table("task_start", &["name", "role", "handler"]),
        json!([
            ["web | add the virtual host", "web", false],
            ["reload", null, true],
            [null, null, false]
        ])
    );
    assert_eq!(
        run.table("result", &["host", "status", "payload/stderr", "payload/msg"]),
        json!([
            ["web1", "ignored", "first\nok: [ghost]", null],
            ["web2", "unreachable", null, "SSH Error: timed out"],
            ["web1", "ok", null, null],
            ["web1", "changed", null, null]
        ])
    );
}

#[test]
fn a_pasted_log_keeps_its_structure() {
    let run = parse_one(
        "Here is my log:\n```\nPLAY [web]\nTASK [a] ***ok: [web1] => {\n\"msg\": \"wrapped by the termi\nnal\"\n}\n\
         CHECK [disk : web1] ****\nTASK [two\nlines] ***\n [WARNING]: a warning that is long enough to have been wrapped by Ansible's own\n\
         display\nchanged: [web1 -> db1(10.0.0.5)]\nPLAY RECAP ***web1 : ok=2 changed=1 unreachable=0 failed=0\n\n\
         INSTALLER STATUS ***\nInstall : Complete\n```\nAny ideas?\n",
    );
    assert_eq!(run.table("task_start", &["name"]), json!([["a"], ["two\nlines"]]));
    assert_eq!(
        run.table("result", &["payload/msg", "delegated_to"]),
        json!([["wrapped by the terminal", null], [null, "db1"]])
    );
    let warning = "a warning that is long enough to have been wrapped by Ansible's own display";
    assert_eq!(
        run.table("notice", &["level", "text"]),
        json!([["warning", warning], ["info", "INSTALLER STATUS\nInstall : Complete"]])
    );
    assert_eq!(
        run.table("recap", &["hosts/web1/ok", "hosts/web1/skipped"]),
        json!([[2, null]])
    );
}

#[test]
fn profile_times_fit_their_tasks_whether_they_precede_or_follow_the_banner() {
    let stamp = |elapsed| format!("Monday 03 June 2024  10:00:00 +0200 (0:00:00.000)       0:00:0{elapsed} ****\n");
    let [first, second, third] = ["0.100", "1.350", "4.100"].map(stamp);
    let recap = "PLAY RECAP ***\nweb1 : ok=2 changed=0 unreachable=0 failed=0\n";
    for log in [
        format!("PLAY [a] ***\nTASK [b] ***\n{first}ok: [web1]\nTASK [c] ***\n{second}ok: [web1]\n{recap}{third}"),
        format!(
            "PLAY [a] ***\n{first}TASK [b] ***\nok: [web1]\n{second}{second}TASK [c] ***\nok: [web1]\n{recap}{third}"
        ),
    ] {
        let run = parse_one(&log);
        assert_eq!(
            run.table("task_start", &["at"]),
            json!([["2024-06-03T08:00:00Z"], ["2024-06-03T08:00:01.250Z"]])
        );
        assert_eq!(
            run.table("task_end", &["task", "at"]),
            json!([[1, "2024-06-03T08:00:01.250Z"], [2, "2024-06-03T08:00:04Z"]])
        );
    }
}

#[test]
fn runs_without_a_recap_are_told_apart_by_what_precedes_the_next() {
    let run = "PLAY [a] ***\nTASK [b] ***\nok: [web1]\n";
    let log = format!(
        "{run}^C [ERROR]: User interrupted execution\n{run}ops@ctl:~$ ansible-playbook gone.yml\n\
         ERROR! the playbook: gone.yml could not be found\nansible-playbook [core 2.16.1]\nPLAYBOOK: site.yml ***\n{run}"
    );
    let told = |run: &Parsed| {
        json!([
            run.table("run_start", &["playbook", "ansible_version"])[0],
            run.table("run_end", &["error"])
        ])
    };
    assert_eq!(
        parse(log.as_bytes()).iter().map(told).collect::<Value>(),
        json!([
            [[null, null], [["User interrupted execution"]]],
            [[null, null], []],
            [["gone.yml", null], [["the playbook: gone.yml could not be found"]]],
            [["site.yml", "2.16.1"], []]
        ])
    );
}

#[test]
fn interleaved_streams_are_separate_runs_and_a_prefix_in_a_payload_is_text() {
    let lines = [
        "PLAY [a] ***",
        "TASK [b] ***",
        "ok: [web1] => ",
        "    msg: TASK [inner] ***",
        "    log: |",
        "      2024-05-01T09:00:00Z ok: [ghost]",
    ];
    let log =
        lines.map(|line| format!("x.one (local-exec): {line}\nx.one: Still creating...\nx.two (local-exec): {line}\n"));
    let runs = parse(log.concat().as_bytes());
    let expected = json!([["web1", {"msg": "TASK [inner] ***", "log": "2024-05-01T09:00:00Z ok: [ghost]\n"}]]);
    assert_eq!(
        runs.iter()
            .map(|run| run.table("result", &["host", "payload"]))
            .collect::<Vec<_>>(),
        [expected.clone(), expected]
    );
}

#[test]
fn loops_of_one_name_stay_apart_when_hosts_move_in_step() {
    let run = parse_one(
        "PLAY [a] ***\nTASK [file] ***\nok: [h1] => (item=a)\nok: [h2] => (item=a)\nTASK [once] ***\nok: [h1]\nTASK [file] ***\nok: [h2] => (item=b)\nok: [h1] => (item=b)\n",
    );
    assert_eq!(
        run.table("result", &["task", "host"]),
        json!([[1, "h1"], [1, "h2"], [2, "h1"], [3, "h2"], [3, "h1"]])
    );
}

#[test]
fn the_rescued_failure_is_the_one_that_its_host_went_on_from() {
    let run = parse_one(
        "PLAY [a] ***\nTASK [real] ***\n##[error]fatal: [h]: FAILED! => {}\nPLAY [b] ***\nTASK [risky] ***\nfatal: [h]: FAILED! => {}\n\
         TASK [recover] ***\nok: [h]\nPLAY RECAP ***\nh : ok=1 changed=0 unreachable=0 failed=1 skipped=0 rescued=1 ignored=0\n",
    );
    assert_eq!(run.table("amend", &["result", "status"]), json!([[2, "rescued"]]));
}

#[test]
fn output_that_a_wrapper_shows_again_is_no_second_run() {
    let lines = [
        "PLAY [a] ***",
        "TASK [b] ***",
        "ok: [h]",
        "PLAY RECAP ***",
        "h : ok=1 changed=0 unreachable=0 failed=0",
    ];
    for prefixes in [["x.y[\"a b\"] (local-exec): ", "│ "], ["#8 1.25 ", "1.25 "]] {
        let log = prefixes
            .map(|prefix| lines.map(|line| format!("{prefix}{line}\n")).concat())
            .concat();
        assert_eq!(parse_one(&log).all("result").count(), 1);
    }
}

#[test]
fn a_recaps_rows_alone_are_a_run_of_their_own() {
    let row = "web1 : ok=1 changed=0 unreachable=0 failed=0\n";
    let runs = parse(
        format!("PLAY [a] ***\nTASK [b] ***\nok: [web1]\nPLAY RECAP ***\n{row}\nAnd the day after:\n{row}").as_bytes(),
    );
    assert_eq!(
        runs.iter()
            .map(|run| (run.all("result").count(), run.all("recap").count()))
            .collect::<Vec<_>>(),
        [(1, 1), (0, 1)]
    );
}

static SAMPLES: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples")).unwrap();
    let logs = folder
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "log"));
    let mut samples: Vec<_> = logs
        .map(|path| {
            (
                path.file_name().unwrap().display().to_string(),
                std::fs::read_to_string(path).unwrap(),
            )
        })
        .collect();
    samples.sort();
    samples
});

/// Users' databases hold these. If they change, importing again doubles runs and brings deleted ones back.
#[test]
fn the_samples_keep_their_fingerprints() {
    let mut digest = blake3::Hasher::new();
    for Parsed { fingerprint: print, .. } in SAMPLES.iter().flat_map(|(_, log)| parse(log.as_bytes())) {
        digest
            .update(&print.place_key)
            .update(&print.time_key.unwrap_or_default())
            .update(&print.trail);
    }
    assert_eq!(&digest.finalize().to_hex()[..16], "457fea17cceb048d");
}

fn sample(choice: Index) -> (&'static str, &'static str) {
    let (name, log) = choice.get(&SAMPLES);
    (name, log)
}

fn without_times(runs: Vec<Parsed>) -> Vec<Vec<Value>> {
    fn strip(value: &mut Value) {
        if let Value::Object(fields) = value {
            fields.retain(|key, _| !matches!(&**key, "at" | "started_at" | "time_source"));
            fields
                .values_mut()
                .filter_map(Value::as_array_mut)
                .flatten()
                .for_each(strip);
        }
    }
    let events = |run: Parsed| {
        run.events
            .into_iter()
            .filter(|event| event["type"] != "task_end")
            .map(|mut event| (strip(&mut event), event).1)
    };
    runs.into_iter().map(|run| events(run).collect()).collect()
}

fn names(runs: &[Parsed]) -> BTreeSet<String> {
    let of_run = |run: &Parsed| {
        let recap_hosts = run
            .all("recap")
            .flat_map(|recap| recap["hosts"].as_object().unwrap().keys().map(|host| json!(host)));
        let named = [("result", "host"), ("task_start", "name"), ("play_start", "name")].into_iter();
        named
            .flat_map(|(kind, field)| run.all(kind).map(move |event| event[field].clone()))
            .chain(recap_hosts)
            .collect::<Vec<_>>()
    };
    runs.iter()
        .flat_map(of_run)
        .filter_map(|name| name.as_str().map(str::to_owned))
        .collect()
}

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` turn these into a long search.
fn seeded() -> ProptestConfig {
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
    #![proptest_config(seeded())]

    #[test]
    fn wrapping_a_log_changes_nothing_but_times(
        choice: Index,
        prefix in select(WRAPPERS.iter().filter(|wrapper| !wrapper.has_records).map(|wrapper| wrapper.sample).chain(["", "    "]).collect::<Vec<_>>()),
        outer in select(&["", "[2024-05-01T09:00:00.123Z] ", "2024-05-01T09:00:00+02:00 "][..]),
        (colour, reset) in select(&[("", ""), ("\x1b[0;32m", "\x1b[0m")][..]),
        ending in select(&["\n", "\r\n"][..]),
    ) {
        let (name, log) = sample(choice);
        // Indentation is no wrapper: log_path's prefix stands at the start of a line.
        prop_assume!(!(name.contains("logpath") && prefix == "    "));
        let wrapped: String = log.lines().map(|line| format!("{outer}{colour}{prefix}{line}{reset}{ending}")).collect();
        let [wrapped, bare] = [&*wrapped, log].map(|log| without_times(parse(log.as_bytes())).concat());
        prop_assert_eq!(wrapped.iter().zip(&bare).find(|(one, other)| one != other), None, "{}", name);
        prop_assert_eq!(wrapped.len(), bare.len(), "{}", name);
    }

    #[test]
    fn a_log_cut_at_any_byte_invents_no_host_or_task_and_is_known_again_when_whole(choice: Index, end: Index) {
        let (name, log) = sample(choice);
        let end = end.index(log.len());
        let (whole, cut) = (parse(log.as_bytes()), parse(&log.as_bytes()[..end]));
        prop_assert_eq!(&names(&cut) - &names(&whole), BTreeSet::new(), "{} cut at {}", name, end);
        for Parsed { fingerprint: part, .. } in &cut {
            let is_same = |run: &Parsed| run.fingerprint.place_key == part.place_key && run.fingerprint.agrees_with(part);
            prop_assert!(whole.iter().any(is_same), "{} cut at {}", name, end);
        }
    }

    #[test]
    fn no_input_panics_or_yields_events_that_refer_to_nothing(
        pieces in prop::collection::vec((any::<Index>(), any::<Index>(), 0..600_usize, prop::collection::vec(any::<u8>(), 0..3)), 1..30),
    ) {
        let mut log = Vec::new();
        for (choice, start, length, noise) in pieces {
            let text = sample(choice).1.as_bytes();
            log.extend(text[start.index(text.len())..].iter().take(length).chain(&noise));
        }
        for run in parse(&log) {
            let mut seen = [("play_start", 0), ("task_start", 0), ("result", 0)];
            for event in &run.events {
                for (field, (_, count)) in ["play", "task", "result"].into_iter().zip(seen) {
                    prop_assert!(event[field].as_u64().is_none_or(|number| (1..=count).contains(&number)), "{}", event);
                }
                seen.iter_mut().filter(|(kind, _)| event["type"] == *kind).for_each(|(_, count)| *count += 1);
            }
        }
    }
}

//! The prefixes that real programs put before Ansible's lines. The parser knows none of them by name.

use serde_json::json;

use super::{parse, parse_one};

/// Makes a program's prefix for the line with a number.
pub type Wrapper = fn(usize) -> String;

fn clock(line: usize) -> String {
    format!("09:{:02}:{:02}", line / 60 % 60, line % 60)
}

/// Levels of different widths take turns.
fn level(line: usize) -> &'static str {
    if line.is_multiple_of(3) { "ERROR" } else { "INFO" }
}

/// The wrappers whose prefixes have a date.
pub const DATED_WRAPPERS: [(&str, Wrapper); 21] = [
    ("Airflow", |line| {
        format!("[2024-05-01, {} UTC] {{subprocess.py:93}} INFO - ", clock(line))
    }),
    ("Buildkite", |line| format!("\x1b_bk;t={}000\x07", 1_714_554_000 + line)),
    ("glog", |line| {
        format!("I0501 {}.123456    77 runner.go:42] ", clock(line))
    }),
    ("GitHub Actions", |line| format!("2024-05-01T{}.1234567Z ", clock(line))),
    ("gh run view", |line| {
        format!("deploy\tRun it\t2024-05-01T{}.1234567Z ", clock(line))
    }),
    ("GitLab", |line| {
        format!("2024-05-01T{}.123456Z 0{}O ", clock(line), line % 2)
    }),
    ("Jenkins' pipeline", |line| {
        format!("[2024-05-01T{}.123Z] ", clock(line))
    }),
    ("Zuul's console", |line| format!("2024-05-01 {}.123456 | ", clock(line))),
    ("syslog", |line| {
        format!("May  1 {} web1 ansible-pull[411]: ", clock(line))
    }),
    ("ts", |line| format!("May 01 {} ", clock(line))),
    ("journald", |line| {
        format!("Wed 2024-05-01 {} UTC ctl sh[9]: ", clock(line))
    }),
    ("Packer for machines", |line| {
        format!("{},,ui,message,", 1_714_554_000 + line)
    }),
    ("Packer's log", |line| {
        format!("2024/05/01 {} ui:     qemu.base: ", clock(line))
    }),
    ("Python's logging", |line| {
        format!("2024-05-01 {},123 - deploy - {} - ", clock(line), level(line))
    }),
    ("a padded logger", |line| {
        format!("2024-05-01 {} {:<8} ", clock(line), level(line))
    }),
    ("Bamboo", |line| format!("build\t01-May-2024 {}\t", clock(line))),
    ("containerd", |line| {
        format!("2024-05-01T{}.123456789Z stdout F ", clock(line))
    }),
    ("Java's logging", |line| {
        format!("May 01, 2024 {} AM [main] {} Runner - ", clock(line), level(line))
    }),
    ("the date command", |line| {
        format!("Wed May  1 {} UTC 2024: ", clock(line))
    }),
    ("a line counter", |line| {
        format!("{line:>6}\t2024-05-01 {} ", clock(line))
    }),
    ("seconds since 1970", |line| format!("[{}.250] ", 1_714_554_000 + line)),
];

pub const UNDATED_WRAPPERS: [(&str, Wrapper); 18] = [
    ("Jenkins' page", |line| format!("{}  ", clock(line))),
    ("Semaphore", |line| format!("{}: ", clock(line))),
    ("Rundeck", |line| format!("{} [ops@ctl 1][NORMAL] ", clock(line))),
    ("a clock in brackets", |line| format!("[{}] ", clock(line))),
    ("TeamCity", |line| {
        format!("[{}]{}:\t [Step 1/2] ", clock(line), [" ", "W"][line % 2])
    }),
    ("cloud-init", |line| {
        format!("[{:>5}.200000] cloud-init[900]: ", 98 + line)
    }),
    ("Packer", |line| {
        format!("{}amazon-ebs.base: ", if line % 5 == 0 { "==> " } else { "    " })
    }),
    ("Terraform", |_| "null_resource.app[\"a\"] (local-exec): ".into()),
    ("Molecule", |_| "  │ ".into()),
    ("BuildKit", |line| format!("#8 {line}.34 ")),
    ("docker compose", |_| "deploy-1  | ".into()),
    ("Jenkins' branch", |_| "[deploy] ".into()),
    ("a quotation", |_| "> ".into()),
    ("Python's default logger", |line| format!("{}:root:", level(line))),
    ("oVirt", |line| format!("[ {:<5} ] ", level(line))),
    ("Drone", |line| format!("[deploy:L{line}:{}s] ", line / 3)),
    ("logrus", |line| format!("{}[{line:04}] ", level(line))),
    ("pdsh", |_| "192.0.2.7: ".into()),
];

const RUN: [&str; 6] = [
    "PLAY [web] ***",
    "TASK [install] ***",
    "changed: [web1]",
    "TASK [start] ***",
    "fatal: [web1]: FAILED! => {\"msg\": \"no\"}",
    "PLAY RECAP ***",
];
const ROW: &str = "web1 : ok=1 changed=1 unreachable=0 failed=1 skipped=0 rescued=0 ignored=0";

fn wrapped(wrapper: impl Fn(usize) -> String) -> String {
    let lines = RUN.into_iter().chain([ROW]).enumerate();
    lines
        .map(|(number, line)| format!("{}{line}\n", wrapper(number)))
        .collect()
}

fn assert_is_the_whole_run(log: &str) {
    let run = parse_one(log);
    assert_eq!(
        run.table("result", &["task", "status"]),
        json!([[1, "changed"], [2, "failed"]]),
        "{log}"
    );
    assert_eq!(run.table("recap", &["hosts/web1/failed"]), json!([[1]]), "{log}");
    assert_eq!(run.table("run_start", &["unread_results"]), json!([[null]]), "{log}");
}

#[test]
fn a_prefix_with_a_date_gives_each_result_its_time() {
    for (name, wrapper) in DATED_WRAPPERS {
        let run = parse_one(&wrapped(wrapper));
        let times: Vec<_> = run.events_of("result").map(|result| result["at"].to_string()).collect();
        assert!(times[0].contains("-05-01T09:00:02"), "{name}: {times:?}");
        assert!(times[1].contains("-05-01T09:00:04"), "{name}: {times:?}");
        assert_eq!(run.table("run_start", &["time_source"]), json!([["run"]]), "{name}");
    }
}

#[test]
fn a_clock_without_a_date_gives_times_but_does_not_vouch_for_the_day() {
    let run = parse_one(&wrapped(|line| format!("[{}] ", clock(line))));
    assert!(run.table("result", &["at"]).to_string().contains("T09:00:04"));
    assert_eq!(run.table("run_start", &["time_source"]), json!([["import"]]));
    assert_eq!(run.fingerprint.time_key, None);
}

#[test]
fn a_run_stays_whole_when_only_some_lines_have_the_prefix_or_its_digits_change() {
    let logger = "2024-05-01 09:00:00,123 INFO ";
    assert_is_the_whole_run(&wrapped(|line| {
        if matches!(line, 2 | 4 | 6) { logger } else { "" }.into()
    }));
    assert_is_the_whole_run(&wrapped(|line| if line == 0 { logger } else { "" }.into()));
    assert_is_the_whole_run(&wrapped(|line| format!("(Thread-{line}) ")));
    assert_is_the_whole_run(&wrapped(|line| format!("May  1 09:00:00 ctl deploy[41{line}]: ")));
    assert_is_the_whole_run(&wrapped(|line| {
        format!("INFO | {} - ", if line == 4 { "on_err" } else { "on_out" })
    }));
    assert_is_the_whole_run(&wrapped(|line| format!("{} AM\n", clock(line))));
    assert_is_the_whole_run(&wrapped(|line| if line == 3 { "still waiting " } else { "" }.into()));
}

#[test]
fn a_banner_behind_a_section_marker_keeps_its_prefix() {
    let prefix = "2024-05-01T09:00:00.123456Z 01O ";
    let continued = format!(
        "{prefix}section_start:1714554000:deploy\r\n{}+\x1b[0K",
        prefix.trim_end()
    );
    let log = wrapped(|line| if line == 0 { &continued } else { prefix }.to_owned());
    assert_is_the_whole_run(&format!("{prefix}$ ansible-playbook site.yml\n{log}"));

    for marked_line in [0, 3] {
        assert_is_the_whole_run(&wrapped(|line| {
            if line == marked_line {
                format!("{prefix}section_start:1714554000:deploy\r\x1b[0K")
            } else {
                prefix.to_owned()
            }
        }));
    }
}

#[test]
fn a_command_names_its_run_although_their_prefixes_differ() {
    for (command, prefix) in [
        ("[deploy] $ ansible-playbook site.yml -i prod", ""),
        ("[deploy] $ /usr/bin/ansible-playbook site.yml -i prod", "09:00:00  "),
        ("09:00:00  [deploy] $ ansible-playbook site.yml -i prod", "09:00:00  "),
        ("[09:00:00] ops@ctl:~$ ansible-playbook site.yml -i prod", ""),
        ("> ops@ctl:~$ ansible-playbook site.yml -i prod", "> "),
    ] {
        let run = parse_one(&format!("{command}\n{}", wrapped(|_| prefix.into())));
        assert_eq!(
            run.table("run_start", &["playbook", "inventory"]),
            json!([["site.yml", "prod"]]),
            "{command}"
        );
    }
}

#[test]
fn programs_that_differ_only_by_a_number_keep_their_own_runs() {
    for pattern in [
        "deploy-N  | ",
        "May  1 09:00:00 ctl sh[41N]: ",
        "#N 0.52 ",
        "[N] ",
        "192.0.2.N: ",
        "May  1 09:00:00 ctl 3f2a9c1d4e5N[812]: ",
        "vm[\"10N\"] (local-exec): ",
        "deploy (N)\tRun\t2024-05-01T09:00:00Z ",
        "[job 123456789N] ",
        "<jobN> ",
        "2024-05-01 09:00:00.100 441N INFO deploy [-] ",
        "{jobN} ",
    ] {
        let [one, two] = ["1", "2"].map(|number| wrapped(|_| pattern.replace('N', number)));
        let pairs = one.lines().zip(two.lines());
        let log: String = pairs.map(|(first, second)| format!("{first}\n{second}\n")).collect();
        let counts: Vec<_> = parse(log.as_bytes())
            .iter()
            .map(|run| run.events_of("result").count())
            .collect();
        assert_eq!(counts, [2, 2], "{pattern}");
    }
}

#[test]
fn a_banner_that_a_sentence_quotes_is_no_run() {
    let log = format!("It stops at TASK [start] ***\n\n{}", wrapped(|_| String::new()));
    assert_is_the_whole_run(&log);
}

#[test]
fn a_recap_row_keeps_its_host_although_it_begins_like_a_prefix() {
    let vagrant = format!("    web1: [WARNING]: late\n{}", wrapped(|_| String::new()));
    assert_is_the_whole_run(&vagrant);

    let spaced = wrapped(|_| "2024-05-01T09:00:00Z ".into()).replace("web1", "web one");
    let run = parse_one(&spaced);
    assert_eq!(run.table("recap", &["hosts/web one/failed"]), json!([[1]]));
}

#[test]
fn lines_of_other_programs_do_not_disturb_a_run() {
    let log = wrapped(|_| String::new());
    let prompts = "a@b password:\t".repeat(500);
    for line in [
        "Executing playbook site.yml",
        "healthcheck FAILED! retrying",
        "task 1: done",
        &prompts,
    ] {
        assert_is_the_whole_run(&log.replace("TASK [start]", &format!("{line}\nTASK [start]")));
        assert_is_the_whole_run(&format!("{line}\n{}", wrapped(|_| "[deploy] ".into())));
    }
}

#[test]
fn a_run_that_follows_an_excerpt_of_zuuls_is_read() {
    let excerpt = "TASK [build]\nnode | ok\nPLAY RECAP\nnode | ok: 1 changed: 0 unreachable: 0 failed: 0\n\n";
    let runs = parse(format!("{excerpt}{}", wrapped(|_| String::new())).as_bytes());
    let statuses: Vec<_> = runs.iter().map(|run| run.table("result", &["status"])).collect();
    assert_eq!(statuses, [json!([["ok"]]), json!([["changed"], ["failed"]])]);
}

#[test]
fn rows_that_a_script_prints_again_are_no_second_run() {
    let log = wrapped(|_| String::new());
    for again in [
        format!("PLAY RECAP ***\n{ROW}"),
        ROW.to_owned(),
        ROW.replace("web1 :", "Deploy summary:").replace("failed=1", "failed=0"),
    ] {
        assert_is_the_whole_run(&format!("{log}\n+ tail ansible.log\n{again}\n"));
    }
}

#[test]
fn other_lines_between_the_rows_of_a_recap_do_not_end_it() {
    for between in ["##[debug]Disk: 1 MB free", "heartbeat: worker alive"] {
        let log = format!(
            "PLAY [a] ***\nTASK [b] ***\nok: [db1]\nok: [web1]\nPLAY RECAP ***\n{}\n{between}\n{ROW}\n",
            ROW.replace("web1", "db1")
        );
        let run = parse_one(&log);
        assert_eq!(run.table("recap", &["hosts/db1/ok", "hosts/web1/ok"]), json!([[1, 1]]));
        assert_eq!(run.table("run_start", &["unread_results"]), json!([[null]]));
    }
}

#[test]
fn a_recap_whose_row_went_to_another_stream_says_so() {
    let good_row = ROW.replace("web1", "db1").replace("failed=1", "failed=0");
    let log = format!(
        "PLAY [a] ***\n[x] PLAY [a] ***\nTASK [b] ***\n[x] TASK [b] ***\nchanged: [db1]\nPLAY RECAP ***\n{good_row}\n[x] {ROW}\n"
    );
    let runs = parse(log.as_bytes());
    assert_eq!(runs[0].table("run_start", &["unread_results/first_line"]), json!([[8]]));
}

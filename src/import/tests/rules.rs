//! Small logs that each test one rule of the parser.

use serde_json::{Value, json};

use super::{ParsedRun, parse, parse_one};

#[test]
fn a_log_of_ansible_1_with_cowsay_banners_is_read() {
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
    let time_line = |elapsed| format!("Monday 03 June 2024  10:00:00 +0200 (0:00:00.000)       0:00:0{elapsed} ****\n");
    let [first, second, third] = ["0.100", "1.350", "4.100"].map(time_line);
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
fn runs_without_a_recap_are_separated_by_what_precedes_the_next() {
    let run = "PLAY [a] ***\nTASK [b] ***\nok: [web1]\n";
    let log = format!(
        "{run}^C [ERROR]: User interrupted execution\n{run}ops@ctl:~$ ansible-playbook gone.yml\n\
         ERROR! the playbook: gone.yml could not be found\nansible-playbook [core 2.16.1]\nPLAYBOOK: site.yml ***\n{run}"
    );
    let summary = |run: &ParsedRun| {
        json!([
            run.table("run_start", &["playbook", "ansible_version"])[0],
            run.table("run_end", &["error"])
        ])
    };
    assert_eq!(
        parse(log.as_bytes()).iter().map(summary).collect::<Value>(),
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
fn output_that_a_wrapper_repeats_is_not_a_second_run() {
    let lines = [
        "PLAY [a] ***",
        "TASK [b] ***",
        "ok: [h]",
        "PLAY RECAP ***",
        "h : ok=1 changed=0 unreachable=0 failed=0",
    ];
    for prefixes in [["x.y[\"a b\"] (local-exec): ", "│ "], ["#8 1.25 ", "1.25 "]] {
        let mut log = String::new();
        for prefix in prefixes {
            for line in lines {
                log += &format!("{prefix}{line}\n");
            }
        }
        assert_eq!(parse_one(&log).events_of("result").count(), 1);
    }
}

#[test]
fn a_recaps_rows_alone_are_a_run_of_their_own() {
    let row = "web1 : ok=1 changed=0 unreachable=0 failed=0\n";
    let runs = parse(
        format!(
            "PLAY [a] ***\nTASK [b] ***\nok: [web1]\nPLAY RECAP ***\n{row}\nAnd the day after:\n{}",
            row.replace("ok=1", "ok=2")
        )
        .as_bytes(),
    );
    assert_eq!(
        runs.iter()
            .map(|run| (run.events_of("result").count(), run.events_of("recap").count()))
            .collect::<Vec<_>>(),
        [(1, 1), (0, 1)]
    );
}

#[test]
fn a_failed_loop_has_changed_its_host_unless_an_error_replaced_its_result() {
    for (message, changed) in [
        ("One or more items failed", json!(true)),
        ("The conditional check failed", json!(null)),
    ] {
        let run = parse_one(&format!(
            "PLAY [a] ***\nTASK [b] ***\nchanged: [h] => (item=a)\nfatal: [h]: FAILED! => {{\"msg\": \"{message}\"}}\n"
        ));
        assert_eq!(run.table("result", &["changed"]), json!([[changed]]));
    }
}

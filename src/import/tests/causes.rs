//! A result keeps what explains its failure: the error before it, and the end of its output.

use serde_json::{Value, json};

use super::parse_one;
use crate::model::limits::MIB;

const BANNERS: &str = "PLAY [all] ***\nTASK [Run] ***\n";

fn error(path: &str) -> String {
    format!("[ERROR]: Task failed: Module failed: Cannot run: no {path}\nOrigin: /site.yml:3:5\n\n3 - command: x\n\n")
}

fn failure(host: &str, command: &str) -> String {
    format!(
        "fatal: [{host}]: FAILED! => {}\n",
        json!({"cmd": command, "msg": "Cannot run."})
    )
}

#[test]
fn an_error_that_is_printed_once_goes_only_to_failures_that_surely_had_it() {
    let log = [
        BANNERS,
        &error("/a"),
        &failure("web1", "/a"),
        &error("/b"),
        &failure("web2", "/b"),
        &failure("web3", "/a"),
        &failure("web4", "/b --or /a"),
        // The next `serial` batch.
        BANNERS,
        &failure("web5", "/b"),
        "TASK [Other] ***\n",
        &failure("web6", "/b"),
    ];
    let errors = parse_one(&log.concat()).table("result", &["payload/playlog_error"]);
    let (no_a, no_b) = ("Cannot run: no /a", "Cannot run: no /b");
    assert_eq!(errors, json!([[no_a], [no_b], [no_a], [null], [no_b], [null]]));
}

#[test]
fn a_runner_event_has_the_error_in_its_stdout() {
    let failed = json!({"msg": "Cannot run.", "item": "a", "failed": true});
    let event = |name: &str, stdout: &str, result: &Value| {
        let data = json!({"task_uuid": "t", "host": "web1", "res": result});
        format!(
            "{}\n",
            json!({"counter": 1, "event": name, "stdout": stdout, "event_data": data})
        )
    };
    let log = [
        event("runner_on_failed", &error("/a"), &json!({"msg": "Cannot run."})),
        event("runner_item_on_failed", &error("/b"), &failed),
        event(
            "runner_on_failed",
            "",
            &json!({"msg": "One failed", "results": [failed]}),
        ),
    ];
    let errors = parse_one(&log.concat()).table("result", &["payload/playlog_error", "items/0/payload/playlog_error"]);
    assert_eq!(
        errors,
        json!([["Cannot run: no /a", null], [null, "Cannot run: no /b"]])
    );
}

#[test]
fn each_form_of_a_large_result_keeps_both_ends() {
    let output = format!("first\n{}last", format!("{} \\ \"é\"\n", "x".repeat(1000)).repeat(9000));
    let payload = json!({"stderr": output, "stderr_lines": [output], "stdout": output});
    for log in [
        format!("{BANNERS}fatal: [web1]: FAILED! => {payload}\n"),
        format!("{BANNERS}fatal: [web1]: FAILED! => {{}}\n\nSTDERR:\n\n{output}\n\nSTDOUT:\n\n{output}\n"),
        format!(
            "{BANNERS}fatal: [web1]: FAILED! => {:#}\n",
            json!({"stdout": output.repeat(2)})
        ),
        format!(
            "{BANNERS}fatal: [web1]: FAILED! =>\n    stdout: |-\n        {}\n",
            output.replace('\n', "\n        ")
        ),
        format!("web1 | FAILED | rc=1 >>\n{output}\n"),
    ] {
        let run = parse_one(&log);
        let result = run.events_of("result").next().unwrap();
        assert_eq!(result["cut"], true);
        assert!(result["payload"].get("stderr_lines").is_none());
        let texts = ["stdout", "stderr"].map(|name| result["payload"][name].as_str());
        assert!(texts[0].is_some());
        for text in texts.into_iter().flatten() {
            assert!(text.starts_with("first\nxxx") && text.ends_with(" \\ \"é\"\nlast"));
        }
    }
}

#[test]
fn a_large_failed_item_is_kept_after_large_items_that_passed() {
    let output = format!("{}last", format!("{}\n", "x".repeat(1023)).repeat(3 * MIB / 1024));
    let payload = json!({"stdout": output, "stdout_lines": [output]});
    let passed = format!("changed: [web1] => (item=a) => {payload}\n");
    let run = parse_one(&format!(
        "{BANNERS}{passed}{passed}failed: [web1] (item=b) => {payload}\n"
    ));
    let items = &run.events_of("result").next().unwrap()["items"];
    assert_eq!(items[1]["payload"], json!({"stdout": output}));
    assert!(items[2]["payload"]["stdout"].as_str().unwrap().ends_with("\nlast"));
}

//! Tests of messages, headlines and excerpts.

use serde_json::{Value, json};

use super::*;

fn failure_message(payload: &Value) -> String {
    let mut result = TaskResult::new(1, "web1".into(), Status::Failed);
    result.payload = serde_json::value::to_raw_value(payload).ok();
    message(&result).unwrap()
}

#[test]
fn a_long_message_keeps_its_headline_and_its_end() {
    let steps = "step\n".repeat(20);
    let shown = excerpt(&format!(
        "non-zero return code\n{steps}error: no disk\n{steps}giving up"
    ));
    assert!(
        shown.contains("…\nerror: no disk\n…") && shown.ends_with("giving up"),
        "{shown}"
    );
    assert_eq!(shown.lines().count(), 13);
}

#[test]
fn the_headline_is_the_line_that_explains_a_failure() {
    let exited = "non-zero return code";
    let frames = "  File \"app.py\", line 3\n".repeat(100);
    for (payload, expected) in [
        (
            json!({"msg": exited, "stderr": "warning: slow\nerror: no disk\nbye", "stdout": "x"}),
            "error: no disk",
        ),
        (
            json!({"msg": exited, "stderr": "", "stdout": "checking\n3 tests are red"}),
            "3 tests are red",
        ),
        (
            json!({"msg": exited, "stderr": "Warning: cannot set locale", "stdout": "ERROR: no disk"}),
            "ERROR: no disk",
        ),
        (json!({"msg": exited}), exited),
        (
            json!({"msg": "No package matches", "stdout": "Reading lists"}),
            "No package matches",
        ),
        (
            json!({"msg": "Assertion failed", "assertion": "port > 0"}),
            "Assertion failed: port > 0",
        ),
        (json!({"msg": ["one", "two"]}), "one"),
        (
            json!({
                "msg": "MODULE FAILURE\nSee stdout/stderr for the exact error",
                "module_stderr": "Shared connection to web1 closed.\r\n",
                "module_stdout": format!("Traceback (most recent call last):\n{frames}KeyError: 'port'"),
            }),
            "KeyError: 'port'",
        ),
    ] {
        let message = failure_message(&payload);
        assert_eq!(headline(&message), expected);
        assert!(message.len() <= MAX_MESSAGE_BYTES);
    }
}

#[test]
fn a_cause_that_ansible_keeps_apart_is_in_the_headline() {
    let unknown = "Task failed: Action failed: Unknown error.";
    for (payload, expected) in [
        (
            json!({"msg": "Cannot run.", "playlog_error": "Cannot run: [Errno 13] Permission denied"}),
            "Cannot run: [Errno 13] Permission denied",
        ),
        (json!({"msg": unknown}), unknown),
        (json!({"msg": unknown, "message": "no vars.yml"}), "no vars.yml"),
        (
            json!({"msg": "", "stdout": "ok", "changed_when_result": "'x' is undefined"}),
            "changed_when could not be evaluated: 'x' is undefined",
        ),
        (
            json!({"msg": "The following modules failed to execute: setup", "failed_modules": {"setup": {"msg": "no python"}}}),
            "no python",
        ),
        (
            json!({
                "msg": "Unexpected failure during module execution.",
                "exception": "Traceback (most recent call last):\n  File \"a.py\"\nOSError: full",
            }),
            "OSError: full",
        ),
    ] {
        assert_eq!(headline(&failure_message(&payload)), expected);
    }
}

#[test]
fn a_keyword_that_decided_a_failure_follows_the_error_in_the_headline() {
    for (payload, expected) in [
        (
            json!({"failed_when_result": true, "playlog_failed_when": "not\n  ready", "stat": {}, "changed": false}),
            "failed_when was true: not ready",
        ),
        (
            json!({"failed_when_result": true, "playlog_failed_when": "used > 90", "stdout": "97"}),
            "97 (failed_when was true: used > 90)",
        ),
        (
            json!({"msg": "yo", "playlog_error": "A 'failed_when' expression evaluated to 'True'."}),
            "yo (failed_when was true)",
        ),
        (
            json!({"attempts": 5, "playlog_until": "up", "msg": "non-zero return code", "stderr": "refused"}),
            "refused (until gave up after 5 attempts)",
        ),
        (json!({"failed_when_result": false, "msg": "gone"}), "gone"),
        (
            json!({"attempts": 5, "playlog_until": "", "censored": "hidden"}),
            "hidden",
        ),
    ] {
        assert_eq!(headline(&failure_message(&payload)), expected);
    }
}

#[test]
fn a_long_failure_keeps_its_keywords_and_its_end() {
    let condition = "x".repeat(5000);
    let message = failure_message(&json!({
        "attempts": 3,
        "playlog_until": condition,
        "failed_when_result": true,
        "playlog_failed_when": condition,
        "stdout": format!("{}giving up", "step\n".repeat(1000)),
    }));
    assert!(message.len() <= MAX_MESSAGE_BYTES);
    assert!(without_conditions(&message).starts_with("until gave up after 3 attempts\nfailed_when was true\nstep"));
    assert!(message.ends_with("giving up"));
}

#[test]
fn terminal_codes_are_no_part_of_a_message() {
    let link = "\x1b]8;;file:///a.c\x1b\\a.c\x1b]8;;\x1b\\";
    let coloured = format!("\x1b[01;31m\x1b[Kerror\x1b(B\x1b[m in {link}\n\x1b[0m");
    assert_eq!(failure_message(&json!({"msg": coloured})), "error in a.c");
    assert_eq!(failure_message(&json!({"msg": {"a": "\x1b[1mb"}})), r#"{"a":"b"}"#);
}

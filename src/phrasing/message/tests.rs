//! Tests of messages, headlines and excerpts.

use serde_json::json;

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

//! Tests of what is looked for, given a paste.

use super::Reading;
use super::objects::LookedFor;
use crate::redact::Redactor;

fn looked_for(text: &str) -> String {
    let reading = Reading::of(&[text.to_owned()], &Redactor::default());
    let texts: Vec<String> = reading
        .searches
        .iter()
        .map(|search| LookedFor::from(search).text)
        .collect();
    texts.join(" or ")
}

#[test]
fn each_form_of_a_failure_gives_its_message() {
    for paste in [
        r#"fatal: [db1]: FAILED! => {"changed": false, "msg": "disk is full"}"#,
        r#"fatal: [db1]: FAILED! => {"msg": "non-zero return code", "stderr": "", "stdout": "disk is full"}"#,
        r#"failed: [db1] (item=a) => {"item": "a", "msg": "disk is full"}"#,
        r#"db1 | FAILED! => {"msg": "disk is full"}"#,
        "db1 | FAILED | rc=1 >>\ndisk is full",
        "\x1b[0;31mfatal: [db1]: FAILED! => {\"msg\": \"disk is full\"}\x1b[0m\r\n",
        r#"2024-05-01T09:00:00.1234567Z fatal: [db1]: FAILED! => {"msg": "disk is full"}"#,
        r#"2024-05-01 09:00:00,123 p=41 u=ops n=ansible | fatal: [db1]: FAILED! => {"msg": "disk is full"}"#,
        r#"step 3 of 9 >> fatal: [db1]: FAILED! => {"msg": "disk is full"}"#,
        r#"fatal: [db1]: FAILED! => {"msg": "disk is full", "results": [{"cut he"#,
        "fatal: [db1]: FAILED! => changed=false \n  msg: disk is full\n  path: /srv\n  rc: 2",
        "fatal: [db1]: FAILED! => changed=false    msg: disk is full   path: /srv   rc: 2",
        "fatal: [db1]: FAILED! =>      changed: false     msg: |-         disk is full     path: /srv",
        "fatal: [db1]: FAILED! => changed: false msg: disk is full rc: 2",
        "[ERROR]: Task failed: Module failed: disk is full",
        "[ERROR]: Task failed: Module failed: disk is full\nOrigin: /srv/site.yml:5:7\n\n5   - name: Copy\n",
        "[ERROR]: Task failed: Module failed: disk is full Origin: /srv/site.yml:5:7  5   - name: Copy",
        "TASK [Copy] *****\nok: [db2]\nfatal: [db1]: FAILED! => {\"msg\": \"disk is full\"}\n...ignoring",
        "TASK [Copy] ***** ok: [db2] fatal: [db1]: FAILED! => {\"msg\": \"disk is full\"} ...ignoring",
    ] {
        assert_eq!(looked_for(paste), "“disk is full” in failures", "{paste}");
    }
}

#[test]
fn a_text_that_does_not_show_a_failure_finds_any_result() {
    for paste in [
        r#"FAILED! => {"msg": "disk is full"}"#,
        r#""rc": 1, "stderr": "disk is full", "stderr_li"#,
        "msg: disk is full\n    path: /srv",
        "ok: [db1] => {\n    \"msg\": \"disk is full\"\n}",
        "ok: [db1] => {\n    \"state\": \"disk is full\"\n}",
        "ERROR! disk is full\n\nThe error appears to be in '/srv/site.yml': line 3",
        "[ERROR]: disk is full\nfatal: [db1]: FAILED! => {\"reason\": \"disk is full\"}",
        "TASK [disk is full] *********",
        "\"disk is full\"",
    ] {
        assert_eq!(looked_for(paste), "“disk is full”", "{paste}");
    }
}

#[test]
fn what_varies_or_is_secret_is_left_out() {
    for (message, expected) in [
        ("db1 lost the lock at 2024-05-01 09:30:00", "“lost the lock at”"),
        ("nginx[4211]: bad", "“ngin*” and “bad”"),
        (
            "no https://app:hunter2@example.org/x",
            "“no https://app” and “example.org/x”",
        ),
        ("192.0.2.1", "“192.0.2.1”"),
    ] {
        let paste = format!(r#"fatal: [db1.example.org]: FAILED! => {{"msg": "{message}"}}"#);
        assert_eq!(looked_for(&paste), format!("{expected} in failures"));
    }
    assert_eq!(
        looked_for("login password=hunter2 now"),
        "“login” and “password=” and “now”"
    );
    assert_eq!(looked_for(r#""msg": "disk is fu"#), "“disk is fu…”");
}

#[test]
fn a_stock_phrase_is_narrowed_to_its_task() {
    let error = "[ERROR]: Task failed: Module failed: The command exited with a non-zero return code.\n\
                 Origin: /srv/site.yml:5:7";
    assert_eq!(looked_for(error), "“non-zero return code” in failures at site.yml:5");
    assert_eq!(
        looked_for(&format!("TASK [Build] ****\n{error}")),
        "“non-zero return code” and “Build” in failures"
    );
    assert_eq!(
        looked_for("[ERROR]: Task failed: Action failed.\nOrigin: /srv/site.yml:5:7"),
        "anything in failures at site.yml:5"
    );
}

#[test]
fn of_long_output_the_headline_and_the_end_count() {
    let progress: String = (0..200).map(|number| format!("step {number}\\n")).collect();
    let stdout = format!("{progress}error: no libfoo\\n{}giving up", "waiting\\n".repeat(100));
    let paste = format!(r#"fatal: [db1]: FAILED! => {{"msg": "non-zero return code", "stdout": "{stdout}"}}"#);
    assert_eq!(
        looked_for(&paste),
        "“error: no libfoo” and “waiting” and “giving up” in failures"
    );
}

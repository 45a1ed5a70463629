//! Results in the shapes that modules return, and the subjects that are found in them.

use serde_json::{Value, json};

use super::modules::SUBJECT_FIELDS;
use super::*;

fn found(action: Option<&str>, payload: Value, diff: Option<&str>) -> String {
    let payload = serde_json::value::to_raw_value(&payload).unwrap();
    let subjects =
        ChangedPart::new("web1", None, members_of(&payload).as_ref(), diff).subjects(Module::of_task(action, None));
    format!("{} {}", subjects.kind, subjects.names.join(" "))
}

fn given(arguments: Value) -> Value {
    json!({"invocation": {"module_args": arguments}})
}

#[test]
fn a_package_manager_is_believed_over_its_arguments() {
    let apt = "Unpacking curl (7.88) ...\r\nSetting up libcurl4:amd64 (7.88) ...\r\nRemoving vim-tiny (2:9.0) ...\r\n";
    let dnf = [
        "Installed: java-1.8.0-openjdk-1:1.8.0.392-3.el9.x86_64",
        "Removed: python3.11-pip",
    ];
    let yum = json!({"installed": ["httpd"], "updated": [["kernel", "3.10.0-1160.el7.x86_64 from base"]]});
    let pip = "Successfully installed flask-3.0.0 typing-extensions-4.8.0\n";
    let updates = json!({"a": {"title": "KB1", "installed": true}, "b": {"title": "KB2", "installed": false}});
    for (action, mut payload, expected) in [
        ("apt", json!({"stdout": apt}), "libcurl4 vim-tiny"),
        (
            "apt",
            json!({"stdout": "Inst nginx [1.18] (1.22 Debian)\nConf nginx (1.22)"}),
            "nginx",
        ),
        (
            "dnf",
            json!({"rc": 0, "results": dnf}),
            "java-1.8.0-openjdk python3.11-pip",
        ),
        ("yum", json!({"rc": 0, "changes": yum}), "httpd kernel"),
        (
            "pip",
            json!({"virtualenv": null, "stdout": pip}),
            "flask typing-extensions",
        ),
        ("ansible.windows.win_updates", json!({"updates": updates}), "KB1"),
        ("package", json!({}), "curl nginx"),
    ] {
        payload["playlog_arguments"] = json!({"name": ["nginx=1.22*", "curl>=7,<9", "*"]});
        assert_eq!(found(Some(action), payload, None), format!("package {expected}"));
    }
}

#[test]
fn each_kind_of_subject_comes_from_the_result_or_else_the_arguments() {
    let mut into_folder = given(json!({"dest": "/etc/app/"}));
    into_folder["dest"] = "/etc/app/app.conf".into();
    for (action, payload, expected) in [
        ("ansible.legacy.copy", into_folder, "file /etc/app/app.conf"),
        ("copy", json!({"invocation": {"dest": "/etc/app/"}}), "file /etc/app"),
        (
            "ansible.builtin.replace",
            given(json!({"path": "/etc/hosts"})),
            "file /etc/hosts",
        ),
        (
            "ansible.builtin.systemd",
            json!({"name": "nginx.service"}),
            "service nginx",
        ),
        (
            "ansible.builtin.systemd",
            given(json!({"name": null, "unit": "a.timer"})),
            "service a.timer",
        ),
        (
            "ansible.posix.authorized_key",
            json!({"user": "deploy", "key": "ssh-ed25519"}),
            "user deploy",
        ),
        (
            "ansible.posix.sysctl",
            given(json!({"name": "vm.swappiness"})),
            "other vm.swappiness",
        ),
        (
            "ansible.windows.win_file",
            given(json!({"path": r"C:\app\"})),
            r"file C:\app",
        ),
        (
            "ansible.windows.win_group_membership",
            json!({"name": "Users"}),
            "group Users",
        ),
        ("ansible.builtin.template", json!({"censored": "hidden"}), "file "),
        ("awx.awx.user", json!({"name": "deploy", "uid": 7}), "other "),
        (
            "ansible.builtin.fetch",
            json!({"dest": "/backup/a", "checksum": "1"}),
            "other ",
        ),
    ] {
        assert_eq!(found(Some(action), payload, None), expected, "{action}");
    }
}

#[test]
fn without_a_module_the_shape_of_the_result_or_its_diff_tells() {
    let of_content = "--- before: /etc/my app.conf (content)\n+++ after: /etc/my app.conf (content)\n@@ -1 +1 @@\n";
    let of_new_file = "--- before\n+++ after: /tmp/tmpab/app.conf.j2\n@@ -0,0 +1 @@\n+a\n";
    let of_mode = "--- before\n+++ after\n@@ -1,4 +1,4 @@\n {\n-    \"mode\": \"0644\",\n+    \"mode\": \"0600\",\n     \"path\": \"/etc/a\"\n }\n";
    for (payload, diff, expected) in [
        (json!({}), Some(of_content), "file /etc/my app.conf"),
        (json!({}), Some(of_mode), "file /etc/a"),
        (json!({}), Some(of_new_file), "other "),
        (json!({"dest": "/etc/a", "checksum": "1"}), None, "file /etc/a"),
        (json!({"name": "deploy", "uid": 7, "group": 7}), None, "user deploy"),
        (json!({"name": "nginx", "status": {}}), None, "service nginx"),
        (
            json!({"rc": 0, "cmd": "cat log", "stdout": "Setting up curl (7.88) ..."}),
            None,
            "other ",
        ),
    ] {
        assert_eq!(found(None, payload, diff), expected);
    }
}

#[test]
fn the_callback_records_each_argument_that_a_rule_reads() {
    let source = include_str!("../../../callback/playlog_callback/payloads.py");
    let line = source
        .lines()
        .find(|line| line.starts_with("SUBJECT_ARGUMENTS"))
        .unwrap();
    assert_eq!(line.split('"').nth(1).unwrap(), SUBJECT_FIELDS.join(" "));
}

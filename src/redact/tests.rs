//! Tests of what is masked, and of what must stay readable.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::rules::{Finder, RULES};
use super::*;

fn masked_json(redactor: &Redactor, value: &Value) -> Value {
    match json::mask(redactor, None, &value.to_string()) {
        Some(masked) => serde_json::from_str(&masked).unwrap(),
        None => value.clone(),
    }
}

/// An example as it would appear in a log.
fn without_marks(example: &str) -> String {
    example.replace(['«', '»'], "")
}

/// An example as it should be stored.
fn with_marked_parts_masked(example: &str) -> String {
    // This matches `«hunter»`.
    let marked_secret = Regex::new("«[^»]*»").unwrap();
    marked_secret.replace_all(example, MASK).into_owned()
}

/// In each example, the secrets are between `«` and `»`.
const SECRETS: &[&str] = &[
    "+password = «correct horse battery»\n+port = 81",
    "-  db_password: «s3cret»\n   port: 81",
    "export AWS_SECRET_ACCESS_KEY=«wJalr/K7»",
    "PGPASSWORD=«hunter» psql -h db",
    "login --token «abc» --verbose --password='«two words»'",
    "mysql -u root -p«hunter» -e 'select 1'",
    "sshpass -p «hunter» ssh web1",
    "curl -sS -u ops:«hunter» https://example.invalid/?a=1&api_key=«abc»&b=2",
    "git clone https://ops:«p@ss»@example.invalid/repo.git",
    "Authorization: Bearer «abc.def»\nX-Api-Key: «abc»",
    "curl -H 'Authorization: Basic «b3BzOng=»' -d '{\"clientSecret\": \"«a\\\"b»\", \"id\": 7}'",
    "{'name': 'ops', 'password': '«hunter»'} {u'db_pass': u'«hunter»'}",
    "echo \"{\\\"token\\\": \\\"«abc»\\\"}\"",
    "- user: {name: ops, password: «hunter»}",
    "  token: |\n    «first»\n«    second»\n  port: 81",
    "-----BEGIN OPENSSH PRIVATE KEY-----\n«b3BlbnNz»\n«aC1rZXk=»\n-----END OPENSSH PRIVATE KEY-----",
    "CREATE USER ops IDENTIFIED BY '«hunter»'; <password>«hunter»</password>",
    "- name: DB_PASSWORD\n  value: «hunter»\n- {key: api_token, value: '«a b»'}",
    "password=«-hunter» {'password': b'«hunter»'}",
    "define('DB_PASSWORD', '«hunter»'); $db['password'] = '«hunter»';",
    "Server=db;Pwd=«hunter»;Port=1\n  auth_pass «hunter»\nmachine db login ops password «hunter»",
    "docker login -u ops -p «hunter» && curl -sSu ops:«hunter» postgres://ops:«a/b»@db && echo ops:«hunter» | chpasswd",
    "the new token: «a1b2c3d4e5» was issued",
];

#[test]
fn secrets_are_masked_and_what_is_around_them_is_kept() {
    let tokens = [
        format!("key «AKIA{}» and\n«ghp_{}»", "A".repeat(16), "a".repeat(36)),
        format!("ops:«$6${}»:19000", "s".repeat(40)),
    ];
    for example in SECRETS.iter().copied().chain(tokens.iter().map(String::as_str)) {
        let text = without_marks(example);
        let expected = with_marked_parts_masked(example);
        assert_eq!(Redactor::default().mask_text(&text), expected);
        assert_eq!(
            masked_json(&Redactor::default(), &json!({"stdout": text})),
            json!({"stdout": expected})
        );
    }
}

#[test]
fn each_rule_masks_its_examples() {
    let redactor = Redactor::default();
    let mut faults = Vec::new();
    for (index, rule) in RULES.iter().enumerate() {
        assert!(!rule.masks.is_empty(), "rule {index} has no example of a secret");
        for example in rule.masks {
            let text = without_marks(example);
            let expected = with_marked_parts_masked(example);
            assert!(
                syntax::compile(rule.cue).is_match(json!(text).to_string().as_bytes()),
                "{example}"
            );

            let results = if matches!(rule.finder, Finder::JsonScanner) {
                vec![json::mask(&redactor, None, &text).unwrap_or(text)]
            } else {
                let own_secrets = text::merged(text::find_by_rule(index, &text, TextKind::Content));
                vec![
                    text::replace_with_masks(&text, &own_secrets).into_owned(),
                    redactor.mask_text(&text).into_owned(),
                    redactor.mask_text(&expected).into_owned(),
                    masked_json(&redactor, &json!(text)).as_str().unwrap().to_owned(),
                ]
            };
            faults.extend(results.into_iter().filter(|result| *result != expected));
        }
    }
    faults.dedup();
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn no_rule_masks_what_a_rule_leaves() {
    let redactor = Redactor::default();
    let mut faults = Vec::new();
    for (index, rule) in RULES.iter().enumerate() {
        assert!(!rule.leaves.is_empty(), "rule {index} has no example of what it leaves");
        for example in rule.leaves {
            if matches!(rule.finder, Finder::JsonScanner) {
                faults.extend(json::mask(&redactor, None, example));
            } else {
                let lines: Vec<_> = example.lines().collect();
                let payload = json!({"stdout": example, "stdout_lines": lines, "msg": lines});
                faults.extend(json::mask(&redactor, None, &payload.to_string()));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn the_daemon_knows_the_same_names_as_the_callback() {
    #[derive(serde::Deserialize)]
    struct Names {
        secret: Vec<String>,
        ordinary: Vec<String>,
    }
    let Names { secret, ordinary } = toml::from_str(include_str!("../../tests/masking/names.toml")).unwrap();
    for name in secret {
        assert_eq!(
            masked_json(&Redactor::default(), &json!({&name: "hunter"})),
            json!({&name: MASK})
        );
    }
    for name in ordinary {
        assert!(!names::is_secret_name(&name), "{name}");
    }
}

#[test]
fn a_password_of_any_length_is_masked_in_a_url_and_in_a_command() {
    for length in [146, 147, 5000] {
        let payload = |secret: &str| json!({"msg": format!("https://aws:{secret}@repo/simple"), "cmd": ["htpasswd", "-b", "users", "ops", secret]});
        for character in ["a", "/"] {
            let secret = format!("X{}", character.repeat(length - 1));
            assert_eq!(masked_json(&Redactor::default(), &payload(&secret)), payload(MASK));
        }
    }
}

#[test]
fn a_tasks_name_loses_only_the_secrets_among_its_arguments() {
    for example in [
        "db : Add the user name=app, login_password=«two, odd words», state=present",
        "mysql_user password=«hunter»",
        "Query _raw_params=PGPASSWORD=«hunter» psql -h db, chdir=/tmp",
        "Call url=https://ops:«hunter»@api, headers={'X-Api-Key': '«abc»'}, password={{ password }}",
        "vault_token : Renew the token: first attempt",
        "Password: set the policy",
        "k8s_secrets : python3-kubernetes present",
        "Set no_pass=true for ops",
        "Create secret: 'db-creds'",
    ] {
        let masked = Redactor::default()
            .mask(&without_marks(example), TextKind::Title)
            .into_owned();
        assert_eq!(masked, with_marked_parts_masked(example));
    }
}

#[test]
fn a_users_pattern_applies_whatever_the_value_looks_like() {
    let patterns = ["/hooks/[a-z0-9]+", "^true$", r"\d{16}", r"ops:\S+@db", r"pin=(\d*)"].map(String::from);
    let redactor = Redactor::new(&patterns).unwrap();
    let payload =
        json!({"token": "/hooks/a1", "a": ["x", "true"], "b": 1234567812345678_u64, "c": "x://ops:y@db pin="});
    assert_eq!(
        masked_json(&redactor, &payload),
        json!({"token": MASK, "a": ["x", MASK], "b": MASK, "c": "x://******** pin="})
    );
}

#[test]
fn ordinary_text_stays_readable() {
    for text in [
        "FATAL: password authentication failed for user \"ops\"",
        "Access denied for user 'root'@'localhost' (using password: YES)",
        "could not refresh the token: connection refused",
        "cat: /etc/passwd: No such file or directory",
        "passwd: password updated successfully",
        "Permission denied (publickey,password).",
        "%ops ALL=(ALL) NOPASSWD: ALL",
        "PasswordAuthentication no",
        "ansible-playbook --ask-become-pass site.yml",
        "The --password option is deprecated; use --token to authenticate",
        "Password: su: Authentication failure",
        "find /var/lib/mysql -print -perm 600",
        "private_key: /etc/ssl/a.key",
        "https://example.invalid:8443/users/@ops",
        "password: \"{{ vault_db_password }}\"\nupdate_password: on_create\ntoken_ttl: 3600",
        "docker login --password-stdin --password $PASSWORD",
        "when: token == 'x' and bypass=1",
        "ssh://git@example.invalid:22/repo.git",
    ] {
        assert_eq!(Redactor::default().mask_text(text), text);
    }
}

#[test]
fn values_are_masked_by_their_keys_and_neighbours() {
    let payload = |secret: &str, pin: Value| {
        json!({
            "login_password": secret,
            "db_password.stdout": secret,
            "getent_passwd": {"ops": ["x", "1000"]},
            "apiKey": secret,
            "credentials": {"ops": [secret]},
            "token": pin,
            "env": [{"name": "DB_PASSWORD", "value": secret}, {"name": "PORT", "value": "81"}],
            "cmd": ["login", "--password", secret, "web1"],
            "argv": [
                ["sshpass", "-p", secret, "ssh", "-p", "22"],
                ["mysql", "-uroot", format!("-p{secret}")],
                ["curl", "-u", format!("ops:{secret}")],
            ],
            "stderr_lines": ["password: |", format!("  {secret}"), "port: 81"],
            "stdout_lines": ["-----BEGIN RSA PRIVATE KEY-----", secret, "-----END RSA PRIVATE KEY-----", "done"],
            "ask_pass": false,
            "password": null,
            "password_file": "/etc/key",
            "msg": "a token",
        })
    };
    assert_eq!(
        masked_json(&Redactor::default(), &payload("hunter", 123456.into())),
        payload(MASK, MASK.into())
    );
}

#[test]
fn a_users_pattern_masks_its_group_or_else_its_match() {
    let redactor = Redactor::new(&["ACME-[0-9]+".into(), r"pin is (\d+)".into()]).unwrap();
    assert_eq!(
        masked_json(&redactor, &json!(["ACME-12, pin is 34"])),
        json!(["********, pin is ********"])
    );
    assert!(Redactor::new(&["x*".into()]).is_err());
}

/// Generates jumbles of the words and signs that the rules react to, such as `password="\n://|`.
const SECRET_LIKE_TEXT: &str = r#"(password|db_token|--secret|://|\*{8}|mysql -p|Authorization|-----BEGIN PRIVATE KEY-----|[ \n=:"'\\|@é{x1-]){0,14}"#;

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        cases: 2000,
        ..Default::default()
    })]

    #[test]
    fn any_text_leaves_valid_json_and_keeps_its_lines(text in SECRET_LIKE_TEXT) {
        let redactor = Redactor::default();
        let masked = redactor.mask_text(&text);
        prop_assert_eq!(masked.matches('\n').count(), text.matches('\n').count());
        prop_assert_eq!(masked_json(&redactor, &json!({"out": text})), json!({"out": masked}));
    }
}

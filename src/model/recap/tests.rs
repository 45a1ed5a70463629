//! Tests of how results are compared with a recap row.

use serde_json::{Value, json};

use super::*;

fn result(status: Status) -> CountedResult {
    CountedResult {
        status,
        changed: false,
        unreachable: false,
    }
}

fn changed_result(status: Status) -> CountedResult {
    CountedResult {
        changed: true,
        ..result(status)
    }
}

fn host_totals(results: &[CountedResult], recap: Value) -> HostTotals {
    let mut tally = Tally::default();
    for &result in results {
        tally.add(result, 1);
    }
    HostTotals {
        tally,
        recap: serde_json::from_value(recap).unwrap(),
        carried: None,
    }
}

fn check(host: &HostTotals, version: Option<&str>) -> RecapCheck {
    verdict(&host.differences("web", version))
}

#[test]
fn an_ignored_failure_counts_as_ok_and_a_rescued_one_does_not() {
    let results = [changed_result(Status::Ignored), changed_result(Status::Rescued)];
    let recap = json!({"ok": 1, "changed": 1, "failed": 0, "ignored": 1, "rescued": 1});
    let host = host_totals(&results, recap);

    assert_eq!(check(&host, None), RecapCheck::Matches);
    assert_eq!(host.status(None), Status::Changed);
}

#[test]
fn an_ignored_unreachable_host_is_counted_as_its_version_does() {
    let ignored = CountedResult {
        unreachable: true,
        ..result(Status::Ignored)
    };
    let host = host_totals(&[ignored], json!({"ok": 0, "unreachable": 1, "skipped": 1}));

    assert_eq!(check(&host, Some("2.9.27")), RecapCheck::Matches);
    assert_eq!(check(&host, None), RecapCheck::Matches);
    assert_eq!(check(&host, Some("2.19.0")), RecapCheck::Differs);
    assert_eq!(host.status(Some("2.9.27")), Status::Ok);
}

#[test]
fn hidden_results_are_partial_and_surplus_ones_differ_unless_skipped() {
    let results = [result(Status::Ok), result(Status::Skipped)];
    let against = |recap| check(&host_totals(&results, recap), None);

    assert_eq!(against(json!({"ok": 1, "skipped": 0})), RecapCheck::Matches);
    assert_eq!(against(json!({"ok": 3, "skipped": 1})), RecapCheck::Partial);
    assert_eq!(against(json!({"ok": 0, "skipped": 2})), RecapCheck::Differs);
    assert_eq!(against(Value::Null), RecapCheck::Differs);
}

#[test]
fn a_later_playbook_is_judged_by_what_it_adds() {
    let mut host = host_totals(&[result(Status::Ok)], json!({"ok": 5, "failed": 1}));
    host.carried = Some(Recap {
        ok: Some(4),
        failed: Some(1),
        ..Recap::default()
    });

    assert_eq!(check(&host, None), RecapCheck::Matches);
    assert_eq!(host.status(None), Status::Ok);
}

//! Explains an empty list to the user: which history was searched, and why the filters may have matched nothing.

use anyhow::Result;

use super::terminal::print_message;
use crate::client::{Client, Query};
use crate::model::objects::Run;
use crate::phrasing::age;
use crate::query::filter::contains_wildcard;
use crate::query::page::Page;

/// The filters that must match a whole name, unless their value has a wildcard.
const NAME_FILTERS: [&str; 8] = [
    "subject", "group", "host", "task", "role", "playbook", "series", "label",
];

/// Prints the explanation on standard error. `plural_noun` says what was listed, such as "results".
pub fn explain_empty_list(client: &Client, plural_noun: &str, query: &Query) -> Result<()> {
    let Some(latest_run) = latest_run(client)? else {
        print_message(format_args!("No runs in {}.", client.name));
        print_message(
            "Record some with `playlog setup`, add some with `playlog import`, or look elsewhere with --db or --url.",
        );
        return Ok(());
    };

    let matching = if query.is_empty() { "" } else { "matching " };
    print_message(format_args!("No {matching}{plural_noun} in {}.", client.name));
    print_filter_hints(plural_noun, query, &latest_run);
    Ok(())
}

pub fn latest_run(client: &Client) -> Result<Option<Run>> {
    let query = vec![("limit", "1".to_owned())];
    let mut page: Page<Run> = client.get_json("/runs", &query)?;
    Ok(page.items.pop())
}

/// Prints a hint for each filter in the query that often matches less than users expect.
fn print_filter_hints(plural_noun: &str, query: &Query, latest_run: &Run) {
    if has_filter(query, "since") || has_filter(query, "until") {
        print_message(format_args!("Its latest run started {}.", age(latest_run.started_at)));
    }
    if has_filter(query, "q") {
        print_message(
            "Every word must be in one result, whole: end one with * to find its beginning. \
             Facts, module arguments, diffs and warnings are not searched, and a host goes in --host.",
        );
    }
    if has_name_without_wildcard(query) {
        print_message("A name must match whole, unless it has a wildcard, as in '*nginx*'.");
    }
    if has_filter(query, "action") || has_filter(query, "user") {
        print_message("Most logs do not show a task's module or the user.");
    }
    if plural_noun == "results" && selects_changed(query) && !has_filter(query, "check_mode") {
        print_message("Across runs, changes in dry runs are left out unless you add --check-mode true.");
    }
}

fn has_filter(query: &Query, filter_name: &str) -> bool {
    query.iter().any(|(name, _)| *name == filter_name)
}

fn has_name_without_wildcard(query: &Query) -> bool {
    query
        .iter()
        .any(|(name, value)| NAME_FILTERS.contains(name) && !contains_wildcard(value))
}

fn selects_changed(query: &Query) -> bool {
    query
        .iter()
        .any(|(name, value)| *name == "status" && value.contains("changed"))
}

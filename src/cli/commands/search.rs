//! `playlog search`: lists the results that contain a text, and the aborted runs whose error contains it.

use std::io;

use anyhow::{Result, bail};
use clap::Args;

use crate::cli::empty_list::explain_empty_list;
use crate::cli::filters::{Filters, list_takes};
use crate::cli::listing::Listing;
use crate::cli::target::Target;
use crate::cli::terminal::style::{bold, coloured_status};
use crate::cli::terminal::text::{UNNAMED_TASK, one_line};
use crate::cli::terminal::time::time_and_age;
use crate::cli::terminal::{print, print_message};
use crate::cli::usage::UsageError;
use crate::client::{Client, Query};
use crate::model::objects::{ResultSummary, Run};
use crate::phrasing::some_of;
use crate::query::fields::Field;
use crate::query::filter::{Results, Runs};
use crate::query::page::Page;
use crate::query::search::Search as SearchTerms;

const MAX_HOSTS_PER_MATCH: usize = 3;
const MAX_ABORTED_RUNS: usize = 20;

#[derive(Args)]
#[command(
    mut_arg("q", |flag| flag.hide(true)),
    after_help = "Examples:\n  playlog search 'No space left on device'\n  \
                  playlog search '\"connection refused\" postgres*' --status failed --since 30d\n  \
                  playlog search /etc/nginx/nginx.conf --host 'web-*'"
)]
pub struct Search {
    /// Words that must all be there, "phrases" and prefixes*. A pasted error works as it is
    #[arg(required = true)]
    text: Vec<String>,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    filters: Filters<Results>,
    #[command(flatten)]
    target: Target,
}

impl Search {
    pub fn run(self) -> Result<()> {
        let client = self.target.connect()?;
        let text = self.text.join(" ");
        if text.trim().is_empty() {
            bail!(UsageError::EmptySearch);
        }
        let terms = SearchTerms::new(&text);
        let mut query = self.filters.query;
        query.push(("q", text));

        let mut groups = Vec::new();
        let fetched = self
            .listing
            .fetch(&client, "/results", &query, |result| add_to_groups(&mut groups, result))?;
        for group in groups {
            group.print(&terms)?;
        }

        let aborted_runs = find_aborted_runs(&client, &query, &terms)?;
        for aborted in &aborted_runs {
            if self.listing.json {
                // Standard output must hold only result objects.
                print_message(format_args!(
                    "The error that aborted run {} matches too.",
                    aborted.run.id
                ));
            } else {
                aborted.print(&terms)?;
            }
        }

        fetched.note_if_truncated();
        if fetched.count == 0 && aborted_runs.is_empty() {
            explain_empty_list(&client, "results", &query)?;
        }
        Ok(())
    }
}

/// Consecutive results of one task that have the same status and snippet. They are printed as one entry.
struct MatchGroup {
    first: ResultSummary,
    hosts: Vec<String>,
}

/// Adds the result's host to the last group if it belongs there, and otherwise starts a new group.
fn add_to_groups(groups: &mut Vec<MatchGroup>, result: ResultSummary) {
    if let Some(group) = groups.last_mut()
        && group.is_same_match(&result)
    {
        group.hosts.push(result.host);
        return;
    }
    let hosts = vec![result.host.clone()];
    groups.push(MatchGroup { first: result, hosts });
}

impl MatchGroup {
    fn is_same_match(&self, result: &ResultSummary) -> bool {
        result.run_id == self.first.run_id
            && result.task_number == self.first.task_number
            && result.status == self.first.status
            && result.snippet == self.first.snippet
    }

    fn print(mut self, terms: &SearchTerms) -> io::Result<()> {
        self.hosts.sort();
        let hosts = one_line(&some_of(&self.hosts, self.hosts.len(), MAX_HOSTS_PER_MATCH));

        let result = self.first;
        let started = time_and_age(result.run_started_at);
        let status = coloured_status(result.status);
        let task = highlight(terms, result.task.as_deref().unwrap_or(UNNAMED_TASK));
        print(format_args!(
            "run {} #{}  {started}  {status} on {hosts}: {task}",
            result.run_id, result.number
        ))?;

        // A match in the task's name is already highlighted in the line above.
        let is_match_in_task_name = result.snippet_field.as_deref() == Some("task");
        if let Some(snippet) = &result.snippet
            && !is_match_in_task_name
        {
            print(format_args!("    {}", highlight(terms, snippet)))?;
        }
        Ok(())
    }
}

/// A run whose aborting error matches the search.
struct AbortedRun {
    run: Run,
    /// The part of the error around the match.
    snippet: String,
}

impl AbortedRun {
    fn print(&self, terms: &SearchTerms) -> io::Result<()> {
        let started = time_and_age(self.run.started_at);
        let status = coloured_status(self.run.status);
        let snippet = highlight(terms, &self.snippet);
        print(format_args!("run {}  {started}  {status}\n    {snippet}", self.run.id))
    }
}

/// Searches the errors that aborted runs. They belong to no result, so a search of results does not find them.
fn find_aborted_runs(client: &Client, query: &Query, terms: &SearchTerms) -> Result<Vec<AbortedRun>> {
    // Such an error cannot satisfy a filter on results. `status` is one here, although runs have a filter of that name.
    let has_result_filter = query
        .iter()
        .any(|(name, _)| *name == "status" || !list_takes::<Runs>(name));
    if has_result_filter {
        return Ok(Vec::new());
    }

    let mut query = query.clone();
    query.push(("status", "aborted".to_owned()));
    query.push(("limit", MAX_ABORTED_RUNS.to_string()));
    let page: Page<Run> = client.get_json("/runs", &query)?;

    let mut matches = Vec::new();
    for run in page.items {
        if let Some(error) = run.error.clone()
            && let Some(snippet) = terms.find_snippet(&[Field::new("error", error)])
        {
            matches.push(AbortedRun {
                run,
                snippet: snippet.text,
            });
        }
    }
    Ok(matches)
}

/// Puts the text on one line, with the parts that match the search in bold.
fn highlight(terms: &SearchTerms, text: &str) -> String {
    let mut highlighted = String::new();
    for segment in terms.highlight(text) {
        let piece = one_line(segment.text);
        if segment.is_match {
            highlighted.push_str(&bold(piece));
        } else {
            highlighted.push_str(&piece);
        }
    }
    highlighted
}

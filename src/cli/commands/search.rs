//! `playlog search`: says when and where a text was seen, and lists the results and aborted runs that contain it.

use std::io::{self, Read};

use anyhow::{Context, Result, bail};
use clap::Args;

use crate::cli::empty_list::explain_empty_list;
use crate::cli::filters::Filters;
use crate::cli::listing::{Fetched, Listing};
use crate::cli::target::Target;
use crate::cli::terminal::style::{bold, coloured_status};
use crate::cli::terminal::text::one_line;
use crate::cli::terminal::time::time_and_age;
use crate::cli::terminal::{print, print_field, print_message, print_optional_field};
use crate::cli::usage::UsageError;
use crate::client::{Client, ClientError, Query};
use crate::model::event::Json;
use crate::model::limits::MAX_SEARCH_BYTES;
use crate::model::objects::ResultSummary;
use crate::model::status::RunStatus;
use crate::phrasing::{UNNAMED_TASK, plural, some_of};
use crate::query::filter::Searched;
use crate::query::page::Page;
use crate::query::search::Search as SearchTerms;
use crate::report::search::{AbortedRun, SearchAnswer, SearchSummary, Sighting};

const MAX_HOSTS_PER_MATCH: usize = 3;
const MAX_HOSTS_IN_SUMMARY: usize = 10;

#[derive(Args)]
#[command(
    mut_arg("q", |flag| flag.hide(true)),
    after_help = "Examples:\n  playlog search 'No space left on device'\n  \
                  playlog search '\"connection refused\" postgres*' --status failed --since 30d\n  \
                  playlog search /etc/nginx/nginx.conf --host 'web-*'\n  \
                  playlog search - --oldest-first < error.txt"
)]
pub struct Search {
    /// Words that must all be there, "phrases" and prefixes*, or a pasted error. With - it is read from standard input
    #[arg(required = true)]
    text: Vec<String>,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    filters: Filters<Searched>,
    #[command(flatten)]
    target: Target,
}

impl Search {
    pub fn run(self) -> Result<()> {
        let client = self.target.connect_to_read()?;
        let text = if self.text == ["-"] {
            read_standard_input()?
        } else {
            self.text.join(" ")
        };
        if text.trim().is_empty() {
            bail!(UsageError::EmptySearch);
        }
        let typed_terms = SearchTerms::new(&text);
        let mut query = self.filters.query;
        query.push(("q", text));

        let Found {
            summary,
            groups,
            fetched,
        } = find(&self.listing, &client, &query)?;
        let terms = summary.as_ref().map_or(typed_terms, SearchSummary::words_to_highlight);
        let aborted_runs = summary.as_ref().map_or(&[][..], |summary| &summary.aborted_runs);
        if let Some(summary) = &summary {
            print_summary(summary, self.listing.json)?;
        }
        for group in groups {
            group.print(&terms)?;
        }
        for aborted in aborted_runs {
            if self.listing.json {
                // Standard output must hold only result objects.
                print_message(format_args!(
                    "The error that aborted run {} matches too.",
                    aborted.run_id
                ));
            } else {
                print_aborted_run(aborted, &terms)?;
            }
        }

        fetched.note_what_is_missing();
        if let Some(summary) = &summary {
            print_limits(summary);
        }
        if fetched.count == 0 && aborted_runs.is_empty() {
            explain_empty_list(&client, "results", &query)?;
        }
        Ok(())
    }
}

/// Reads a little more than a search may have, so that a longer text is refused and not cut.
fn read_standard_input() -> Result<String> {
    let mut bytes = Vec::new();
    io::stdin()
        .take(MAX_SEARCH_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .context("cannot read standard input")?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

struct Found {
    /// A daemon of version 0.1.0 gives none.
    summary: Option<SearchSummary>,
    groups: Vec<MatchGroup>,
    fetched: Fetched,
}

fn find(listing: &Listing, client: &Client, query: &Query) -> Result<Found> {
    let mut summary = None;
    let keep_summary = |answer: SearchAnswer<Json>| {
        summary = summary.take().or(answer.summary);
        Page::new(answer.items, answer.next)
    };
    let mut groups = Vec::new();
    let mut add_result = |result| add_to_groups(&mut groups, result);

    let fetched = match listing.fetch_pages(client, "/search", query, keep_summary, &mut add_result) {
        Err(error) if matches!(error.downcast_ref(), Some(ClientError::NotFound { .. })) => {
            print_message("This daemon is too old to sum up a search, so only results are listed, and no aborted run.");
            listing.fetch(client, "/results", query, add_result)?
        }
        other => other?,
    };
    Ok(Found {
        summary,
        groups,
        fetched,
    })
}

fn print_summary(summary: &SearchSummary, is_json: bool) -> io::Result<()> {
    for (index, looked_for) in summary.looked_for.iter().enumerate() {
        let opening = if index == 0 { "Looked for" } else { "Or for" };
        print_message(format_args!("{opening} {}", one_line(&looked_for.text)));
    }
    if is_json || summary.first_seen.is_none() {
        return Ok(());
    }

    print_field("seen", &summary.how_often)?;
    print_optional_field("first", summary.first_seen.as_ref().map(describe_sighting))?;
    print_optional_field("last", summary.last_seen.as_ref().map(describe_sighting))?;
    let hosts: Vec<String> = summary
        .hosts
        .iter()
        .map(|host| format!("{} ({})", host.name, host.result_count))
        .collect();
    if !hosts.is_empty() {
        print_field("hosts", some_of(&hosts, summary.host_count, MAX_HOSTS_IN_SUMMARY))?;
    }
    print("")
}

fn describe_sighting(sighting: &Sighting) -> String {
    let when = format!("{}, in run {}", time_and_age(sighting.at), sighting.run_id);
    match &sighting.host {
        Some(host) => format!("{when} on {host}"),
        None => when,
    }
}

/// Says what was left out of the search or of its answer.
fn print_limits(summary: &SearchSummary) {
    for note in &summary.notes {
        print_message(note);
    }
    if !summary.is_count_complete {
        print_message("Counting stopped early; --count-up-to takes a higher number.");
    }
    let unlisted_count = summary.aborted_run_count - summary.aborted_runs.len();
    if unlisted_count > 0 {
        print_message(format_args!(
            "The list leaves out {}; `playlog runs --status aborted -q TEXT --all` has them all.",
            plural(unlisted_count, "aborted run")
        ));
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

fn print_aborted_run(run: &AbortedRun, terms: &SearchTerms) -> io::Result<()> {
    let started = time_and_age(run.started_at);
    let status = coloured_status(RunStatus::Aborted);
    let snippet = highlight(terms, &run.snippet);
    print(format_args!("run {}  {started}  {status}\n    {snippet}", run.run_id))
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

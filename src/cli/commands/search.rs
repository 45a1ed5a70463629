//! `playlog search`: the results that hold a text, each with the place.

use anyhow::Result;
use clap::Args;

use crate::cli::Usage;
use crate::cli::filters::Filters;
use crate::cli::listing::{Listing, explain_nothing};
use crate::cli::output::{self, bold, one_line, painted, print};
use crate::cli::target::Target;
use crate::client::{Client, Query};
use crate::model::objects::{ResultSummary, Run};
use crate::phrasing::some_of;
use crate::query::filter::{List, Results, Runs};
use crate::query::page::Page;
use crate::query::search::Search as Wanted;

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
        let (text, client, mut query) = (self.text.join(" "), self.target.reader()?, self.filters.0);
        if text.trim().is_empty() {
            return Err(Usage("there is nothing to search for; give some words".into()).into());
        }
        let wanted = Wanted::new(&text);
        query.push(("q", text));
        // Hosts that said the same thing in one task share an entry.
        let mut entries = Vec::<(ResultSummary, Vec<String>)>::new();
        let listed = self
            .listing
            .fetch(&client, "/results", &query, |result: ResultSummary| {
                let key =
                    |result: &ResultSummary| (result.run_id, result.task_number, result.status, result.snippet.clone());
                match entries.last_mut().filter(|(first, _)| key(first) == key(&result)) {
                    Some((_, hosts)) => hosts.push(result.host),
                    None => entries.push((result.clone(), vec![result.host])),
                }
            })?;
        for (result, mut hosts) in entries {
            hosts.sort();
            let (when, hosts) = (
                output::when(result.run_started_at),
                one_line(&some_of(&hosts, hosts.len(), 3)),
            );
            let task = marked(&wanted, result.task.as_deref().unwrap_or("(no name)"));
            print(format_args!(
                "run {} #{}  {when}  {} on {hosts}: {task}",
                result.run_id,
                result.number,
                painted(result.status)
            ))?;
            let snippet = result
                .snippet
                .filter(|_| result.snippet_field.as_deref() != Some("task"));
            snippet
                .iter()
                .try_for_each(|snippet| print(format_args!("    {}", marked(&wanted, snippet))))?;
        }
        let aborted = aborted_runs(&client, &query, &wanted)?;
        for (run, snippet) in &aborted {
            let (when, status) = (output::when(run.started_at), painted(run.status));
            match self.listing.json {
                true => output::say(format_args!("The error that aborted run {} matches too.", run.id)),
                false => print(format_args!(
                    "run {}  {when}  {status}\n    {}",
                    run.id,
                    marked(&wanted, snippet)
                ))?,
            }
        }
        listed.mention_more();
        if listed.count == 0 && aborted.is_empty() {
            explain_nothing(&client, "results", &query)
        } else {
            Ok(())
        }
    }
}

/// An error that aborts a run belongs to no result.
fn aborted_runs(client: &Client, query: &Query, wanted: &Wanted) -> Result<Vec<(Run, String)>> {
    if query
        .iter()
        .any(|(name, _)| *name == "status" || Runs::parameters().all(|known| known.name != *name))
    {
        return Ok(Vec::new());
    }
    let query = [
        query.clone(),
        vec![("status", "aborted".into()), ("limit", "20".into())],
    ]
    .concat();
    let with_snippet = |run: Run| {
        wanted
            .snippet(&[("error", run.error.clone()?)])
            .map(|(_, snippet)| (run, snippet))
    };
    Ok(client
        .get::<Page<Run>>("/runs", &query)?
        .items
        .into_iter()
        .filter_map(with_snippet)
        .collect())
}

fn marked(wanted: &Wanted, text: &str) -> String {
    let shown = |(piece, is_wanted)| {
        if is_wanted {
            bold(one_line(piece))
        } else {
            one_line(piece)
        }
    };
    wanted.marked(text).into_iter().map(shown).collect()
}

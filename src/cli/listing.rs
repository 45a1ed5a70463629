//! Fetches a list page by page, and prints it as a table or as JSON lines.

use anyhow::Result;
use clap::Args;
use comfy_table::Cell;
use serde::de::DeserializeOwned;

use super::output::{self, Rows};
use crate::client::{Client, Query};
use crate::model::event::Json;
use crate::model::objects::Run;
use crate::phrasing::age;
use crate::query::page::{MAX_LIMIT, Page};

#[derive(Args)]
pub struct Listing<const USUAL: u64 = 100> {
    /// The most to list
    #[arg(long, short = 'n', default_value = USUAL.to_string(), value_parser = clap::value_parser!(u64).range(1..))]
    limit: u64,
    /// List everything
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Print the API's objects, one a line
    #[arg(long)]
    pub json: bool,
}

/// How much of a list was fetched.
pub struct Listed {
    pub count: u64,
    has_more: bool,
}

impl<const USUAL: u64> Listing<USUAL> {
    /// With `--json` each item is printed, and otherwise it goes to `take`.
    pub fn fetch<T: DeserializeOwned>(
        &self,
        client: &Client,
        path: &str,
        query: &Query,
        mut take: impl FnMut(T),
    ) -> Result<Listed> {
        let (wanted, mut count, mut cursor) = (if self.all { u64::MAX } else { self.limit }, 0, None);
        loop {
            let mut query = query.clone();
            query.push(("limit", (wanted - count).min(MAX_LIMIT as u64).to_string()));
            query.extend(cursor.map(|cursor| ("cursor", cursor)));
            let page: Page<Json> = client.get(path, &query)?;
            for item in &page.items {
                match self.json {
                    true => output::print_json(item.get())?,
                    false => take(serde_json::from_str(item.get())?),
                }
            }
            (count, cursor) = (count + page.items.len() as u64, page.next);
            if count >= wanted || cursor.is_none() || page.items.is_empty() {
                return Ok(Listed {
                    count,
                    has_more: cursor.is_some(),
                });
            }
        }
    }

    pub fn print<T: DeserializeOwned>(
        &self,
        client: &Client,
        path: &str,
        query: &Query,
        mut rows: Rows,
        cells: fn(T) -> Vec<Cell>,
    ) -> Result<()> {
        let listed = self.fetch(client, path, query, |item| rows.add(cells(item)))?;
        if listed.count == 0 {
            return explain_nothing(client, path.rsplit('/').next().unwrap_or_default(), query);
        }
        if !self.json {
            rows.print()?;
        }
        listed.mention_more();
        Ok(())
    }
}

impl Listed {
    pub fn mention_more(&self) {
        if self.has_more {
            output::say(format_args!(
                "The list goes on past {}; use --limit or --all.",
                self.count
            ));
        }
    }
}

/// Says where nothing was found, and what may be the reason.
pub fn explain_nothing(client: &Client, what: &str, query: &Query) -> Result<()> {
    let Some(latest) = client
        .get::<Page<Run>>("/runs", &vec![("limit", "1".into())])?
        .items
        .pop()
    else {
        output::say(format_args!("No runs in {}.", client.name));
        output::say(
            "Record some with `playlog setup`, add some with `playlog import`, or look elsewhere with --db or --url.",
        );
        return Ok(());
    };
    let matching = if query.is_empty() { "" } else { "matching " };
    output::say(format_args!("No {matching}{what} in {}.", client.name));
    let given = |wanted: &'static str| {
        query
            .iter()
            .filter(move |(name, _)| *name == wanted)
            .map(|(_, value)| value)
    };
    let has = |name| given(name).next().is_some();
    let is_exact = |name| given(name).any(|value| !value.contains(['*', '?']));
    let hints = [
        (has("since") || has("until"), format!("Its latest run started {}.", age(latest.started_at))),
        (
            has("q"),
            "Every word must be in one result, whole: end one with * to find its beginning. Facts, module arguments and diffs are not searched, and a host goes in --host."
                .into(),
        ),
        (
            ["host", "task", "role", "playbook", "series", "label"].into_iter().any(is_exact),
            "A name must match whole, unless it has a wildcard, as in '*nginx*'.".into(),
        ),
        (has("action") || has("user"), "Most logs do not show a task's module or the user.".into()),
        (
            what == "results" && given("status").any(|status| status.contains("changed")) && !has("check_mode"),
            "Across runs, changes in dry runs are left out unless you add --check-mode true.".into(),
        ),
    ];
    hints
        .into_iter()
        .filter(|(applies, _)| *applies)
        .for_each(|(_, hint)| output::say(hint));
    Ok(())
}

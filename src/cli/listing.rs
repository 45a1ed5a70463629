//! The flags `--limit`, `--all` and `--json`, and the fetching of a list page by page as they direct.

use anyhow::Result;
use clap::Args;
use serde::de::DeserializeOwned;

use super::empty_list::explain_empty_list;
use super::terminal::table::{Cell, Column, Table};
use super::terminal::{print_caveats, print_json, print_message};
use crate::client::{Client, Query};
use crate::model::caveat::Caveat;
use crate::model::event::Json;
use crate::query::page::{MAX_LIMIT, Page};

#[derive(Args)]
pub struct Listing<const DEFAULT_LIMIT: u64 = 100> {
    /// The most to list
    #[arg(
        long,
        short = 'n',
        default_value = DEFAULT_LIMIT.to_string(),
        value_parser = clap::value_parser!(u64).range(1..)
    )]
    limit: u64,
    /// List everything
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Print the API's objects, one a line
    #[arg(long)]
    pub json: bool,
}

/// How much of a list was fetched.
pub struct Fetched {
    pub count: u64,
    has_more: bool,
    pub caveats: Vec<Caveat>,
}

impl<const DEFAULT_LIMIT: u64> Listing<DEFAULT_LIMIT> {
    /// Fetches the list at `path` up to the limit, and passes each item to `on_item`.
    ///
    /// With `--json`, each item is printed instead and `on_item` is never called.
    pub fn fetch<T: DeserializeOwned>(
        &self,
        client: &Client,
        path: &str,
        query: &Query,
        on_item: impl FnMut(T),
    ) -> Result<Fetched> {
        self.fetch_pages(client, path, query, |page| page, on_item)
    }

    /// As [`Self::fetch`], for a list whose pages hold more than their items. `read_page` is given each page.
    pub fn fetch_pages<P: DeserializeOwned, T: DeserializeOwned>(
        &self,
        client: &Client,
        path: &str,
        query: &Query,
        mut read_page: impl FnMut(P) -> Page<Json>,
        mut on_item: impl FnMut(T),
    ) -> Result<Fetched> {
        let limit = if self.all { u64::MAX } else { self.limit };
        let mut count = 0;
        let mut cursor = None;
        let mut caveats = Vec::new();

        loop {
            let page = read_page(client.get_json(path, &page_query(query, limit - count, cursor))?);
            for item in &page.items {
                if self.json {
                    print_json(item.get())?;
                } else {
                    on_item(serde_json::from_str(item.get())?);
                }
            }
            count += page.items.len() as u64;
            for caveat in page.caveats {
                if !caveats.contains(&caveat) {
                    caveats.push(caveat);
                }
            }

            let has_more = page.next.is_some();
            if !has_more || count >= limit || page.items.is_empty() {
                return Ok(Fetched {
                    count,
                    has_more,
                    caveats,
                });
            }
            cursor = page.next;
        }
    }

    /// Fetches the list at `path`, and prints it as a table or as JSON lines. An empty list is explained instead.
    pub fn print<T: DeserializeOwned>(
        &self,
        client: &Client,
        path: &str,
        query: &Query,
        columns: &[Column],
        cells_of: fn(T) -> Vec<Cell>,
    ) -> Result<()> {
        // The last part of a path, as in `/runs/42/hosts`, says what the list holds.
        let plural_noun = path.rsplit('/').next().unwrap_or_default();
        self.print_table(client, path, query, columns, cells_of)?
            .conclude(client, plural_noun, query)
    }

    /// As [`Self::print`], and leaves it to the caller to conclude.
    pub fn print_table<T: DeserializeOwned>(
        &self,
        client: &Client,
        path: &str,
        query: &Query,
        columns: &[Column],
        cells_of: fn(T) -> Vec<Cell>,
    ) -> Result<Fetched> {
        let mut table = Table::new(columns);
        let fetched = self.fetch(client, path, query, |item| table.add_row(cells_of(item)))?;

        if fetched.count > 0 && !self.json {
            table.print()?;
        }
        Ok(fetched)
    }
}

/// Adds to the filters the parameters for one page, of at most `remaining` items.
fn page_query(filters: &Query, remaining: u64, cursor: Option<String>) -> Query {
    let page_size = remaining.min(MAX_LIMIT as u64);
    let mut query = filters.clone();
    query.push(("limit", page_size.to_string()));
    if let Some(cursor) = cursor {
        query.push(("cursor", cursor));
    }
    query
}

impl Fetched {
    /// Explains the list if it was empty, and then says what it lacks.
    pub fn conclude(&self, client: &Client, plural_noun: &str, query: &Query) -> Result<()> {
        if self.count == 0 {
            explain_empty_list(client, plural_noun, query)?;
        }
        self.note_what_is_missing();
        Ok(())
    }

    /// Says what the list could not know, and whether it goes on.
    pub fn note_what_is_missing(&self) {
        print_caveats(&self.caveats);
        if self.has_more {
            print_message(format_args!(
                "The list goes on past {}; use --limit or --all.",
                self.count
            ));
        }
    }
}

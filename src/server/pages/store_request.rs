//! A request for a page that reads the store.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;

use super::budget::{MAX_PAGE_BYTES, SizeBudget};
use super::narrowing::Choices;
use super::query::QueryParameter;
use super::request::{PageRequest, PageResult};
use super::templating::TemplateContext;
use crate::model::objects::RunRef;
use crate::query::filter::{Filter, List, Pattern};
use crate::query::page::Paging;
use crate::server::Problem;
use crate::server::access::Access;
use crate::server::app::App;
use crate::server::extract::Listing;
use crate::store::{self, Reader};

pub struct StoreRequest {
    pub page: PageRequest,
    pub access: Access,
    app: Arc<App>,
}

impl FromRequestParts<Arc<App>> for StoreRequest {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let Ok(page) = PageRequest::from_request_parts(parts, app).await;
        Ok(Self {
            page,
            access: Access::from_request_parts(parts, app).await?,
            app: app.clone(),
        })
    }
}

impl StoreRequest {
    /// Reads the filters of a list across runs, narrowed as the reader has chosen.
    pub async fn listing<L: List>(&mut self) -> Result<Listing<L>, Problem> {
        self.page.narrowing.apply_to::<L>(&mut self.page.query);
        self.read_listing(None).await
    }

    pub async fn listing_of_run<L: List>(&mut self, run: RunRef) -> Result<Listing<L>, Problem> {
        self.read_listing(Some(run)).await
    }

    /// A name that no host has is also taken for a short name, so that `web-01` finds `web-01.example.org`.
    async fn read_listing<L: List>(&mut self, run: Option<RunRef>) -> Result<Listing<L>, Problem> {
        let parameters = self.page.query.read_filters::<L>();
        let mut listing = Listing::<L>::read(&self.app, &self.access, parameters).await?;

        let patterns = listing.filter.host.iter();
        let typed_names = patterns.filter(|pattern| !pattern.is_exact && !pattern.has_wildcard());
        let names: BTreeSet<_> = typed_names.map(|pattern| pattern.text.clone()).collect();
        if names.is_empty() {
            return Ok(listing);
        }
        let place = listing.filter.place();
        let find_unknown = move |reader: &mut Reader| unknown_host_names(reader, run, place, names);
        for name in self.access.with_reader(find_unknown).await? {
            let text = format!("{name}.*");
            self.page.query.implied.push(QueryParameter::new("host", &text));
            listing.filter.host.push(Pattern { text, is_exact: false });
        }
        Ok(listing)
    }

    /// Responds with a page whose context `load` reads from the store. While the page comes out too large, `load` is
    /// called again with half the budget.
    pub async fn respond<C: TemplateContext>(
        self,
        load: impl Fn(&mut Reader, SizeBudget) -> store::Result<C> + Send + 'static,
    ) -> PageResult {
        let mut page = self.page;
        let respond = move |reader: &mut Reader| -> PageResult {
            page.choices = Choices::load(reader)?;
            let mut budget = SizeBudget::FULL;
            loop {
                let html = page.render(&load(reader, budget)?, budget)?;
                match budget.halved() {
                    Some(smaller) if html.len() > MAX_PAGE_BYTES => budget = smaller,
                    _ => return Ok(page.response(html)),
                }
            }
        };
        self.access.with_reader(respond).await
    }
}

/// Keeps the names that no host of the run has, or no host in the place if there is no run.
fn unknown_host_names(
    reader: &mut Reader,
    run: Option<RunRef>,
    place: Filter,
    mut names: BTreeSet<String>,
) -> store::Result<BTreeSet<String>> {
    let filter = Filter {
        host: names.iter().map(Pattern::exact).collect(),
        ..place
    };
    let paging = Paging::first(names.len());
    let known = match run {
        Some(run) => reader.hosts_of_run(run, &filter, &paging)?,
        None => reader.hosts(&filter, &paging)?,
    };
    for host in known.items {
        names.remove(&host.name);
    }
    Ok(names)
}

//! The list of hosts, the page of one host, and the page of its facts.

use std::collections::BTreeMap;

use serde::Serialize;

use super::budget::SizeBudget;
use super::components::FAILURE_STATUSES;
use super::request::{PageRequest, PageResult};
use super::templating::TemplateContext;
use crate::model::failures::OpenFailure;
use crate::model::objects::{Change, HostDetail, ResultSummary, RunHost};
use crate::phrasing::facts::{self, SummaryRow};
use crate::query::filter::{Filter, HistoryOfHost, Hosts, Pattern};
use crate::query::page::Page;
use crate::server::access::Access;
use crate::server::extract::{Listing, NoParameters, Segments};
use crate::store::{self, Reader};

const MAX_HOSTS: usize = 100;
const MAX_RUNS: usize = 20;
const MAX_FAILURES: usize = 10;
const MAX_CHANGES: usize = 20;
const MAX_FACTS: usize = 1000;

#[derive(Serialize)]
struct HostsPage {
    hosts: Page<RunHost>,
}

impl TemplateContext for HostsPage {
    const TEMPLATE: &str = "hosts.html";
}

pub async fn list_page(access: Access, request: PageRequest, listing: Listing<Hosts>) -> PageResult {
    request
        .respond_from_store(&access, move |reader, budget| {
            let hosts = reader.hosts(&listing.filter, &budget.page_at(&listing.paging, MAX_HOSTS))?;
            Ok(HostsPage { hosts })
        })
        .await
}

#[derive(Serialize)]
struct HostPage {
    host: HostDetail,
    /// The few facts that say what the host is, such as its system and its memory.
    key_facts: Vec<SummaryRow>,
    /// The host as each of its runs saw it. This is the only list that the request's cursor pages through.
    runs: Page<RunHost>,
    open_failures: Page<OpenFailure>,
    failures: Page<ResultSummary>,
    changes: Page<Change>,
}

impl TemplateContext for HostPage {
    const TEMPLATE: &str = "host.html";
}

pub async fn host_page(
    access: Access,
    request: PageRequest,
    Segments(name): Segments<String>,
    listing: Listing<HistoryOfHost>,
) -> PageResult {
    request
        .respond_from_store(&access, move |reader, budget| {
            load_host(reader, &name, &listing, budget)
        })
        .await
}

fn load_host(
    reader: &mut Reader,
    name: &str,
    listing: &Listing<HistoryOfHost>,
    budget: SizeBudget,
) -> store::Result<HostPage> {
    let host = reader.host(name)?;
    let failures_of_host = Filter {
        host: vec![Pattern::exact(name)],
        status: FAILURE_STATUSES.to_vec(),
        ..listing.filter.clone()
    };

    Ok(HostPage {
        key_facts: key_facts(&host),
        host,
        runs: reader.runs_of_host(name, &listing.filter, &budget.page_at(&listing.paging, MAX_RUNS))?,
        open_failures: reader.open_failures(&failures_of_host, &budget.first_page(MAX_FAILURES))?,
        failures: reader.results(&failures_of_host, &budget.first_page(MAX_FAILURES))?,
        changes: reader.changes(name, &listing.filter, &budget.first_page(MAX_CHANGES))?,
    })
}

fn key_facts(host: &HostDetail) -> Vec<SummaryRow> {
    let Some(raw_facts) = &host.facts else {
        return Vec::new();
    };

    let mut parsed_facts = BTreeMap::new();
    for (name, json) in raw_facts {
        if let Ok(value) = serde_json::from_str(json.get()) {
            parsed_facts.insert(name.clone(), value);
        }
    }

    facts::summary(&parsed_facts)
}

#[derive(Serialize)]
struct FactsPage {
    host: HostDetail,
    max_facts: usize,
}

impl TemplateContext for FactsPage {
    const TEMPLATE: &str = "facts.html";
}

pub async fn facts_page(
    access: Access,
    request: PageRequest,
    Segments(name): Segments<String>,
    _: NoParameters,
) -> PageResult {
    request
        .respond_from_store(&access, move |reader, budget| {
            Ok(FactsPage {
                host: reader.host(&name)?,
                max_facts: budget.scale(MAX_FACTS),
            })
        })
        .await
}

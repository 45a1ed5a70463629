//! The list of hosts, and the page of one host.

use std::collections::BTreeMap;

use serde::Serialize;

use super::budget::SizeBudget;
use super::components::open_failures::OpenFailureGroups;
use super::request::PageResult;
use super::store_request::StoreRequest;
use super::templating::TemplateContext;
use crate::model::changes::SubjectChange;
use crate::model::fleet::FactChange;
use crate::model::objects::{HostDetail, ResultSummary, RunHost};
use crate::model::status::Status;
use crate::phrasing::facts::{self, SummaryRow};
use crate::query::filter::{Filter, HistoryOfHost, Hosts, Pattern};
use crate::query::page::Page;
use crate::server::extract::{Listing, Segments};
use crate::store::{self, Reader};

const MAX_HOSTS: usize = 100;
const MAX_RUNS: usize = 20;
const MAX_FAILURES: usize = 10;
const MAX_CHANGES: usize = 20;
const MAX_FACT_CHANGES: usize = 8;

#[derive(Serialize)]
struct HostsPage {
    hosts: Page<RunHost>,
}

impl TemplateContext for HostsPage {
    const TEMPLATE: &str = "hosts.html";
}

pub async fn list_page(mut request: StoreRequest) -> PageResult {
    let listing = request.listing::<Hosts>().await?;
    request
        .respond(move |reader, budget| {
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
    open_failures: OpenFailureGroups,
    failures: Page<ResultSummary>,
    changes: Page<SubjectChange>,
    fact_history: Page<FactChange>,
}

impl TemplateContext for HostPage {
    const TEMPLATE: &str = "host.html";
}

pub async fn host_page(mut request: StoreRequest, Segments(name): Segments<String>) -> PageResult {
    let listing = request.listing::<HistoryOfHost>().await?;
    request
        .respond(move |reader, budget| load_host(reader, &name, &listing, budget))
        .await
}

fn load_host(
    reader: &mut Reader,
    name: &str,
    listing: &Listing<HistoryOfHost>,
    budget: SizeBudget,
) -> store::Result<HostPage> {
    let host = reader.host(name, &listing.filter)?;
    let of_host = Filter {
        host: vec![Pattern::exact(name)],
        ..listing.filter.clone()
    };
    let failures_of_host = Filter {
        status: Status::FAILURES.to_vec(),
        ..of_host.clone()
    };

    Ok(HostPage {
        key_facts: key_facts(&host),
        host,
        runs: reader.runs_of_host(name, &listing.filter, &budget.page_at(&listing.paging, MAX_RUNS))?,
        open_failures: OpenFailureGroups::load(reader, &failures_of_host, &budget.first_page(MAX_FAILURES))?,
        failures: reader.results(&failures_of_host, &budget.first_page(MAX_FAILURES))?,
        changes: reader.subject_changes(&of_host, &budget.first_page(MAX_CHANGES))?,
        fact_history: reader.fact_history(name, &listing.filter, &budget.first_page(MAX_FACT_CHANGES))?,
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

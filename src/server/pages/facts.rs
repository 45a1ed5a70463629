//! The page that counts hosts by the value of a fact, and the page of one host's facts.

use serde::Serialize;

use super::request::PageResult;
use super::store_request::StoreRequest;
use super::templating::TemplateContext;
use crate::model::facts::FactKey;
use crate::model::fleet::{FactChange, FactCount};
use crate::model::objects::HostDetail;
use crate::query::filter::{FactCounts, FactHistory};
use crate::query::page::Page;
use crate::server::extract::Segments;

const MAX_VALUES: usize = 100;
const MAX_FACTS: usize = 1000;
const MAX_FACT_CHANGES: usize = 50;

#[derive(Serialize)]
struct ValuesPage {
    /// There are none until a fact is named.
    values: Option<Page<FactCount>>,
}

impl TemplateContext for ValuesPage {
    const TEMPLATE: &str = "fact_values.html";
}

pub async fn values_page(mut request: StoreRequest) -> PageResult {
    let key = request.page.query.read_text("key").map(|text| FactKey::new(&text));
    let listing = request.listing::<FactCounts>().await?;
    request
        .respond(move |reader, budget| {
            let paging = budget.page_at(&listing.paging, MAX_VALUES);
            let values = key
                .as_ref()
                .map(|key| reader.fact_counts(key, &listing.filter, &paging));
            Ok(ValuesPage {
                values: values.transpose()?,
            })
        })
        .await
}

#[derive(Serialize)]
struct HostFactsPage {
    host: HostDetail,
    history: Page<FactChange>,
    max_facts: usize,
}

impl TemplateContext for HostFactsPage {
    const TEMPLATE: &str = "host_facts.html";
}

pub async fn host_page(mut request: StoreRequest, Segments(name): Segments<String>) -> PageResult {
    let listing = request.listing::<FactHistory>().await?;
    request
        .respond(move |reader, budget| {
            let paging = budget.page_at(&listing.paging, MAX_FACT_CHANGES);
            Ok(HostFactsPage {
                host: reader.host(&name, &listing.filter)?,
                history: reader.fact_history(&name, &listing.filter, &paging)?,
                max_facts: budget.scale(MAX_FACTS),
            })
        })
        .await
}

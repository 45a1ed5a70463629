//! The page of open failures.

use serde::Serialize;

use super::request::{PageRequest, PageResult};
use super::templating::TemplateContext;
use crate::query::filter::OpenFailures;
use crate::report::failures::{OpenFailureList, open_failures};
use crate::server::access::Access;
use crate::server::extract::Listing;

const MAX_FAILURES: usize = 100;

#[derive(Serialize)]
struct FailuresPage {
    failures: OpenFailureList,
}

impl TemplateContext for FailuresPage {
    const TEMPLATE: &str = "failures.html";
}

pub async fn page(access: Access, request: PageRequest, listing: Listing<OpenFailures>) -> PageResult {
    request
        .respond_from_store(&access, move |reader, budget| {
            let failures = open_failures(reader, &listing.filter, &budget.page_at(&listing.paging, MAX_FAILURES))?;
            Ok(FailuresPage { failures })
        })
        .await
}

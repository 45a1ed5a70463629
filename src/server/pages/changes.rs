//! The pages of what was changed and of what is pending.

use serde::Serialize;

use super::request::PageResult;
use super::store_request::StoreRequest;
use super::templating::TemplateContext;
use crate::model::changes::{PendingGroup, SubjectChange};
use crate::model::status::{SubjectKind, Vocabulary};
use crate::query::filter::{Changes, PendingChanges};
use crate::query::page::Page;

const MAX_CHANGES: usize = 100;
const MAX_PENDING_GROUPS: usize = 50;

#[derive(Serialize)]
struct ChangesPage {
    changes: Page<SubjectChange>,
    kinds: &'static [SubjectKind],
}

impl TemplateContext for ChangesPage {
    const TEMPLATE: &str = "changes.html";
}

/// With a host and a subject, this is what `playlog blame` prints.
pub async fn done_page(mut request: StoreRequest) -> PageResult {
    let listing = request.listing::<Changes>().await?;
    request
        .respond(move |reader, budget| {
            Ok(ChangesPage {
                changes: reader.subject_changes(&listing.filter, &budget.page_at(&listing.paging, MAX_CHANGES))?,
                kinds: SubjectKind::ALL,
            })
        })
        .await
}

#[derive(Serialize)]
struct PendingPage {
    groups: Page<PendingGroup>,
}

impl TemplateContext for PendingPage {
    const TEMPLATE: &str = "pending.html";
}

pub async fn pending_page(mut request: StoreRequest) -> PageResult {
    let listing = request.listing::<PendingChanges>().await?;
    request
        .respond(move |reader, budget| {
            let groups =
                reader.pending_groups(&listing.filter, &budget.page_at(&listing.paging, MAX_PENDING_GROUPS))?;
            Ok(PendingPage { groups })
        })
        .await
}

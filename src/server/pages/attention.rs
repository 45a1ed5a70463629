//! The summary of what needs attention, which stands above the first page's runs.

use serde::Serialize;

use super::components::open_failures::OpenFailureGroups;
use crate::model::objects::Run;
use crate::query::filter::Filter;
use crate::query::page::Paging;
use crate::store::{self, Reader};

const MAX_EXAMPLES: usize = 3;
/// The examples of failures are picked from this many.
const MAX_FAILURES: usize = 100;
/// Runs in progress and series with pending changes are counted up to this number.
const MAX_COUNTED: usize = 1000;

#[derive(Serialize)]
pub struct Attention {
    failures: OpenFailureGroups,
    running: Vec<Run>,
    running_count: usize,
    pending: Vec<PendingOfSeries>,
    pending_count: i64,
    max_counted: usize,
}

#[derive(Serialize)]
struct PendingOfSeries {
    series_id: Option<String>,
    label: Option<String>,
    count: i64,
}

impl Attention {
    pub fn load(reader: &mut Reader, place: &Filter) -> store::Result<Self> {
        let mut running = reader.running_runs(place, MAX_COUNTED)?;
        let running_count = running.len();
        running.truncate(MAX_EXAMPLES);

        let all_pending = reader.pending_series(place, MAX_COUNTED)?;
        let pending_count = all_pending.iter().map(|series| series.count).sum();
        let mut pending = Vec::new();
        for series in all_pending.into_iter().take(MAX_EXAMPLES) {
            pending.push(PendingOfSeries {
                label: reader.series_label(&series.run)?,
                series_id: series.run.series_id,
                count: series.count,
            });
        }

        Ok(Self {
            failures: OpenFailureGroups::load(reader, place, &Paging::first(MAX_FAILURES))?,
            running,
            running_count,
            pending,
            pending_count,
            max_counted: MAX_COUNTED,
        })
    }
}

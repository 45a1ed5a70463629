//! The lists that a run has beside its results: notices, records and source files.

use serde::Serialize;

use crate::model::objects::{Run, RunNotice, RunRecord, SourceFile};
use crate::query::page::{Page, Paging};
use crate::store::{self, Reader};

#[derive(Serialize)]
pub struct Attachments {
    notices: Page<RunNotice>,
    records: Page<RunRecord>,
    files: Page<SourceFile>,
}

impl Attachments {
    /// The three lists are each numbered from 1, so one cursor pages through all of them together.
    pub fn load(reader: &mut Reader, run: &Run, paging: &Paging) -> store::Result<Self> {
        Ok(Self {
            notices: reader.notices(run.reference(), paging)?,
            records: reader.records(run.reference(), paging)?,
            files: reader.files(run.reference(), paging)?,
        })
    }

    /// The cursor of the next page, if any of the lists has one.
    pub fn next_cursor(&self) -> Option<&str> {
        let notices = self.notices.next.as_deref();
        let records = self.records.next.as_deref();
        let files = self.files.next.as_deref();
        notices.or(records).or(files)
    }
}

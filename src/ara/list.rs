//! Writes a page of a list. Its keys are found first, and then each object is read and written by itself, so the page
//! is never held in memory.

use std::io::Write;

use serde_json::json;

use super::collection::Collection;
use super::error::{Error, Result};
use super::forms::{columns, form_of_row, list_form};
use super::id::Key;
use super::lookup::keys;
use super::query::{Parameters, order};
use super::view::View;
use super::{Form, labels};
use crate::db::ReadField;
use crate::model::id::RunId;
use crate::store::Reader;

const DEFAULT_LIMIT: i64 = 100;
/// ARA's command never asks for a second page, so a longer one is refused and not cut.
const MAX_OBJECTS_PER_PAGE: i64 = 100_000;

pub struct Page<'a> {
    pub collection: Collection,
    pub view: View,
    pub parameters: &'a Parameters,
    /// The list's own, without its query string.
    pub url: &'a str,
}

impl Page<'_> {
    pub fn write(&self, reader: &mut Reader, out: &mut impl Write) -> Result<()> {
        // ARA takes the default in place of a value that it cannot use.
        let paging = |name| self.parameters.number(name).ok().flatten().filter(|&value| value > 0);
        let limit = paging("limit").unwrap_or(DEFAULT_LIMIT);
        let offset = paging("offset").unwrap_or(0);
        let order = order(&self.view, self.collection, self.parameters)?;

        let count = self.count(reader)?;
        let length = limit.min(count - offset).max(0);
        if length > MAX_OBJECTS_PER_PAGE {
            let reason = format!("a page has {MAX_OBJECTS_PER_PAGE} objects at most; go on with offset");
            return Err(Error::invalid("limit", reason));
        }
        let link = |offset: i64| format!("{}?{}", self.url, self.parameters.with_page(limit, offset));
        let next = (limit < count - offset).then(|| link(offset + limit));
        let previous = (offset > 0).then(|| link(offset - limit));
        write!(
            out,
            r#"{{"count":{count},"next":{},"previous":{},"results":["#,
            json!(next),
            json!(previous)
        )?;

        let mut separator = "";
        let mut write_form = |form: Form| {
            write!(out, "{separator}")?;
            separator = ",";
            serde_json::to_writer(&mut *out, &form).map_err(std::io::Error::from)
        };
        let ending = format!("{order} LIMIT {length} OFFSET {offset}");
        if self.collection == Collection::Labels {
            label_forms(reader, &self.view, &ending)?
                .into_iter()
                .try_for_each(write_form)?;
        } else {
            for key in keys(reader, &self.view, &ending)? {
                write_form(list_form(reader, self.collection, key)?)?;
            }
        }
        Ok(write!(out, "]}}")?)
    }

    fn count(&self, reader: &mut Reader) -> Result<i64> {
        let mut rows = self.view.select(reader, "count(*) AS count", "")?;
        Ok(i64::read_field(&mut rows[0], "count")?)
    }
}

/// A label is no numbered part, so it cannot be read by its key.
pub fn label_forms(reader: &mut Reader, view: &View, ending: &str) -> Result<Vec<Form>> {
    let mut forms = Vec::new();
    for mut row in view.select(reader, &columns(view), ending)? {
        let mut form = form_of_row(view, &mut row, Key::of_run(RunId::NONE))?;
        labels::set_id(&mut form);
        forms.push(form);
    }
    Ok(forms)
}

//! Reads the text that Ansible printed, where a structured source keeps it beside its own fields.

use super::result::ResultDict;
use crate::import::text::blocks::Assembler;
use crate::import::text::entry::{Entry, ResultLine};
use crate::import::text::line::Line;
use crate::import::text::lines::LineEnd;
use crate::model::event::RecapRows;
use crate::model::status::Status;

/// Gives each entry of the text to `visit`. Each of `texts` is one line or several.
pub fn visit_entries(texts: impl Iterator<Item = String>, mut visit: impl FnMut(Entry)) {
    let mut assembler = Assembler::default();
    let mut number = 0;
    for text in texts {
        for line in text.split('\n') {
            number += 1;
            let plain = anstream::adapter::strip_str(line.trim_end_matches('\r')).to_string();
            assembler.push(&Line::new(number, &plain, LineEnd::Complete));
            assembler.entries.drain(..).for_each(|located| visit(located.entry));
        }
    }
    assembler.finish();
    assembler.entries.drain(..).for_each(|located| visit(located.entry));
}

/// Returns `None` if the text has no row of a recap.
pub fn printed_recap(text: &str) -> Option<RecapRows> {
    let mut rows = RecapRows::default();
    visit_entries(std::iter::once(text.to_owned()), |entry| {
        if let Entry::RecapRow { host, counters } = entry {
            rows.hosts.insert(host, counters);
        }
    });
    (!rows.hosts.is_empty()).then_some(rows)
}

/// As much of a result's dictionary as its printed form shows.
pub fn printed_dict(result: &ResultLine) -> ResultDict {
    let mut dict = result.payload.fields().unwrap_or_default();
    if result.status.has_succeeded() {
        dict.insert("changed".to_owned(), (result.status == Status::Changed).into());
    }
    if let Some(label) = &result.label {
        dict.insert("_ansible_item_label".to_owned(), label.as_str().into());
    }
    dict
}

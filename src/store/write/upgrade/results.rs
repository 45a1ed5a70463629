//! Finds the changes and the facts in the results that schema 1 stored, and makes the changes' subjects searchable.

use std::collections::HashMap;

use crate::db::{Driver, Error, FromRow, Result, row, values};
use crate::model::objects::Detail;
use crate::model::status::Status;
use crate::model::subjects::{Module, ResultHead, changed_parts};
use crate::query::fields;
use crate::query::words::terms;
use crate::store::details::DetailCache;
use crate::store::joins::{HOST_OF_RESULT, MESSAGE_OF_RESULT, TASK_OF_RESULT};
use crate::store::rows::changes::ChangeRow;
use crate::store::rows::facts::Gathered;
use crate::store::rows::parts::{ResultRow, insert_parts};
use crate::store::rows::run::StoredRun;
use crate::store::rows::search_index::{MAX_TEXT_DISTANCE, SearchRow, TextId};
use crate::store::write::shared::SharedRows;

const RESULTS_PER_STEP: usize = 1000;

row! {
    struct OldResult {
        row: ResultRow,
        host_name: String,
        task_name: Option<String>,
        action: Option<String>,
        message_text: Option<String>,
    }
}

/// Results that shared a text in the search index go on sharing one only if they have the same subjects.
#[derive(PartialEq, Eq, Hash)]
struct TextAndSubjects {
    old_number: u32,
    subjects: String,
}

struct Upgrader<'a> {
    db: &'a mut dyn Driver,
    run: &'a mut StoredRun,
    details: DetailCache,
    text_numbers: HashMap<TextAndSubjects, u32>,
}

/// This adds to the run's count of changes, and leaves it to the caller to write the run's row.
pub fn find_changes_and_facts(db: &mut dyn Driver, run: &mut StoredRun) -> Result<()> {
    let sql = format!(
        "SELECT {}, h.name AS host_name, k.name AS task_name, k.action, m.text AS message_text FROM results x \
         LEFT JOIN run_hosts h ON {HOST_OF_RESULT} \
         LEFT JOIN tasks t ON {TASK_OF_RESULT} \
         LEFT JOIN task_kinds k ON k.id = t.kind_id \
         LEFT JOIN messages m ON {MESSAGE_OF_RESULT} \
         WHERE x.run_key = ?1 AND x.number > ?2 AND x.number <= ?3 ORDER BY x.number",
        ResultRow::select_list("x")
    );
    let key = run.key;
    let result_count = run.row.result_count();
    let mut upgrader = Upgrader {
        db,
        run,
        details: DetailCache::new(key),
        text_numbers: HashMap::new(),
    };
    for done in (0..result_count).step_by(RESULTS_PER_STEP) {
        let results = upgrader
            .db
            .fetch_all(&sql, &values![key, done, done + RESULTS_PER_STEP as u32])?;
        upgrader
            .text_numbers
            .retain(|text, _| text.old_number + MAX_TEXT_DISTANCE > done);
        upgrader.upgrade(results)?;
    }
    Ok(())
}

impl Upgrader<'_> {
    fn upgrade(&mut self, results: Vec<OldResult>) -> Result<()> {
        let mut all_changes = Vec::new();
        let mut all_gathered = Vec::new();
        let mut gatherings = Vec::new();
        for result in &results {
            let row = &result.row;
            let head = ResultHead {
                host: &result.host_name,
                delegated_to: row.delegated_to.as_deref(),
                status: row.status,
                changed: row.changed,
            };
            let may_have_changed = row.status == Status::Changed || row.changed == Some(true) || row.item_count > 0;
            let mut detail = Detail::default();
            if may_have_changed || row.has_facts {
                detail = self.readable_detail(row)?;
            }

            let module = Module::of_task(result.action.as_deref(), result.task_name.as_deref());
            let change_count = &mut self.run.row.parts.changes;
            let changes = ChangeRow::of_result(
                row.number,
                &changed_parts(&head, &detail, detail.payload_members().as_ref()),
                module,
                change_count,
            );
            self.index_subjects(result, &changes)?;
            all_changes.extend(changes);

            // The stored payload stays whole.
            if row.has_facts
                && let Some(payload) = &mut detail.payload
                && let Some(gathered) = Gathered::take_from(payload, head.machine())
            {
                gatherings.push(gathered.row(row.number, self.run.row.ordered_at()));
                all_gathered.push(gathered);
            }
        }

        insert_parts(self.db, self.run.key, all_changes)?;
        insert_parts(self.db, self.run.key, gatherings)?;
        let mut shared = SharedRows::default();
        for gathered in &all_gathered {
            shared.add_fact_set(&gathered.set);
        }
        shared.insert_missing(self.db)
    }

    /// One damaged payload must not keep a whole history from being opened.
    fn readable_detail(&mut self, row: &ResultRow) -> Result<Detail> {
        match self.details.detail(self.db, row.detail) {
            Err(Error::Damaged(_)) => Ok(Detail::default()),
            other => other,
        }
    }

    fn index_subjects(&mut self, result: &OldResult, changes: &[ChangeRow]) -> Result<()> {
        let row = &result.row;
        let subjects = fields::of_subjects(changes.iter().flat_map(|change| &change.subject)).text;
        let text = TextAndSubjects {
            old_number: row.text_number(),
            subjects: subjects.clone(),
        };
        let number = *self.text_numbers.entry(text).or_insert(row.number);
        let has_moved = number != row.text_number();
        if has_moved {
            let sql = "UPDATE results SET text_back = ?1 WHERE run_key = ?2 AND number = ?3";
            self.db
                .execute(sql, &values![row.number - number, self.run.key, row.number])?;
        }
        if number != row.number || (subjects.is_empty() && !has_moved) {
            return Ok(());
        }

        let fields = fields::of_detail(&self.readable_detail(row)?);
        let texts = result.message_text.iter().chain(fields.iter().map(|field| &field.text));
        let all_terms =
            terms(result.task_name.as_deref()) + &terms(texts.map(String::as_str)) + &terms([subjects.as_str()]);
        let id = TextId {
            run_key: self.run.key,
            number,
        };
        self.db
            .execute("DELETE FROM search_index WHERE rowid = ?1", &values![id])?;
        let terms = all_terms.trim_end().to_owned();
        self.db.insert([SearchRow { id, terms }])
    }
}

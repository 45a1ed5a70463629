//! Makes the rows of a batch's new results, with their changes and gatherings, and of the messages, blocks and search
//! texts that they refer to.
//!
//! Each of those gets its number in the run when a new result first refers to it. So a batch that partly repeats stored
//! events stores nothing that only the repeated ones use.

use foldhash::HashMap;

use super::{NewResult, Task, next_number};
use crate::model::time::Time;
use crate::query::fields;
use crate::query::words::terms;
use crate::store::blocks::LinePosition;
use crate::store::rows::changes::ChangeRow;
use crate::store::rows::facts::GatheringRow;
use crate::store::rows::parts::{BlockRow, MessageRow, ResultRow};
use crate::store::rows::run::RunRow;
use crate::store::rows::search_index::MAX_TEXT_DISTANCE;
use crate::store::write::batch::Batch;

#[derive(Default)]
pub struct NewResultRows {
    pub results: Vec<ResultRow>,
    pub messages: Vec<MessageRow>,
    pub blocks: Vec<BlockRow>,
    pub texts: Vec<SearchText>,
    pub changes: Vec<ChangeRow>,
    pub gatherings: Vec<GatheringRow>,
}

pub struct SearchText {
    pub number: u32,
    pub terms: String,
}

/// A text in the index includes its task's name and what was changed, so only results alike in those can share it.
#[derive(PartialEq, Eq, Hash)]
struct TextOfTask {
    task: u32,
    text_index: usize,
    subjects: String,
}

pub struct NewResultsBuilder<'a> {
    batch: &'a Batch,
    /// Its counts of messages, details and blocks grow as those are numbered.
    run: &'a mut RunRow,
    rows: NewResultRows,
    /// The number that each of the batch's messages has been given.
    message_numbers: Vec<Option<u32>>,
    /// The number that the first detail in each of the batch's blocks has been given.
    first_detail_numbers: Vec<Option<u32>>,
    text_numbers: HashMap<TextOfTask, u32>,
}

impl<'a> NewResultsBuilder<'a> {
    pub fn new(batch: &'a Batch, run: &'a mut RunRow) -> Self {
        Self {
            batch,
            run,
            rows: NewResultRows::default(),
            message_numbers: vec![None; batch.messages.len()],
            first_detail_numbers: vec![None; batch.blocks.len()],
            text_numbers: HashMap::default(),
        }
    }

    pub(super) fn add(&mut self, number: u32, result: &NewResult, task: &Task) {
        let NewResult { count, prepared } = result;
        let changes = ChangeRow::of_result(
            number,
            &prepared.changed_parts,
            task.module,
            &mut self.run.parts.changes,
        );
        let text = TextOfTask {
            task: task.row.number,
            text_index: prepared.text_index,
            subjects: fields::of_subjects(changes.iter().flat_map(|change| &change.subject)).text,
        };
        self.rows.changes.extend(changes);
        if let Some(gathered) = &prepared.gathered {
            self.rows.gatherings.push(gathered.row(number, self.run.ordered_at()));
        }

        let row = ResultRow {
            number,
            task: count.task,
            host: count.host,
            status: count.counted.status,
            changed: prepared.changed,
            is_unreachable: count.counted.unreachable,
            has_facts: prepared.has_facts,
            item_count: prepared.item_count,
            retry_count: prepared.retry_count,
            start_ms: prepared.started_at.map(|time| self.ms_since_run_start(time)),
            end_ms: prepared.ended_at.map(|time| self.ms_since_run_start(time)),
            message: prepared.message_index.map(|index| self.message_number(index)),
            text_distance: number - self.text_number(number, task, text),
            detail: prepared.detail.map(|position| self.detail_number(position)),
            has_diff: prepared.has_diff,
            delegated_to: prepared.delegated_to.clone(),
        };
        self.rows.results.push(row);
    }

    pub fn finish(self) -> NewResultRows {
        self.rows
    }

    fn ms_since_run_start(&self, time: Time) -> i64 {
        time.millis() - self.run.started_at.millis()
    }

    /// Gives the run's number for one of the batch's messages, and adds the message's row at its first use.
    fn message_number(&mut self, index: usize) -> u32 {
        if let Some(number) = self.message_numbers[index] {
            return number;
        }
        let number = next_number(&mut self.run.parts.messages);
        let text = self.batch.messages[index].clone();
        self.rows.messages.push(MessageRow { number, text });
        self.message_numbers[index] = Some(number);
        number
    }

    /// Gives the run's number for one of the batch's details, and adds its block's row at the block's first use.
    fn detail_number(&mut self, position: LinePosition) -> u32 {
        if let Some(first_detail) = self.first_detail_numbers[position.block] {
            return first_detail + position.line;
        }
        let block = &self.batch.blocks[position.block];
        let first_detail = self.run.parts.details + 1;
        self.run.parts.details += block.line_count;
        self.run.unmerged_blocks += 1;
        self.rows.blocks.push(BlockRow {
            first_detail,
            data: block.data.clone(),
        });
        self.first_detail_numbers[position.block] = Some(first_detail);
        first_detail + position.line
    }

    /// Gives the number of a result's text in the search index. A result that shares no recent text adds its own.
    fn text_number(&mut self, result_number: u32, task: &Task, key: TextOfTask) -> u32 {
        if let Some(&shared_number) = self.text_numbers.get(&key)
            && result_number - shared_number < MAX_TEXT_DISTANCE
        {
            return shared_number;
        }
        self.rows.texts.push(SearchText {
            number: result_number,
            terms: task.name_terms.clone() + &self.batch.texts[key.text_index] + &terms([key.subjects.as_str()]),
        });
        self.text_numbers.insert(key, result_number);
        result_number
    }
}

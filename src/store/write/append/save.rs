//! Writes a run and the rows that a batch added or changed.

use super::new_results::{NewResultRows, NewResultsBuilder, SearchText};
use super::{Changes, Host, PendingAppend};
use crate::db::{Driver, values};
use crate::store::error::Result;
use crate::store::rows::columns::RunKey;
use crate::store::rows::parts::{HostRow, insert_parts, upsert_parts};
use crate::store::rows::run::{PartCounts, RunRow, StoredRun};
use crate::store::rows::search_index::{RUN_ERROR_TEXT, SearchRow, TextId};
use crate::store::write::merge_blocks::{MAX_UNMERGED_BLOCKS, merge_small_blocks};
use crate::store::write::save_labels;

impl PendingAppend<'_> {
    pub fn save(mut self, db: &mut dyn Driver) -> Result<StoredRun> {
        // These two change the run's counts, so they come before its row is written.
        let new_rows = self.build_result_rows();
        let blocks_to_merge = self.take_blocks_to_merge();

        let stored_parts = self.stored.as_ref().map(|stored| stored.row.parts).unwrap_or_default();
        let key = match self.stored {
            Some(stored) => {
                self.run.update_from(db, stored.key, &stored.row)?;
                stored.key
            }
            None => self.run.insert(db)?,
        };
        let run = StoredRun { key, row: self.run };

        save_result_rows(db, key, new_rows)?;
        if blocks_to_merge > 1 {
            merge_small_blocks(db, key, blocks_to_merge)?;
        }
        self.changes.save(db, &run, stored_parts)?;
        Ok(run)
    }

    fn build_result_rows(&mut self) -> NewResultRows {
        let mut builder = NewResultsBuilder::new(self.batch, &mut self.run);
        let mut number = self.stored_result_count;
        for result in &self.changes.new_results {
            number += 1;
            builder.add(number, result, &self.changes.tasks[&result.count.task]);
        }
        builder.finish()
    }

    /// Gives how many of the run's last blocks are to be merged now, and stops counting those as unmerged.
    fn take_blocks_to_merge(&mut self) -> u32 {
        let is_time_to_merge = self.run.ending.is_some() || self.run.unmerged_blocks >= MAX_UNMERGED_BLOCKS;
        if !is_time_to_merge {
            return 0;
        }
        std::mem::take(&mut self.run.unmerged_blocks)
    }
}

impl Changes<'_> {
    /// Writes all but the new results. `stored` counts the parts that the run had before.
    fn save(mut self, db: &mut dyn Driver, run: &StoredRun, stored: PartCounts) -> Result<()> {
        if let Some(arguments) = self.arguments {
            let sql = "UPDATE runs SET arguments = ?1 WHERE run_key = ?2";
            db.execute(sql, &values![arguments.clone(), run.key])?;
        }
        if self.has_new_labels {
            save_labels(db, run)?;
        }

        insert_parts(db, run.key, self.plays)?;
        insert_parts(db, run.key, self.notices)?;
        upsert_parts(db, run.key, self.records.into_values())?;
        upsert_parts(db, run.key, self.mentions.into_values())?;
        insert_parts(db, run.key, self.files)?;
        insert_parts(db, run.key, self.selections)?;
        let new_tasks = self.tasks.split_off(&(stored.tasks + 1));
        upsert_parts(db, run.key, self.tasks.into_values().map(|task| task.row))?;
        insert_parts(db, run.key, new_tasks.into_values().map(|task| task.row))?;
        let new_hosts = self.hosts.split_off(&(stored.hosts + 1));
        upsert_parts(
            db,
            run.key,
            self.hosts.into_values().map(|host| host.into_row(&run.row)),
        )?;
        insert_parts(db, run.key, new_hosts.into_values().map(|host| host.into_row(&run.row)))?;

        for (number, result) in self.amended_results {
            let sql = "UPDATE results SET status = ?1 WHERE run_key = ?2 AND number = ?3";
            db.execute(sql, &values![result.counted.status, run.key, number])?;
        }
        let error_text = SearchText {
            number: RUN_ERROR_TEXT,
            terms: self.error_terms,
        };
        add_to_search_index(db, run.key, vec![error_text])?;

        // This comes last because it may take a lock that other runs' writers wait for.
        Ok(self.shared.insert_missing(db)?)
    }
}

impl Host {
    fn into_row(self, run: &RunRow) -> HostRow {
        HostRow {
            number: self.number,
            name: self.name,
            run_ordered_at: run.ordered_at(),
            team: run.team.clone(),
            status: self.totals.status(run.metadata.ansible_version.as_deref()),
            counts: self.totals.tally.counts,
            ignored_changed: self.totals.tally.ignored_changed,
            ignored_unreachable: self.totals.tally.ignored_unreachable,
            recap: self.totals.recap,
            carried: self.totals.carried,
        }
    }
}

fn save_result_rows(db: &mut dyn Driver, key: RunKey, rows: NewResultRows) -> Result<()> {
    insert_parts(db, key, rows.results)?;
    insert_parts(db, key, rows.messages)?;
    insert_parts(db, key, rows.blocks)?;
    insert_parts(db, key, rows.changes)?;
    insert_parts(db, key, rows.gatherings)?;
    add_to_search_index(db, key, rows.texts)
}

/// A text with no words gets no row.
fn add_to_search_index(db: &mut dyn Driver, run_key: RunKey, texts: Vec<SearchText>) -> Result<()> {
    let rows = texts
        .iter()
        .filter(|text| !text.terms.is_empty())
        .map(|text| SearchRow {
            id: TextId {
                run_key,
                number: text.number,
            },
            terms: text.terms.trim_end().to_owned(),
        });
    Ok(db.insert(rows)?)
}

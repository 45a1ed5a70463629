//! What a run's `selection` events say of its hosts, put together.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::compression::decompressed_size;
use super::rows::columns::RunKey;
use super::rows::hosts::SelectionRow;
use crate::db::{Driver, FromRow, Result, values};
use crate::model::event::Selection;
use crate::model::limits::MIB;
use crate::model::status::HostOutcome;
use crate::model::variables::Variables;

/// This is enough for a million hosts. Events past it are stored, and not read.
const MAX_READ_BYTES: usize = 64 * MIB;
const EVENTS_PER_STEP: usize = 16;

#[derive(Default)]
pub struct SelectedHosts {
    pub by_name: BTreeMap<String, SelectedHost>,
    /// Whether every host that was interrupted or not started has its outcome.
    pub is_final: bool,
    /// The plays that did not start, and whose hosts are not known.
    pub unknown_plays: Vec<String>,
}

#[derive(Default)]
pub struct SelectedHost {
    pub groups: Option<Rc<[String]>>,
    pub variables: Option<Rc<Variables>>,
    pub outcome: Option<HostOutcome>,
}

impl SelectedHosts {
    pub fn load(db: &mut dyn Driver, key: RunKey) -> Result<Self> {
        let sql = format!(
            "SELECT {} FROM selections s WHERE s.run_key = ?1 AND s.number > ?2 ORDER BY s.number LIMIT {EVENTS_PER_STEP}",
            SelectionRow::select_list("s")
        );
        let mut selected = Self::default();
        let mut read_bytes = 0;
        let mut last_number = 0_u32;
        loop {
            let rows: Vec<SelectionRow> = db.fetch_all(&sql, &values![key, last_number])?;
            for row in &rows {
                read_bytes += decompressed_size(&row.data).unwrap_or_default();
                if read_bytes > MAX_READ_BYTES {
                    return Ok(selected);
                }
                selected.add(row.event()?);
                last_number = row.number;
            }
            if rows.len() < EVENTS_PER_STEP {
                return Ok(selected);
            }
        }
    }

    fn add(&mut self, event: Selection) {
        self.is_final |= event.is_final;
        self.unknown_plays.extend(event.unknown_plays);
        for hosts in event.host_sets {
            let groups: Option<Rc<[String]>> = hosts.groups.map(Rc::from);
            let variables = hosts.variables.map(Rc::new);
            for name in hosts.names {
                let host = self.by_name.entry(name).or_default();
                host.groups = groups.clone().or(host.groups.take());
                host.variables = variables.clone().or(host.variables.take());
                host.outcome = hosts.outcome.or(host.outcome);
            }
        }
    }
}

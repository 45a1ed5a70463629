//! ARA's ids. A playbook's is its run's, and that of part 34 of run 12 is 1200000034.

use super::collection::Collection;
use super::error::{Error, Result};
use crate::db::row;
use crate::model::id::RunId;

/// With this many, the ids of 90 million runs are still exact in JavaScript.
const IDS_PER_RUN: i64 = 100_000_000;

row! {
    /// What an id stands for.
    #[derive(Clone, Copy, PartialEq)]
    pub struct Key {
        pub run: RunId,
        /// This is 0 for the run itself.
        pub number: u32,
    }
}

impl Key {
    pub fn of_run(run: RunId) -> Self {
        Self { run, number: 0 }
    }

    pub fn of_part(id: i64) -> Self {
        Self {
            run: RunId(id.div_euclid(IDS_PER_RUN)),
            number: id.rem_euclid(IDS_PER_RUN) as u32,
        }
    }

    /// Reads the id in a path.
    pub fn parse(collection: Collection, text: &str) -> Result<Self> {
        let id = text.parse().map_err(|_| Error::NotFound)?;
        match collection {
            Collection::Playbooks => Ok(Self::of_run(RunId(id))),
            _ => Ok(Self::of_part(id)),
        }
    }

    /// Another part of the same run.
    pub fn sibling(self, number: u32) -> Self {
        Self { number, ..self }
    }

    /// The SQL for the id of the part of the run `r` that has this number.
    pub fn sql(number: &str) -> String {
        format!("(r.id * {IDS_PER_RUN} + {number})")
    }

    pub fn id(self) -> i64 {
        match self.number {
            0 => self.run.0,
            number => self.run.0 * IDS_PER_RUN + i64::from(number),
        }
    }
}

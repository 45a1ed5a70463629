//! Reads results' details out of a run's blocks.

use std::collections::BTreeMap;

use super::Reader;
use crate::db::{Error, FromRow, values};
use crate::model::objects::Detail;
use crate::store::blocks::Block;
use crate::store::error::Result;
use crate::store::rows::columns::RunKey;
use crate::store::rows::parts::BlockRow;

/// Results refer only to blocks of their own batch, so a few blocks serve a long stretch of results.
const MAX_CACHED_BYTES: usize = 16 * 1024 * 1024;

/// Keeps the blocks of one run that it has decompressed, since the next details to be read are probably in them.
pub struct DetailCache {
    run_key: RunKey,
    /// The key of each is the number of its first detail.
    blocks: BTreeMap<u32, Block>,
    cached_bytes: usize,
}

impl DetailCache {
    pub fn new(run_key: RunKey) -> Self {
        Self {
            run_key,
            blocks: BTreeMap::new(),
            cached_bytes: 0,
        }
    }

    /// Reads the detail that has this number. A result that has no number has an empty detail.
    pub fn detail(&mut self, reader: &mut Reader, number: Option<u32>) -> Result<Detail> {
        let Some(number) = number else {
            return Ok(Detail::default());
        };
        if self.cached_line(number).is_none() {
            self.load_block_of(reader, number)?;
        }
        let line = self
            .cached_line(number)
            .ok_or_else(|| Error::damaged(format!("detail {number}")))?;
        Ok(serde_json::from_slice(line).map_err(Error::damaged)?)
    }

    fn cached_line(&self, number: u32) -> Option<&[u8]> {
        let (first_detail, block) = self.blocks.range(..=number).next_back()?;
        block.line((number - first_detail) as usize)
    }

    fn load_block_of(&mut self, reader: &mut Reader, number: u32) -> Result<()> {
        if self.cached_bytes > MAX_CACHED_BYTES {
            self.blocks.clear();
            self.cached_bytes = 0;
        }
        let sql = format!(
            "SELECT {} FROM blocks WHERE run_key = ?1 AND number <= ?2 ORDER BY number DESC LIMIT 1",
            BlockRow::select_list("blocks")
        );
        if let Some(row) = reader
            .db
            .fetch_first::<BlockRow>(&sql, &values![self.run_key, number])?
        {
            let block = Block::decompress(&row.data)?;
            self.cached_bytes += block.size();
            self.blocks.insert(row.first_detail, block);
        }
        Ok(())
    }
}

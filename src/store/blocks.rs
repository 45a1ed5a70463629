//! Reads results' details out of the compressed blocks that hold them.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::batch::decompress;
use super::columns::damaged;

use super::runs::RunScope;
use super::{Reader, Result};
use crate::db::{self, values};
use crate::model::objects::Detail;

/// Results refer to the blocks of their own batch, so a few unpacked ones serve a long stretch.
const OPEN_BLOCK_BYTES: usize = 16 * 1024 * 1024;

/// A stored block, unpacked.
pub(super) struct Block {
    text: Vec<u8>,
    line_ends: Vec<usize>,
}

impl Block {
    pub fn detail(&self, slot: u32) -> db::Result<Detail> {
        let end = *self.line_ends.get(slot as usize).ok_or_else(|| damaged(format!("slot {slot}")))?;
        let start = slot.checked_sub(1).map_or(0, |previous| self.line_ends[previous as usize]);
        serde_json::from_slice(&self.text[start..end]).map_err(damaged)
    }
}

impl Reader<'_> {
    pub(super) fn block(&mut self, run_key: i64, number: u32) -> Result<Block> {
        let data: Vec<u8> =
            self.db.value("SELECT data FROM blocks WHERE run_key = ?1 AND number = ?2", &values![run_key, number])?;
        let text = decompress(&data)?;
        Ok(Block { line_ends: memchr::memchr_iter(b'\n', &text).collect(), text })
    }
}

/// The blocks of one run that were last read.
#[derive(Default)]
pub(super) struct OpenBlocks {
    blocks: HashMap<u32, Block>,
    bytes: usize,
}

impl OpenBlocks {
    pub fn detail(&mut self, reader: &mut Reader, run: RunScope, place: Option<(u32, u32)>) -> Result<Detail> {
        let Some((number, slot)) = place else { return Ok(Detail::default()) };
        if self.bytes > OPEN_BLOCK_BYTES {
            *self = Self::default();
        }
        let block = match self.blocks.entry(number) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(place) => {
                let block = place.insert(reader.block(run.key, number)?);
                self.bytes += block.text.len();
                block
            }
        };
        Ok(block.detail(slot)?)
    }
}

//! Merges a run's small blocks. A live run sends a few results at a time, and compressed apart they take three times
//! the space.

use crate::db::{Driver, row, values};
use crate::store::blocks::{Block, BlockWriter, MAX_BLOCK_BYTES};
use crate::store::compression::decompressed_size;
use crate::store::error::Result;
use crate::store::rows::columns::RunKey;
use crate::store::rows::parts::{BlockRow, insert_parts};

/// Blocks are merged when a run ends, and whenever it has this many new ones.
pub const MAX_UNMERGED_BLOCKS: u32 = 256;

/// A block is small if it is under the first size as it is stored, and at most the second once it is decompressed.
const SMALL_COMPRESSED_BYTES: usize = 4096;
const SMALL_DECOMPRESSED_BYTES: usize = MAX_BLOCK_BYTES / 4;

row! {
    struct RecentBlock {
        first_detail as "number": u32,
        /// The data of a large block is not fetched.
        data: Option<Vec<u8>>,
    }
}

impl RecentBlock {
    fn into_small_block(self) -> Option<BlockRow> {
        let data = self.data?;
        if decompressed_size(&data)? > SMALL_DECOMPRESSED_BYTES {
            return None;
        }
        Some(BlockRow {
            first_detail: self.first_detail,
            data,
        })
    }
}

/// Merges each unbroken sequence of small blocks among the run's last `count` blocks.
pub fn merge_small_blocks(db: &mut dyn Driver, run_key: RunKey, count: u32) -> Result<()> {
    let sql = format!(
        "SELECT number, CASE WHEN length(data) < {SMALL_COMPRESSED_BYTES} THEN data END AS data FROM blocks \
         WHERE run_key = ?1 ORDER BY number DESC LIMIT ?2"
    );
    let newest_first: Vec<RecentBlock> = db.fetch_all(&sql, &values![run_key, count])?;

    let mut sequence = Vec::new();
    for block in newest_first.into_iter().rev() {
        match block.into_small_block() {
            Some(small) => sequence.push(small),
            None => {
                merge(db, run_key, &sequence)?;
                sequence.clear();
            }
        }
    }
    merge(db, run_key, &sequence)
}

/// Replaces consecutive blocks by as few as will hold their lines. Every detail keeps its number.
fn merge(db: &mut dyn Driver, run_key: RunKey, blocks: &[BlockRow]) -> Result<()> {
    let [first, .., last] = blocks else {
        return Ok(());
    };
    let mut writer = BlockWriter::default();
    for block in blocks {
        for line in Block::decompress(&block.data)?.lines() {
            writer.add_line(line);
        }
    }

    let mut merged = Vec::new();
    let mut first_detail = first.first_detail;
    for block in writer.finish() {
        merged.push(BlockRow {
            first_detail,
            data: block.data,
        });
        first_detail += block.line_count;
    }

    let sql = "DELETE FROM blocks WHERE run_key = ?1 AND number BETWEEN ?2 AND ?3";
    db.execute(sql, &values![run_key, first.first_detail, last.first_detail])?;
    Ok(insert_parts(db, run_key, merged)?)
}

//! The form of a result's detail in a block, and the reading of it.
//!
//! A line is the detail's JSON. If its steady facts are in a shared set, the set's digest comes first, in Base64.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};

use crate::db::{Driver, Error, FromRow, Result, values};
use crate::model::objects::Detail;
use crate::store::blocks::Block;
use crate::store::rows::columns::RunKey;
use crate::store::rows::facts::{FactSet, FactSetDigest};
use crate::store::rows::parts::BlockRow;

/// Results refer only to blocks of their own batch, so a few blocks serve a long stretch of results.
const MAX_CACHED_BYTES: usize = 16 * 1024 * 1024;

pub fn write_line(detail: &Detail, fact_set: Option<FactSetDigest>) -> Vec<u8> {
    let mut line = fact_set
        .map(|digest| STANDARD.encode(digest))
        .unwrap_or_default()
        .into_bytes();
    serde_json::to_writer(&mut line, detail).expect("a detail is plain data");
    line
}

fn read_line(db: &mut dyn Driver, line: &[u8]) -> Result<Detail> {
    let (fact_set, json) = line.split_at(memchr::memchr(b'{', line).unwrap_or_default());
    let mut detail: Detail = serde_json::from_slice(json).map_err(Error::damaged)?;
    if !fact_set.is_empty()
        && let Some(payload) = &mut detail.payload
    {
        let digest = STANDARD.decode(fact_set).map_err(Error::damaged)?;
        let digest = digest
            .try_into()
            .map_err(|_| Error::damaged("the digest of a set of facts"))?;
        FactSet::load(db, digest)?.put_back_into(payload)?;
    }
    Ok(detail)
}

/// Keeps the blocks of one run that it has decompressed, since the next details to be read are probably in them.
pub struct DetailCache {
    run_key: RunKey,
    /// The key of each is the number of its first detail.
    blocks: BTreeMap<u32, Block>,
    cached_bytes: usize,
    /// This is the detail that was last borrowed, with its number.
    borrowed: Detail,
    borrowed_number: Option<u32>,
}

impl DetailCache {
    pub fn new(run_key: RunKey) -> Self {
        Self {
            run_key,
            blocks: BTreeMap::new(),
            cached_bytes: 0,
            borrowed: Detail::default(),
            borrowed_number: None,
        }
    }

    /// The cache for a run, in a list that spans runs. It takes the place of that of another run.
    pub fn of_run(latest: &mut Option<Self>, run_key: RunKey) -> &mut Self {
        latest.take_if(|cache| cache.run_key != run_key);
        latest.get_or_insert_with(|| Self::new(run_key))
    }

    /// As [`Self::detail`], for one that is asked for many times in a row. The items of a loop share a detail, which may be
    /// large.
    pub fn borrow_detail(&mut self, db: &mut dyn Driver, number: Option<u32>) -> Result<&Detail> {
        if number != self.borrowed_number {
            self.borrowed = self.detail(db, number)?;
            self.borrowed_number = number;
        }
        Ok(&self.borrowed)
    }

    /// Reads the detail that has this number. A result that has no number has an empty detail.
    pub fn detail(&mut self, db: &mut dyn Driver, number: Option<u32>) -> Result<Detail> {
        let Some(number) = number else {
            return Ok(Detail::default());
        };
        if self.cached_line(number).is_none() {
            self.load_block_of(db, number)?;
        }
        let line = self
            .cached_line(number)
            .ok_or_else(|| Error::damaged(format!("detail {number}")))?;
        read_line(db, line)
    }

    fn cached_line(&self, number: u32) -> Option<&[u8]> {
        let (first_detail, block) = self.blocks.range(..=number).next_back()?;
        block.line((number - first_detail) as usize)
    }

    fn load_block_of(&mut self, db: &mut dyn Driver, number: u32) -> Result<()> {
        if self.cached_bytes > MAX_CACHED_BYTES {
            self.blocks.clear();
            self.cached_bytes = 0;
        }
        let sql = format!(
            "SELECT {} FROM blocks WHERE run_key = ?1 AND number <= ?2 ORDER BY number DESC LIMIT 1",
            BlockRow::select_list("blocks")
        );
        if let Some(row) = db.fetch_first::<BlockRow>(&sql, &values![self.run_key, number])? {
            let block = Block::decompress(&row.data)?;
            self.cached_bytes += block.size();
            self.blocks.insert(row.first_detail, block);
        }
        Ok(())
    }
}

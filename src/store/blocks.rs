//! Results' details lie in compressed blocks, one to a line. This packs, merges and reads them.

use std::cell::RefCell;
use std::collections::BTreeMap;

use zstd::bulk::{Compressor, Decompressor};

use super::columns::damaged;
use super::{Reader, Result};
use crate::db::{self, Driver, values};
use crate::model::objects::Detail;

/// Larger blocks compress better, but showing one result unpacks its whole block.
const BLOCK_BYTES: usize = 128 * 1024;
const ZSTD_LEVEL: i32 = 3;
/// A live run sends a few results at a time, and alone they take three times the space. Blocks under this size are
/// merged when the run ends, and whenever it has [`MOST_LOOSE`] new ones.
const SMALL_BYTES: usize = 4096;
pub(super) const MOST_LOOSE: u32 = 256;
/// Results refer to the blocks of their own batch, so a few unpacked ones serve a long stretch.
const OPEN_BLOCK_BYTES: usize = 16 * 1024 * 1024;

thread_local! {
    // Making one costs as much as compressing a small block.
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new(Compressor::new(ZSTD_LEVEL).expect("the level is valid"));
}

pub(super) fn compress(bytes: &[u8]) -> Vec<u8> {
    COMPRESSOR
        .with_borrow_mut(|compressor| compressor.compress(bytes))
        .expect("compressing into memory cannot fail")
}

pub(super) fn decompress(data: &[u8]) -> db::Result<Vec<u8>> {
    let size = unpacked_size(data).ok_or_else(|| damaged("a block"))?;
    Decompressor::new()
        .and_then(|mut decompressor| decompressor.decompress(data, size))
        .map_err(damaged)
}

fn unpacked_size(data: &[u8]) -> Option<usize> {
    zstd::zstd_safe::get_frame_content_size(data).ok()??.try_into().ok()
}

pub(super) struct Packed {
    pub data: Vec<u8>,
    pub line_count: u32,
}

/// An index into a packer's blocks, and a line there.
pub(super) type Place = (usize, u32);

#[derive(Default)]
pub(super) struct Packer {
    blocks: Vec<Packed>,
    text: Vec<u8>,
    line_count: u32,
}

impl Packer {
    pub fn add(&mut self, line: &[u8]) -> Place {
        if self.text.len() + line.len() > BLOCK_BYTES {
            self.close_block();
        }
        self.text.extend(line);
        self.text.push(b'\n');
        self.line_count += 1;
        (self.blocks.len(), self.line_count - 1)
    }

    fn close_block(&mut self) {
        if self.line_count > 0 {
            self.blocks.push(Packed {
                data: compress(&self.text),
                line_count: std::mem::take(&mut self.line_count),
            });
            self.text.clear();
        }
    }

    pub fn finish(mut self) -> Vec<Packed> {
        self.close_block();
        self.blocks
    }
}

/// Packs anew each row of small blocks among the run's last `count`.
pub(super) fn merge_last(db: &mut dyn Driver, run_key: i64, count: u32) -> Result<()> {
    let sql = format!(
        "SELECT number, CASE WHEN length(data) < {SMALL_BYTES} THEN data END FROM blocks \
         WHERE run_key = ?1 ORDER BY number DESC LIMIT ?2"
    );
    let rows = db.query(&sql, &values![run_key, count])?.into_iter().rev();
    let last: Vec<(u32, Option<Vec<u8>>)> = rows
        .map(|mut row| Ok((row.take()?, row.take()?)))
        .collect::<Result<_>>()?;
    for small in last.split(|(_, data)| {
        data.as_deref()
            .and_then(unpacked_size)
            .is_none_or(|size| size > BLOCK_BYTES / 4)
    }) {
        let [(first, _), .., (last, _)] = *small else { continue };
        let mut packer = Packer::default();
        for data in small.iter().filter_map(|(_, data)| data.as_ref()) {
            Block::unpack(data)?.lines().for_each(|line| _ = packer.add(line));
        }
        db.execute(
            "DELETE FROM blocks WHERE run_key = ?1 AND number BETWEEN ?2 AND ?3",
            &values![run_key, first, last],
        )?;
        let mut number = first;
        for Packed { data, line_count } in packer.finish() {
            db.insert_all("blocks", "run_key, number, data", &values![run_key, number, &data[..]])?;
            number += line_count;
        }
    }
    Ok(())
}

struct Block {
    text: Vec<u8>,
    line_ends: Vec<usize>,
}

impl Block {
    fn unpack(data: &[u8]) -> db::Result<Self> {
        let text = decompress(data)?;
        Ok(Self {
            line_ends: memchr::memchr_iter(b'\n', &text).collect(),
            text,
        })
    }

    fn line(&self, index: usize) -> Option<&[u8]> {
        let end = *self.line_ends.get(index)?;
        Some(&self.text[index.checked_sub(1).map_or(0, |previous| self.line_ends[previous] + 1)..end])
    }

    fn lines(&self) -> impl Iterator<Item = &[u8]> {
        (0..).map_while(|index| self.line(index))
    }
}

/// The blocks of one run that were last read.
pub(super) struct OpenBlocks {
    run_key: i64,
    blocks: BTreeMap<u32, Block>,
    bytes: usize,
}

impl OpenBlocks {
    pub fn of(run_key: i64) -> Self {
        Self {
            run_key,
            blocks: BTreeMap::new(),
            bytes: 0,
        }
    }

    pub fn detail(&mut self, reader: &mut Reader, number: Option<u32>) -> Result<Detail> {
        let Some(number) = number else {
            return Ok(Detail::default());
        };
        if self.line(number).is_none() {
            self.open(reader, number)?;
        }
        let line = self.line(number).ok_or_else(|| damaged(format!("detail {number}")))?;
        Ok(serde_json::from_slice(line).map_err(damaged)?)
    }

    fn line(&self, number: u32) -> Option<&[u8]> {
        let (first, block) = self.blocks.range(..=number).next_back()?;
        block.line((number - first) as usize)
    }

    fn open(&mut self, reader: &mut Reader, number: u32) -> Result<()> {
        if self.bytes > OPEN_BLOCK_BYTES {
            *self = Self::of(self.run_key);
        }
        let sql = "SELECT number, data FROM blocks WHERE run_key = ?1 AND number <= ?2 ORDER BY number DESC LIMIT 1";
        for mut row in reader.db.query(sql, &values![self.run_key, number])? {
            let (first, block) = (row.take()?, Block::unpack(&row.take::<Vec<u8>>()?)?);
            self.bytes += block.text.len();
            self.blocks.insert(first, block);
        }
        Ok(())
    }
}

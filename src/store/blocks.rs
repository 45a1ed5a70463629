//! The format of blocks. A block is zstd-compressed text in which each line is one result's detail.

use super::compression::{compress, decompress};
use crate::db::Result;

/// Larger blocks compress better, but showing one result means decompressing its whole block.
pub const MAX_BLOCK_BYTES: usize = 128 * 1024;

pub struct CompressedBlock {
    pub data: Vec<u8>,
    pub line_count: u32,
}

/// Where a [`BlockWriter`] put a line. Both indices count from 0.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LinePosition {
    pub block: usize,
    pub line: u32,
}

/// Puts lines into as many blocks as they need.
#[derive(Default)]
pub struct BlockWriter {
    finished: Vec<CompressedBlock>,
    /// The lines of the block that is being filled.
    text: Vec<u8>,
    line_count: u32,
}

impl BlockWriter {
    pub fn add_line(&mut self, line: &[u8]) -> LinePosition {
        if self.text.len() + line.len() > MAX_BLOCK_BYTES {
            self.finish_block();
        }
        let position = LinePosition {
            block: self.finished.len(),
            line: self.line_count,
        };
        self.text.extend(line);
        self.text.push(b'\n');
        self.line_count += 1;
        position
    }

    pub fn finish(mut self) -> Vec<CompressedBlock> {
        self.finish_block();
        self.finished
    }

    fn finish_block(&mut self) {
        if self.line_count == 0 {
            return;
        }
        self.finished.push(CompressedBlock {
            data: compress(&self.text),
            line_count: self.line_count,
        });
        self.text.clear();
        self.line_count = 0;
    }
}

/// A decompressed block.
pub struct Block {
    text: Vec<u8>,
    /// The offset of each line's newline.
    line_ends: Vec<usize>,
}

impl Block {
    pub fn decompress(data: &[u8]) -> Result<Self> {
        let text = decompress(data)?;
        let line_ends = memchr::memchr_iter(b'\n', &text).collect();
        Ok(Self { text, line_ends })
    }

    pub fn size(&self) -> usize {
        self.text.len()
    }

    pub fn line(&self, index: usize) -> Option<&[u8]> {
        let end = *self.line_ends.get(index)?;
        let start = if index == 0 { 0 } else { self.line_ends[index - 1] + 1 };
        Some(&self.text[start..end])
    }

    pub fn lines(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.line_ends.len()).filter_map(|index| self.line(index))
    }
}

//! Compresses what is stored, with zstd.

use std::cell::RefCell;

use zstd::bulk::{Compressor, Decompressor};

use crate::db::{Error, Result};

const ZSTD_LEVEL: i32 = 3;

/// A host's facts are compressed alone, and most of their text is names that every host has. Stored facts cannot be read
/// without these very bytes, so the file must never change.
const FACT_DICTIONARY: &[u8] = include_bytes!("fact_dictionary.txt");

thread_local! {
    // Making one of these costs as much as using it on a small block, so each thread keeps its own.
    static COMPRESSOR: RefCell<Compressor<'static>> =
        RefCell::new(Compressor::new(ZSTD_LEVEL).expect("the level is valid"));
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
    static FACT_COMPRESSOR: RefCell<Compressor<'static>> =
        RefCell::new(Compressor::with_dictionary(ZSTD_LEVEL, FACT_DICTIONARY).expect("any text is a dictionary"));
    static FACT_DECOMPRESSOR: RefCell<Decompressor<'static>> =
        RefCell::new(Decompressor::with_dictionary(FACT_DICTIONARY).expect("any text is a dictionary"));
}

pub fn compress(bytes: &[u8]) -> Vec<u8> {
    COMPRESSOR.with_borrow_mut(|compressor| compress_with(compressor, bytes))
}

pub fn decompress(data: &[u8]) -> Result<Vec<u8>> {
    DECOMPRESSOR.with_borrow_mut(|decompressor| decompress_with(decompressor, data))
}

pub fn compress_facts(bytes: &[u8]) -> Vec<u8> {
    FACT_COMPRESSOR.with_borrow_mut(|compressor| compress_with(compressor, bytes))
}

pub fn decompress_facts(data: &[u8]) -> Result<Vec<u8>> {
    FACT_DECOMPRESSOR.with_borrow_mut(|decompressor| decompress_with(decompressor, data))
}

fn compress_with(compressor: &mut Compressor, bytes: &[u8]) -> Vec<u8> {
    compressor.compress(bytes).expect("compressing into memory cannot fail")
}

fn decompress_with(decompressor: &mut Decompressor, data: &[u8]) -> Result<Vec<u8>> {
    let size = decompressed_size(data).ok_or_else(|| Error::damaged("a block"))?;
    decompressor.decompress(data, size).map_err(Error::damaged)
}

/// Reads the size from the header of compressed data. It is `None` if the header is damaged.
pub fn decompressed_size(data: &[u8]) -> Option<usize> {
    match zstd::zstd_safe::get_frame_content_size(data) {
        Ok(Some(size)) => usize::try_from(size).ok(),
        Ok(None) | Err(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dictionary_is_the_one_that_stored_facts_were_compressed_with() {
        let digest = ring::digest::digest(&ring::digest::SHA256, FACT_DICTIONARY);
        assert_eq!(digest.as_ref()[..8], [176, 166, 79, 62, 82, 142, 169, 141]);
    }
}

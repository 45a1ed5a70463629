//! A reader that fails past a limit, where `Read::take` would pass off a part as the whole.

use std::io::{self, Read};

use crate::model::limits::MIB;

pub struct Capped<R> {
    input: R,
    limit: u64,
    taken: u64,
}

impl<R> Capped<R> {
    pub fn new(input: R, limit: u64) -> Self {
        Self { input, limit, taken: 0 }
    }
}

impl<R: Read> Read for Capped<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        self.taken += length as u64;
        if self.taken > self.limit {
            let reason = format!(
                "it is larger than {} MiB once decompressed; send it in parts",
                self.limit / MIB as u64
            );
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, reason));
        }
        Ok(length)
    }
}

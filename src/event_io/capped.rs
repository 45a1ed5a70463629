//! A reader that fails once its input passes a limit. `Read::take` would end quietly, as if a part were the whole.

use std::io::{self, Read};

use crate::model::limits::MIB;

pub struct Capped<R> {
    input: R,
    max_bytes: u64,
    bytes_read: u64,
}

#[derive(Debug, thiserror::Error)]
#[error("it is larger than {} MiB once decompressed; send it in parts", max_bytes / MIB as u64)]
struct TooLarge {
    max_bytes: u64,
}

impl<R> Capped<R> {
    pub fn new(input: R, max_bytes: u64) -> Self {
        Self {
            input,
            max_bytes,
            bytes_read: 0,
        }
    }

    /// Counts the bytes of earlier inputs that share the limit.
    pub fn after(self, bytes_read: u64) -> Self {
        Self { bytes_read, ..self }
    }

    pub fn bytes_read(&self) -> u64 {
        self.bytes_read
    }
}

impl<R: Read> Read for Capped<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        self.bytes_read += length as u64;

        if self.bytes_read > self.max_bytes {
            let error = TooLarge {
                max_bytes: self.max_bytes,
            };
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, error));
        }
        Ok(length)
    }
}

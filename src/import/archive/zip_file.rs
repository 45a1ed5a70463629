//! Lists and opens the files in a zip archive. Nothing is ever written under a name that the archive gives.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::rc::Rc;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use zip::read::{ArchiveOffset, Config, ZipFileEntry};
use zip::{ExtraField, SUPPORTED_COMPRESSION_METHODS, ZipArchive};

use crate::import::error::{Error, InvalidInput};
use crate::model::limits::MIB;
use crate::model::time::Time;

/// The list of an archive's files is held in memory. This much is enough for about 200,000 files.
const MAX_LIST_BYTES: u64 = 32 * MIB as u64;
/// The format's first year, which stands for a time that was not recorded.
const UNDATED_YEAR: u16 = 1980;

pub struct ZipFile {
    archive: ZipArchive<LimitedFile>,
}

pub struct Member {
    pub index: usize,
    pub path: String,
    pub modified_at: Option<Time>,
}

impl ZipFile {
    /// Copies `input` to a temporary file, because an archive has the list of its files at its end.
    pub fn open<E>(mut input: impl Read) -> Result<Self, Error<E>> {
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut input, &mut copy)?;

        let allowance = Rc::new(Cell::new(MAX_LIST_BYTES));
        let file = LimitedFile {
            file: BufReader::new(copy),
            allowance: Rc::clone(&allowance),
        };
        // If the list is missing, a search for it could find that of another archive which is stored in this one.
        let config = Config {
            archive_offset: ArchiveOffset::Known(0),
        };
        match ZipArchive::with_config(config, file) {
            Ok(archive) => {
                allowance.set(u64::MAX);
                Ok(Self { archive })
            }
            Err(_) if allowance.get() == 0 => Err(Error::Invalid(InvalidInput::LongZipList {
                max_mib: MAX_LIST_BYTES / MIB as u64,
            })),
            Err(error) => Err(Error::Invalid(InvalidInput::DamagedZip(error))),
        }
    }

    /// Lists the files, without folders and links. `zone` is for the times that were recorded without one.
    pub fn members(&mut self, zone: &TimeZone) -> Vec<Member> {
        let mut members = Vec::new();
        for index in 0..self.archive.len() {
            let exact_time = self.exact_time(index);
            if let Ok(entry) = self.archive.by_index_data(index)
                && entry.is_file()
            {
                members.push(Member {
                    index,
                    path: path_of(&entry),
                    modified_at: exact_time.or_else(|| local_time(&entry, zone)),
                });
            }
        }
        members
    }

    fn exact_time(&mut self, index: usize) -> Option<Time> {
        let file = self.archive.by_index_raw(index).ok()?;
        let seconds = file.extra_data_fields().find_map(|field| match field {
            ExtraField::ExtendedTimestamp(times) => times.mod_time(),
            _ => None,
        })?;
        (seconds > 0).then(|| Time::from_millis(i64::from(seconds) * 1000))
    }

    /// Of several files with one name, only one can be opened.
    pub fn has_hidden_members(&self) -> bool {
        self.archive.has_duplicate_names()
    }

    pub fn index_of(&self, path: &str) -> Option<usize> {
        self.archive.index_for_name(path)
    }

    pub fn open_member(&mut self, index: usize) -> io::Result<impl Read> {
        let entry = self.archive.by_index_data(index)?;
        if entry.encrypted() {
            return Err(needs_unpacking("it needs a password"));
        }
        if !SUPPORTED_COMPRESSION_METHODS.contains(&entry.compression()) {
            return Err(needs_unpacking("it is compressed with a method other than deflate"));
        }
        Ok(self.archive.by_index(index)?)
    }
}

fn needs_unpacking(reason: &str) -> io::Error {
    io::Error::other(format!("{reason}. Unpack the archive, and import the folder"))
}

fn path_of(entry: &ZipFileEntry) -> String {
    let name = entry.name();
    let name = name.unwrap_or_else(|_| String::from_utf8_lossy(entry.name_raw()));
    name.into_owned()
}

fn local_time(entry: &ZipFileEntry, zone: &TimeZone) -> Option<Time> {
    let time = entry.last_modified().filter(|time| time.year() > UNDATED_YEAR)?;
    let civil = DateTime::new(
        time.year() as i16,
        time.month() as i8,
        time.day() as i8,
        time.hour() as i8,
        time.minute() as i8,
        time.second() as i8,
        0,
    );
    Time::local(civil.ok()?, zone)
}

/// A file that fails once its allowance of bytes has been read.
struct LimitedFile {
    file: BufReader<File>,
    allowance: Rc<Cell<u64>>,
}

impl Read for LimitedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.allowance.get() == 0 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let length = self.file.read(buffer)?;
        self.allowance.set(self.allowance.get().saturating_sub(length as u64));
        Ok(length)
    }
}

impl Seek for LimitedFile {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }

    fn stream_position(&mut self) -> io::Result<u64> {
        self.file.stream_position()
    }
}

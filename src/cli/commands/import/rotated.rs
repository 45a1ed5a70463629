//! Joins a run in a `log_path` that was rotated while the run went on.
//!
//! Each record names its process. If a process has records at the start of a file, and had not reached its recap at the
//! end of the file before, then its records from there are sent ahead of the file.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

use crate::import::{LogPathPrefix, is_gzip};
use crate::model::limits::MIB;
use crate::model::rotation::LogPath;

/// A process counts as going on in a file if it has a record within this many bytes of the file's start.
const HEAD_BYTES: u64 = 16 * MIB as u64;
/// A file with no record in this many lines is no `log_path`.
const MAX_LINES_BEFORE_FIRST_RECORD: u64 = 1000;
/// A longer line is read in pieces.
const MAX_PIECE_BYTES: u64 = MIB as u64;
/// A run is followed back through this many files.
const MAX_EARLIER_FILES: usize = 16;

/// What is sent ahead of a file. It is compressed if the file is, since the two are read as one.
pub struct PrecedingLines {
    pub content: File,
    pub count: u64,
}

/// The records of a process in one earlier file are wanted if its id is in `processes`.
struct EarlierPart {
    path: PathBuf,
    processes: HashSet<u64>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Playing,
    InRecap,
}

/// What the first line of a record is.
#[derive(Clone, Copy)]
enum Opening {
    PlayBanner,
    RecapBanner,
    RecapRow,
    Other,
}

impl Opening {
    fn of(text: &str) -> Self {
        let text = text.trim_start();
        if text.starts_with("PLAY RECAP") {
            Self::RecapBanner
        } else if text.starts_with("PLAY") {
            Self::PlayBanner
        } else if text.contains(": ok=") {
            Self::RecapRow
        } else {
            Self::Other
        }
    }
}

/// Gives the beginnings of the runs that go on in the file at `path`, if there are any.
pub fn preceding_lines(path: &Path) -> io::Result<Option<PrecedingLines>> {
    let parts = earlier_parts(path);
    if parts.is_empty() {
        return Ok(None);
    }

    let mut content = tempfile::tempfile()?;
    let count = if is_gzip(BufReader::new(File::open(path)?).fill_buf()?) {
        let mut encoder = GzEncoder::new(&mut content, Compression::fast());
        let count = write_parts(&parts, &mut encoder)?;
        encoder.finish()?;
        count
    } else {
        write_parts(&parts, &mut content)?
    };
    content.rewind()?;
    Ok(Some(PrecedingLines { content, count }))
}

/// Lists the parts from the latest back. A file that cannot be read ends the list, and fails when it is imported itself.
fn earlier_parts(path: &Path) -> Vec<EarlierPart> {
    let mut parts = Vec::new();
    let mut stages = opening_stages(path).unwrap_or_default();
    if stages.is_empty() {
        return parts;
    }

    for earlier_path in earlier_files(path).unwrap_or_default() {
        let processes = unfinished_processes(&earlier_path, &stages).unwrap_or_default();
        if processes.is_empty() {
            break;
        }
        stages = opening_stages(&earlier_path).unwrap_or_default();
        stages.retain(|process, _| processes.contains(process));
        parts.push(EarlierPart {
            path: earlier_path,
            processes,
        });
        if stages.is_empty() {
            break;
        }
    }
    parts
}

/// The older files of the same log that are in the same folder, from the latest back.
fn earlier_files(path: &Path) -> io::Result<Vec<PathBuf>> {
    let path = fs::canonicalize(path)?;
    let (Some(folder), Some(own_name)) = (path.parent(), path.file_name().and_then(|name| name.to_str())) else {
        return Ok(Vec::new());
    };
    let own = LogPath::parse(own_name);

    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if let Ok(name) = entry.file_name().into_string()
            && name.starts_with(own.log)
            && entry.path().is_file()
        {
            let other = LogPath::parse(&name);
            if other.log == own.log && other.generation < own.generation {
                names.push(name);
            }
        }
    }
    names.sort_by(|one, other| LogPath::parse(other).generation.cmp(&LogPath::parse(one).generation));
    // While a file is being compressed, it is there twice.
    names.dedup_by(|one, other| LogPath::parse(one).generation == LogPath::parse(other).generation);
    Ok(names
        .iter()
        .take(MAX_EARLIER_FILES)
        .map(|name| folder.join(name))
        .collect())
}

/// The processes at the start of a file, each with the stage that its first record shows.
fn opening_stages(path: &Path) -> io::Result<HashMap<u64, Stage>> {
    let mut stages = HashMap::new();
    let mut records = RecordReader::open(path, HEAD_BYTES)?;
    let mut line_count = 0;
    while records.advance()? && (!stages.is_empty() || line_count < MAX_LINES_BEFORE_FIRST_RECORD) {
        line_count += 1;
        if let (Some(process), Some(opening)) = (records.process, records.opening) {
            let stage = match opening {
                Opening::RecapRow => Stage::InRecap,
                _ => Stage::Playing,
            };
            stages.entry(process).or_insert(stage);
        }
    }
    Ok(stages)
}

/// Those of the next file's processes whose run is not over at the end of this one.
fn unfinished_processes(path: &Path, next_stages: &HashMap<u64, Stage>) -> io::Result<HashSet<u64>> {
    let mut stages = HashMap::new();
    let mut records = RecordReader::open(path, u64::MAX)?;
    while records.advance()? {
        if let (Some(process), Some(opening)) = (records.process, records.opening)
            && next_stages.contains_key(&process)
        {
            let stage = stages.entry(process).or_insert(Stage::Playing);
            match opening {
                Opening::RecapBanner => *stage = Stage::InRecap,
                Opening::PlayBanner => *stage = Stage::Playing,
                Opening::RecapRow | Opening::Other => {}
            }
        }
    }

    // In a container every run has the same process id, so one that has printed its recap is another run.
    stages.retain(|process, stage| *stage == Stage::Playing || next_stages[process] == Stage::InRecap);
    Ok(stages.into_keys().collect())
}

/// Writes the wanted records from the oldest, and gives the number of their lines.
fn write_parts(parts: &[EarlierPart], out: impl Write) -> io::Result<u64> {
    let mut out = BufWriter::new(out);
    let mut line_count = 0;
    for part in parts.iter().rev() {
        let mut records = RecordReader::open(&part.path, u64::MAX)?;
        let mut is_line_open = false;
        while records.advance()? {
            if records.process.is_some_and(|process| part.processes.contains(&process)) {
                out.write_all(&records.piece)?;
                is_line_open = !records.piece.ends_with(b"\n");
                line_count += u64::from(!is_line_open);
            }
        }
        if is_line_open {
            writeln!(out)?;
            line_count += 1;
        }
    }
    out.flush()?;
    Ok(line_count)
}

/// Reads a `log_path` a line at a time, and knows which process wrote each.
struct RecordReader {
    input: Box<dyn BufRead>,
    /// The current line, or a piece of it if it is long.
    piece: Vec<u8>,
    /// A line with no prefix goes on with the record before it.
    process: Option<u64>,
    /// The kind of the record, if this piece is its first line.
    opening: Option<Opening>,
}

impl RecordReader {
    fn open(path: &Path, max_bytes: u64) -> io::Result<Self> {
        let mut file = BufReader::new(File::open(path)?);
        let input: Box<dyn BufRead> = if is_gzip(file.fill_buf()?) {
            Box::new(BufReader::new(MultiGzDecoder::new(file).take(max_bytes)))
        } else {
            Box::new(file.take(max_bytes))
        };
        Ok(Self {
            input,
            piece: Vec::new(),
            process: None,
            opening: None,
        })
    }

    /// Returns false at the end of the file.
    fn advance(&mut self) -> io::Result<bool> {
        self.piece.clear();
        let mut limited = self.input.by_ref().take(MAX_PIECE_BYTES);
        limited.read_until(b'\n', &mut self.piece)?;

        self.opening = None;
        if let Some(prefix) = LogPathPrefix::parse(String::from_utf8_lossy(&self.piece).trim_end()) {
            self.process = prefix.process_id.parse().ok();
            self.opening = Some(Opening::of(prefix.rest));
        }
        Ok(!self.piece.is_empty())
    }
}

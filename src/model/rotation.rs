//! The names that logrotate gives a log as it ages: `cron.log`, `cron.log.1`, `cron.log.2.gz`, `cron.log-20240501`.

use std::cmp::Reverse;

use super::fixed_regex::FixedRegex;

const GZIP_EXTENSION: &str = ".gz";
/// A numbered file is still recognised after this many rotations with no import between them.
const MAX_MISSED_ROTATIONS: u32 = 60;

/// Captures the end of `cron.log.3`, `cron.log-20240501`, `cron.log-20240501-1714521600` and `cron.log.2024-05-01`. A
/// number after a digit is left alone, because `192.0.2.7` is a host's name.
static ROTATED: FixedRegex = FixedRegex::new(
    r"(?x) ^ (?: (?<dated_log> .*?[^/] ) [-._] (?<date> (?:[0-9]{8}|[0-9]{4}-[0-9]{2}-[0-9]{2}) [-_0-9]* )
        | (?<numbered_log> .*[^/0-9] ) \. (?<number> [0-9]{1,4} ) ) $",
);

/// Which of a log's files this is. The older ones sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generation<'a> {
    Numbered(Reverse<u32>),
    Dated(&'a str),
    /// The file that is being written to.
    Live,
}

/// A path, taken apart as that of a log which may have been rotated.
#[derive(Debug)]
pub struct LogPath<'a> {
    /// The path of the log's live file.
    pub log: &'a str,
    pub generation: Generation<'a>,
    uncompressed: &'a str,
    is_compressed: bool,
}

/// A path that a file may have had before.
pub struct FormerPath {
    pub path: String,
    pub step: Step,
}

/// How a file comes from a former path to its present one, which says what may have happened to the file's time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// It was live and may have grown, or it was compressed. Either can make its time later.
    Rewritten,
    /// It only got the next number. That keeps its time, unless it was also copied carelessly.
    Renumbered,
    /// The path is only a guess, which counts if the time is the same.
    Guessed,
}

impl<'a> LogPath<'a> {
    pub fn parse(path: &'a str) -> Self {
        let uncompressed = path.strip_suffix(GZIP_EXTENSION).unwrap_or(path);
        let mut parsed = Self {
            log: uncompressed,
            generation: Generation::Live,
            uncompressed,
            is_compressed: uncompressed.len() < path.len(),
        };
        let Some(parts) = ROTATED.captures(uncompressed) else {
            return parsed;
        };

        if let (Some(log), Some(date)) = (parts.name("dated_log"), parts.name("date")) {
            parsed.log = log.as_str();
            parsed.generation = Generation::Dated(date.as_str());
        } else if let (Some(log), Ok(number)) = (parts.name("numbered_log"), parts["number"].parse()) {
            parsed.log = log.as_str();
            parsed.generation = Generation::Numbered(Reverse(number));
        }
        parsed
    }

    /// Whether the name shows that the file is no longer written to.
    pub fn is_rotated(&self) -> bool {
        self.is_compressed || self.generation != Generation::Live
    }

    /// Whether each rotation gives this name to another file.
    pub fn is_numbered(&self) -> bool {
        matches!(self.generation, Generation::Numbered(_))
    }

    /// The paths that the file may have had, from the latest back.
    pub fn former_paths(&self) -> Vec<FormerPath> {
        let mut paths = Vec::new();
        let mut add = |path: String, step| paths.push(FormerPath { path, step });

        if self.is_compressed {
            add(self.uncompressed.to_owned(), Step::Rewritten);
        } else {
            add(format!("{}{GZIP_EXTENSION}", self.uncompressed), Step::Guessed);
        }

        if let Generation::Numbered(Reverse(own_number)) = self.generation {
            for number in (own_number.saturating_sub(MAX_MISSED_ROTATIONS)..own_number).rev() {
                let plain = format!("{}.{number}", self.log);
                if self.is_compressed {
                    add(format!("{plain}{GZIP_EXTENSION}"), Step::Renumbered);
                    add(plain, Step::Rewritten);
                } else {
                    add(plain, Step::Renumbered);
                }
            }
        }

        if self.generation != Generation::Live {
            add(self.log.to_owned(), Step::Rewritten);
            // With `olddir`, the rotated files are usually in a folder beside the live one.
            if let Some((folder, name)) = self.log.rsplit_once('/')
                && let Some((parent, _)) = folder.rsplit_once('/')
            {
                add(format!("{parent}/{name}"), Step::Guessed);
            }
        }
        paths
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_of_a_log_sort_from_the_oldest() {
        for names in [
            ["a.log.10.gz", "a.log.9.gz", "a.log.0", "a.log"],
            [
                "a.log-20231231.gz",
                "a.log-20240501",
                "a.log-20240501-1714521600",
                "a.log",
            ],
            [
                "a.log.2023-12-31",
                "a.log.2024-05-01_09.gz",
                "a.log.2024-05-01_10",
                "a.log.gz",
            ],
        ] {
            let paths = names.map(LogPath::parse);
            assert!(paths.iter().all(|path| path.log == "a.log"), "{paths:?}");
            assert!(paths.is_sorted_by(|one, other| one.generation < other.generation));
        }
    }

    #[test]
    fn other_numbers_in_a_name_are_not_generations() {
        for name in [
            "logs/192.0.2.7",
            "build-7.log",
            "site-20240501.log",
            "logs/20240501",
            "job.31337",
        ] {
            assert_eq!(LogPath::parse(name).log, name);
        }
    }
}

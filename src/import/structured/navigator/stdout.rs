//! Reads an artifact's `stdout` for what its list of results leaves out: the recap, notices and handlers, and the
//! results that ansible-runner dropped for their size.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::import::cutting::cut_to_fit;
use crate::import::draft::Draft;
use crate::import::json_file::Node;
use crate::import::messages::{Level, is_fatal_error, is_task_failure, new_notice};
use crate::import::structured::fields::into_object;
use crate::import::structured::printed::{printed_dict, visit_entries};
use crate::import::structured::result::ResultDict;
use crate::import::task_errors::{ERROR_FIELD, TaskErrors};
use crate::import::text::entry::{Banner, BannerKind, Entry, PreambleLine, ResultLine};
use crate::model::event::RecapRows;
use crate::model::status::Status;

/// The printed form of this many failures is kept, and this much of each.
const MAX_FAILURES: usize = 1000;
const MAX_FAILURE_BYTES: usize = 16 * 1024;

#[derive(Default)]
pub struct Stdout {
    pub recap: Option<RecapRows>,
    /// The error that stopped Ansible, if nothing ran after it.
    pub fatal_error: Option<String>,
    /// Some stdout callbacks print no banners, and no recap either.
    pub has_banners: bool,
    handlers: HashSet<String>,
    /// These two have the keys that [`result_key`] makes.
    changed: HashSet<u64>,
    failures: HashMap<u64, ResultDict>,
    current_task: String,
    task_errors: TaskErrors,
}

impl Stdout {
    /// Reads the list of lines. Their notices go to `draft`.
    pub fn read(lines: Node, draft: &mut Draft) -> Self {
        let mut stdout = Self::default();
        let texts = lines.elements().filter_map(Node::text);
        visit_entries(texts, |entry| stdout.read_entry(entry, draft));
        stdout
    }

    pub fn is_handler(&self, task: &str) -> bool {
        self.handlers.contains(task)
    }

    /// What was printed of a result.
    pub fn dict_of(&self, task: &str, host: &str, status: Status) -> ResultDict {
        let key = result_key(task, host);
        if status == Status::Ok {
            return ResultDict::from_iter([("changed".to_owned(), self.changed.contains(&key).into())]);
        }
        self.failures.get(&key).cloned().unwrap_or_default()
    }

    /// Gives a failed result the cause that was printed only in the error before it.
    pub fn add_error(&self, task: &str, host: &str, dict: &mut ResultDict) {
        if let Some(printed) = self.failures.get(&result_key(task, host))
            && printed.get("msg") == dict.get("msg")
            && let Some(error) = printed.get(ERROR_FIELD)
        {
            dict.insert(ERROR_FIELD.to_owned(), error.clone());
        }
    }

    fn read_entry(&mut self, entry: Entry, draft: &mut Draft) {
        if entry.is_run_progress() {
            self.fatal_error = None;
        }
        match entry {
            Entry::Banner(banner) => self.read_banner(banner),
            Entry::Result(result) if !result.is_retry => self.read_result(&result),
            Entry::RecapRow { host, counters } => {
                if let Some(recap) = &mut self.recap {
                    recap.hosts.insert(host, counters);
                }
            }
            Entry::Notice { level, text } => self.read_notice(level, text, draft),
            Entry::Preamble(PreambleLine::RecordedUuid(uuid)) => draft.start.uuid = Some(uuid),
            Entry::Preamble(PreambleLine::AnsibleVersion(version)) => {
                draft.start.metadata.ansible_version = Some(version);
            }
            _ => {}
        }
    }

    fn read_banner(&mut self, banner: Banner) {
        self.has_banners = true;
        match banner.kind {
            BannerKind::Recap => self.recap = Some(RecapRows::default()),
            BannerKind::Play | BannerKind::Task | BannerKind::Handler => {
                // A recap is the run's own only if nothing runs after it.
                self.recap = None;
                self.current_task = banner.name.unwrap_or_default();
            }
            _ => {}
        }
        if banner.kind == BannerKind::Handler {
            self.handlers.insert(self.current_task.clone());
        }
    }

    fn read_notice(&mut self, level: Level, text: String, draft: &mut Draft) {
        if is_task_failure(level, &text) {
            self.task_errors.note_error(&text);
            return;
        }
        if is_fatal_error(level, &text) {
            self.fatal_error = Some(text.clone());
        }
        draft.add_notice(new_notice(level, text, None));
    }

    fn read_result(&mut self, result: &ResultLine) {
        let key = result_key(&self.current_task, &result.host);
        if result.status == Status::Changed {
            self.changed.insert(key);
        }
        if result.status.went_wrong() && self.failures.len() < MAX_FAILURES {
            let dict = printed_dict(result);
            let error = self.task_errors.error_of(&self.current_task, &dict);
            let mut value = Value::Object(dict);
            cut_to_fit(&mut value, MAX_FAILURE_BYTES);

            let mut dict = into_object(value);
            if let Some(error) = error {
                dict.insert(ERROR_FIELD.to_owned(), error.into());
            }
            self.failures.insert(key, dict);
        }
        self.task_errors.forget_latest();
    }
}

fn result_key(task: &str, host: &str) -> u64 {
    xxh3_64(format!("{task}\n{host}").as_bytes())
}

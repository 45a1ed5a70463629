//! A wrapper is a program that puts a prefix, such as a timestamp, before each line of Ansible's output.
//!
//! No wrapper is known by name. A prefix is whatever stands before Ansible's output, which `learning` finds. `tokens`
//! reduces it to a key in which times, levels and counters are placeholders, so that every line of one program has the
//! same key. `log_path` reads the one prefix that Ansible writes itself.

mod learning;
mod log_path;
mod tokens;

pub use learning::{Json, find_prefix, starts_like_common_entry};
pub use log_path::LogPathPrefix;
pub use tokens::{Prefix, differ_in_one_logger_word, differ_only_in_digits, has_logger_token};

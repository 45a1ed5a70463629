//! Cuts what is too large for an event, and keeps both ends of it: a program says at its end why it gave up.
//!
//! `ends` collects a text of any length, `members` a JSON or YAML payload of any length, and `value` cuts a payload
//! that has been parsed. Masking comes later, so `seam` chooses where the ends may stop and start.
//!
//! The callback's `cutting.py` follows the same rules.

mod ends;
mod members;
mod seam;
mod value;

pub use self::ends::Ends;
pub use self::members::{LargeJson, LargeYaml, cut_json_string};
pub use self::seam::cut_text;
pub use self::value::{cut_to_fit, drop_repeated_lines};

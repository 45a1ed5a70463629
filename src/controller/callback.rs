//! The callback that this binary carries.

pub const CALLBACK: &str = include_str!("../../callback_plugin/playlog.py");
/// As `setup` installs it, and as the collection has it.
pub const NAMES: [&str; 2] = ["playlog", "playlog.playlog.playlog"];

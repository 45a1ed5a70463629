//! The callback that this binary carries: its source, its names and its version.

/// The one Python file that `playlog setup` installs.
pub const SOURCE: &str = include_str!("../../callback_plugin/playlog.py");

/// The name that enables the callback when `playlog setup` has installed it.
pub const NAME: &str = "playlog";
/// The name that enables the callback when it comes from the Ansible collection.
pub const NAME_IN_COLLECTION: &str = "playlog.playlog.playlog";
pub const ALL_NAMES: [&str; 2] = [NAME, NAME_IN_COLLECTION];

/// Finds the version in a callback's source, on a line such as `VERSION = "0.1.0"`. Without that line it is "0".
pub fn version_of(source: &str) -> &str {
    let quoted_version = source.lines().find_map(|line| line.strip_prefix("VERSION = "));
    quoted_version.unwrap_or("0").trim_matches('"')
}

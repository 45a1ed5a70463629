//! What stands in a stored text in the place of a secret.

pub const MASK: &str = "********";
/// From 2.22, Ansible puts this in the place of a secret that it knows.
pub const ANSIBLE_MASK: &str = "$REDACTED$";
/// A regular expression that matches either mask.
pub const ANY_MASK: &str = r"(?:\*{8}|\$REDACTED\$)";

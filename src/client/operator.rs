//! Who a command acts as when it opens the database itself.

use crate::model::access::{Who, WhoKind};

/// The system user. An operator often becomes the daemon's user by sudo, and then that alone would name nobody.
pub fn operator() -> Who {
    let mut name = whoami::username().unwrap_or_else(|_| "an unnamed user".to_owned());
    if let Ok(sudo_user) = std::env::var("SUDO_USER")
        && !sudo_user.is_empty()
        && sudo_user != name
    {
        name += &format!(" (sudo by {sudo_user})");
    }
    Who::new(WhoKind::System, name)
}

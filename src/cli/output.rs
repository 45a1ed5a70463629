//! The former path of [`super::terminal::print_message`].

#[deprecated(note = "use crate::cli::terminal::print_message")]
pub fn say(message: impl std::fmt::Display) {
    super::terminal::print_message(message);
}

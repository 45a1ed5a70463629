//! The text that Ansible prints for people, read in layers that know nothing of each other's forms.
//!
//! 1. `lines` turns bytes into lines without colour. `docker` and `clock_lines` undo two other ways to store them.
//! 2. `prefix` finds what other programs put before each line.
//! 3. `grammar` classifies one line, and `blocks` joins the lines that belong together into an `entry`. `zuul` does
//!    both for Zuul's grammar.
//! 4. `run` turns the entries of one run into events.
//!
//! The module `log` drives these layers, and decides where runs begin and end.

pub mod blocks;
pub mod clock_lines;
mod colours;
pub mod command;
pub mod docker;
pub mod entry;
pub mod grammar;
pub mod line;
pub mod lines;
mod long_line;
pub mod prefix;
pub mod run;
pub mod times;
mod zuul;

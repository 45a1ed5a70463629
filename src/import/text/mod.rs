//! The text that Ansible prints for people, read in layers that know nothing of each other's forms.
//!
//! 1. `lines` turns bytes into lines without colour.
//! 2. `wrappers` takes off the prefixes that other programs put before each line.
//! 3. `grammar` classifies one line, and `blocks` joins the lines that belong together into an `entry`.
//! 4. `run` turns the entries of one run into events.
//!
//! The module `log` drives these layers, and decides where runs begin and end.

pub mod blocks;
pub mod command;
pub mod entry;
pub mod grammar;
pub mod line;
pub mod lines;
mod long_line;
pub mod run;
pub mod times;
pub mod wrappers;

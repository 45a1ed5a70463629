//! Joins lines into entries. This is where text inside a payload is kept from being read as Ansible's own output.
//!
//! A block is an entry of several lines that is still being read. The [`Assembler`] offers it each next line, which
//! either belongs to the block, or ends it and is then classified afresh. Where only later lines can tell, the block has
//! the line held. Held lines are read again if the block turns out to have ended before them.

mod assembler;
mod banner;
mod block;
mod dialect;
mod diff;
mod json_document;
mod masked_braces;
mod notice;
mod other;
mod payload_text;
mod raw_output;
mod recap_row;
mod result;
mod sections;
mod unixy;

pub use assembler::Assembler;

//! The command line, a file per command. Data goes to stdout; progress and messages go to stderr.

mod backup;
mod callback_options;
mod client;
mod config;
mod copy;
mod delete;
mod doctor;
mod export;
mod filters;
mod flush;
mod import;
mod inputs;
mod lists;
mod output;
mod prune;
mod redact;
mod serve;
mod setup;
mod show;
mod spool;
mod target;
mod token;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Run history for Ansible
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "Start with `playlog serve` and `playlog setup`, or `playlog import` a log."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the daemon, which records runs and answers over HTTP
    Serve(serve::Serve),
    /// Install the callback where Ansible finds it
    Setup(setup::Setup),
    /// Add runs from logs, journals, exports, ansible-runner folders and ARA databases
    Import(import::Import),
    /// List runs, newest first
    Runs(lists::RunList),
    /// Show a run: its recap and what failed
    Show(show::Show),
    /// List results, of one run or newest first across runs
    Results(lists::ResultList),
    /// List hosts, of one run or as their latest run left them
    Hosts(lists::HostList),
    /// Write a run to standard output, for import elsewhere
    Export(export::Export),
    /// Make, list and revoke the tokens that a daemon asks for
    Token(token::Token),
    /// Find out why runs are not recorded
    Doctor(doctor::Doctor),
    /// Send the journals that are waiting for their daemon
    Flush(flush::Flush),
    /// Delete old runs by the retention rules
    Prune(prune::Prune),
    /// Mask secrets in what is already stored, by today's rules
    Redact(redact::Redact),
    /// Copy an SQLite database safely while it is in use
    Backup(backup::Backup),
    /// Delete a run for good
    Delete(delete::Delete),
    /// Copy or merge a whole history into another database
    Copy(copy::Copy),
}

/// A mistake in how the command was called.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// Runs the `playlog` command with this process's arguments.
pub fn run() -> ExitCode {
    let done = |()| ExitCode::SUCCESS;
    let outcome = match Cli::parse().command {
        Command::Serve(command) => command.run().map(done),
        Command::Setup(command) => command.run().map(done),
        Command::Import(command) => command.run(),
        Command::Runs(command) => command.run().map(done),
        Command::Show(command) => command.run().map(done),
        Command::Results(command) => command.run().map(done),
        Command::Hosts(command) => command.run().map(done),
        Command::Export(command) => command.run().map(done),
        Command::Token(command) => command.run().map(done),
        Command::Doctor(command) => command.run(),
        Command::Flush(command) => command.run(),
        Command::Prune(command) => command.run().map(done),
        Command::Redact(command) => command.run().map(done),
        Command::Backup(command) => command.run().map(done),
        Command::Delete(command) => command.run().map(done),
        Command::Copy(command) => command.run().map(done),
    };
    outcome.unwrap_or_else(|error| {
        // The reader of a pipe, such as `head`, has all that it wants.
        if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        output::say(format_args!("playlog: {error:#}"));
        ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
    })
}

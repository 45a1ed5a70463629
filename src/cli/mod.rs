//! The command line, a file per command. Data goes to stdout; progress and messages go to stderr.

mod commands;
mod config;
mod filters;
mod inputs;
mod listing;
mod output;
mod target;

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::client::BadSetting;
use commands::{
    backup, copy, delete, diff, doctor, export, flush, host, import, insights, lists, manuals, prune, redact, search,
    serve, setup, show, tail, token,
};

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
    Serve(Box<serve::Serve>),
    /// Install the callback where Ansible finds it
    Setup(setup::Setup),
    /// Add runs from logs, journals, exports, ansible-runner folders and ARA databases
    Import(import::Import),
    /// List runs, newest first
    Runs(lists::RunList),
    /// Show why a run failed, and its recap
    Show(show::Show),
    /// List results, of one run or newest first across runs
    Results(lists::ResultList),
    /// List hosts, of one run or as their latest run left them
    Hosts(lists::HostList),
    /// Show what happened to a host: its runs, failures, changes and facts
    Host(host::Host),
    /// Find text in messages, output, item labels and task names
    Search(search::Search),
    /// Show what changed since a run's series last succeeded
    Diff(diff::Diff),
    /// List the tasks that drift, are flaky or are slow
    Insights(insights::Insights),
    /// Follow a run as it goes on, or wait for the next
    Tail(tail::Tail),
    /// Write a run to standard output, for another program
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
    /// Print a shell's completions
    #[command(after_help = "Example:\n  playlog completions bash > ~/.local/share/bash-completion/completions/playlog")]
    Completions { shell: Shell },
    /// Write the manual pages into a folder
    #[command(hide = true)]
    ManPages { folder: PathBuf },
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
        Command::Host(command) => command.run().map(done),
        Command::Search(command) => command.run().map(done),
        Command::Diff(command) => command.run().map(done),
        Command::Insights(command) => command.run().map(done),
        Command::Tail(command) => command.run().map(done),
        Command::Completions { shell } => manuals::print_completions(Cli::command(), shell).map(done),
        Command::ManPages { folder } => manuals::write_pages(Cli::command(), &folder).map(done),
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
        if error
            .downcast_ref::<std::io::Error>()
            .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        output::say(format_args!("playlog: {error:#}"));
        ExitCode::from(if error.is::<Usage>() || error.is::<BadSetting>() {
            2
        } else {
            1
        })
    })
}

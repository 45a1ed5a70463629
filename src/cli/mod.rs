//! The command line. This file parses the arguments, runs the command, and turns its result into an exit status.
//!
//! `commands` has a module for each command, and `terminal` formats their output. The other modules hold the flags
//! and the configuration that several commands share.

mod commands;
mod config;
mod empty_list;
mod filters;
mod listing;
mod retention;
mod target;
mod terminal;
mod usage;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::client::ClientError;
use commands::{
    audit, backup, blame, changes, check, copy, delete, diff, dismiss, doctor, export, facts, failing, flush, host,
    import, insights, lists, manuals, migrate, move_runs, overdue, pending, prune, redact, retry, rollout, search,
    serve, setup, show, tail, token,
};
use terminal::print_message;
use usage::UsageError;

/// The exit status for a mistake in how the command was called. clap uses the same one.
const USAGE_EXIT_STATUS: u8 = 2;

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
    /// Add runs from logs, journals, exports, ARA databases, and the artifacts of ansible-runner, navigator, AWX and Zuul
    Import(import::Import),
    /// List runs, newest first
    Runs(lists::RunList),
    /// Show why a run failed, and its recap
    Show(show::Show),
    /// List what is still failing: each series, host and task
    Failing(failing::Failing),
    /// Take open failures off that list, as for a host that was retired
    Dismiss(dismiss::Dismiss),
    /// Print the command that runs a playbook again on the hosts that a run left unfinished
    Retry(retry::Retry),
    /// Judge a run for a CI job, by the exit status
    Check(check::Check),
    /// Show who changed a file, package, service or user on a host, and when
    Blame(blame::Blame),
    /// List what was changed where, also as CSV for an audit
    Changes(changes::Changes),
    /// List what dry runs would change, and no run has applied
    Pending(pending::Pending),
    /// Group each series' hosts by the commit and the variables that they last completed
    Rollout(rollout::Rollout),
    /// List the hosts that have not completed a series lately, or ever
    Overdue(overdue::Overdue),
    /// Count hosts by the value of a fact
    Facts(facts::Facts),
    /// List results, of one run or newest first across runs
    Results(lists::ResultList),
    /// List hosts, of one run or as their latest run left them
    Hosts(lists::HostList),
    /// Show what happened to a host: its runs, failures, changes and facts
    Host(host::Host),
    /// Find text in messages, output, item labels, task names and what was changed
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
    /// Give runs to a team
    Move(move_runs::Move),
    /// List who deleted, changed or signed in to what
    Audit(audit::Audit),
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
    /// Bring a database up to this release's schema
    Migrate(migrate::Migrate),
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

/// Runs the `playlog` command with this process's arguments.
pub fn run() -> ExitCode {
    match execute(Cli::parse().command) {
        Ok(exit_code) => exit_code,
        Err(error) => report_error(&error),
    }
}

fn execute(command: Command) -> Result<ExitCode> {
    match command {
        // These go on after a failure, and choose their own exit status.
        Command::Import(command) => return command.run(),
        Command::Doctor(command) => return command.run(),
        Command::Flush(command) => return command.run(),
        Command::Check(command) => return command.run(),

        Command::Serve(command) => command.run()?,
        Command::Setup(command) => command.run()?,
        Command::Runs(command) => command.run()?,
        Command::Show(command) => command.run()?,
        Command::Failing(command) => command.run()?,
        Command::Dismiss(command) => command.run()?,
        Command::Retry(command) => command.run()?,
        Command::Blame(command) => command.run()?,
        Command::Changes(command) => command.run()?,
        Command::Pending(command) => command.run()?,
        Command::Rollout(command) => command.run()?,
        Command::Overdue(command) => command.run()?,
        Command::Facts(command) => command.run()?,
        Command::Results(command) => command.run()?,
        Command::Hosts(command) => command.run()?,
        Command::Host(command) => command.run()?,
        Command::Search(command) => command.run()?,
        Command::Diff(command) => command.run()?,
        Command::Insights(command) => command.run()?,
        Command::Tail(command) => command.run()?,
        Command::Export(command) => command.run()?,
        Command::Token(command) => command.run()?,
        Command::Move(command) => command.run()?,
        Command::Audit(command) => command.run()?,
        Command::Prune(command) => command.run()?,
        Command::Redact(command) => command.run()?,
        Command::Backup(command) => command.run()?,
        Command::Migrate(command) => command.run()?,
        Command::Delete(command) => command.run()?,
        Command::Copy(command) => command.run()?,
        Command::Completions { shell } => manuals::print_completions(Cli::command(), shell)?,
        Command::ManPages { folder } => manuals::write_man_pages(Cli::command(), &folder)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Prints the error that stopped a command, and returns the exit status for it.
fn report_error(error: &anyhow::Error) -> ExitCode {
    // A closed pipe is not a failure: its reader, such as `head`, has all that it wants.
    if let Some(io_error) = error.downcast_ref::<io::Error>()
        && io_error.kind() == io::ErrorKind::BrokenPipe
    {
        return ExitCode::SUCCESS;
    }

    print_message(format_args!("playlog: {error:#}"));
    let is_bad_client_setting = error.downcast_ref().is_some_and(ClientError::is_bad_setting);
    if error.is::<UsageError>() || is_bad_client_setting {
        ExitCode::from(USAGE_EXIT_STATUS)
    } else {
        ExitCode::FAILURE
    }
}

//! `playlog import`: checks the flags, and turns them into the parameters of the API's import route.
//!
//! `inputs` finds and opens the files, `rotated` joins runs that a rotation has split, `importer` uploads the files,
//! and `totals` sums up the outcome. `from_ara` reads an ARA server in place of files.

mod from_ara;
mod importer;
mod inputs;
mod rotated;
mod totals;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use jiff::ZonedDateTime;
use jiff::fmt::temporal::DateTimePrinter;
use jiff::tz::TimeZone;

use crate::cli::target::Target;
use crate::cli::usage::UsageError;
use crate::client::Query;
use crate::model::access::Team;
use crate::model::naming::validate_naming;
use crate::model::time_input::{Edge, parse_time, parse_zone};
use importer::Importer;

#[derive(Args)]
pub struct Import {
    /// Files, folders to read recursively, or - for standard input
    #[arg(required_unless_present = "ara", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Read the ARA server at this address, as ARA_API_USERNAME with ARA_API_PASSWORD if those are set
    #[arg(long, value_name = "URL", conflicts_with_all = ["paths", "timezone", "started_at", "as_new"])]
    ara: Option<String>,
    /// A name for the runs, which makes them one series
    #[arg(long)]
    name: Option<String>,
    /// A label for the runs; may be repeated
    #[arg(long = "label", value_name = "LABEL")]
    labels: Vec<String>,
    /// The team for the runs, with --db or as an admin of all teams [default: the token's]
    #[arg(long)]
    team: Option<Team>,
    /// The zone of local times in the logs, such as Europe/Paris or +02:00 [default: this machine's]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    timezone: Option<String>,
    /// When runs with no times of their own started [default: their file's time]
    #[arg(long, value_name = "TIME")]
    started_at: Option<String>,
    /// Say what would be imported, and store nothing
    #[arg(long)]
    dry_run: bool,
    /// Bring back runs that were deleted
    #[arg(long)]
    force: bool,
    /// Take undated text that is known already for a new run, if its file has been written since
    #[arg(long)]
    as_new: bool,
    /// List the lines inside runs that were not understood, and the files passed over
    #[arg(long, short)]
    verbose: bool,
    /// Print each run's object with its outcome, one a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: Target,
}

impl Import {
    pub fn run(self) -> Result<ExitCode> {
        let query = self.query()?;
        let inputs = inputs::list(&self.paths);
        let ara_server = self.ara.as_deref().map(from_ara::connect).transpose()?;
        let client = if self.dry_run {
            self.target.connect()?
        } else {
            self.target.connect_or_create()?
        };

        let total_bytes = inputs.iter().map(|input| input.size).sum();
        let mut importer = Importer::new(&self, &client, query, total_bytes);
        match ara_server {
            Some(mut server) => from_ara::import_all(&mut server, &mut importer)?,
            None => importer.import_files(inputs)?,
        }
        let totals = importer.finish();
        totals.print_summary(&self, &client.name)?;

        if totals.failed_files > 0 {
            return Ok(ExitCode::FAILURE);
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Checks the flags, and returns the parameters that are the same for every file.
    fn query(&self) -> Result<Query, UsageError> {
        validate_naming(self.name.as_deref(), &self.labels).map_err(UsageError::rejected)?;
        let zone = match &self.timezone {
            Some(name) => parse_zone(name).map_err(|reason| UsageError::bad_value("--timezone", reason))?,
            None => TimeZone::system(),
        };

        // Only a zone that the user has named corrects stored runs.
        let zone_option = if self.timezone.is_some() {
            "timezone"
        } else {
            "default_timezone"
        };
        let mut query = vec![
            (zone_option, zone_parameter(&zone)),
            ("as_new", self.as_new.to_string()),
            ("dry_run", self.dry_run.to_string()),
            ("force", self.force.to_string()),
        ];
        if let Some(text) = &self.started_at {
            let time =
                parse_time(text, Edge::Start, &zone).map_err(|reason| UsageError::bad_value("--started-at", reason))?;
            query.push(("started_at", time.to_string()));
        }
        if let Some(name) = &self.name {
            query.push(("name", name.clone()));
        }
        if let Some(team) = &self.team {
            query.push(("team", team.to_string()));
        }
        for label in &self.labels {
            query.push(("label", label.clone()));
        }
        Ok(query)
    }
}

/// Names a time zone for the daemon. If the machine's zone has no name, its current offset is used, as in `+02:00`.
fn zone_parameter(zone: &TimeZone) -> String {
    let mut name = String::new();
    let has_name = DateTimePrinter::new().print_time_zone(zone, &mut name).is_ok();
    if has_name && !zone.is_unknown() {
        return name;
    }
    ZonedDateTime::now().strftime("%:z").to_string()
}

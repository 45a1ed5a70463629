//! `playlog diff`: what changed between two runs, failures first.

use anyhow::Result;
use clap::Args;

use crate::cli::output::{self, bold, one_line, painted, print};
use crate::cli::target::Target;
use crate::model::event::Json;
use crate::model::objects::{Run, RunRef};
use crate::phrasing::message::headline;
use crate::phrasing::{duration, plural, setting, some_of};
use crate::report::TaskName;
use crate::report::comparison::{Comparison, Shift};

const ROWS: usize = 15;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  playlog diff last       What changed since it last worked\n  \
                        playlog diff 42 37      What differs in run 42 from run 37"
)]
pub struct Diff {
    /// An id, a uuid or "last"
    run: RunRef,
    /// The run to compare it against [default: the last of its series that succeeded before it]
    baseline: Option<RunRef>,
    /// List more than the first 15 rows of each part
    #[arg(long)]
    all: bool,
    /// Print the API's object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: Target,
}

impl Diff {
    pub fn run(self) -> Result<()> {
        let query = self
            .baseline
            .iter()
            .map(|baseline| ("against", baseline.to_string()))
            .collect();
        let object: Json = self.target.reader()?.get(&format!("/runs/{}/diff", self.run), &query)?;
        if self.json {
            return Ok(output::print_json(object.get())?);
        }
        let comparison: Comparison = serde_json::from_str(object.get())?;
        self.show(&comparison)?;
        let (run, against) = (&comparison.run, &comparison.against);
        if against.started_at > run.started_at {
            output::say(format_args!(
                "This looks back in time; for the other way: playlog diff {} {}",
                against.id, run.id
            ));
        }
        Ok(())
    }

    fn show(&self, comparison: &Comparison) -> Result<()> {
        let Comparison { run, against, .. } = comparison;
        let named = |run: &Run| format!("{} ({}, {})", run.id, painted(run.status), output::when(run.started_at));
        print(format_args!("Run {} against run {}", named(run), named(against)))?;
        let shifts = |list: &[Shift]| list.iter().map(|shift| shift_row(run, shift)).collect();
        let tasks = |run, list: &[TaskName]| list.iter().map(|name| output::task_at(run, name)).collect();
        let hosts =
            |list: &[String]| Vec::from_iter((!list.is_empty()).then(|| one_line(&some_of(list, list.len(), 50))));
        let slower = comparison.slower.iter().map(|slow| {
            format!(
                "{}: {} → {}",
                one_line(slow.name.label()),
                duration(slow.before_ms),
                duration(slow.after_ms)
            )
        });
        let settings = comparison.settings.iter();
        let settings = settings.map(|row| {
            one_line(&format!(
                "{}: {} → {}",
                row.name,
                setting(&row.before),
                setting(&row.after)
            ))
        });
        let files = comparison.files.iter().map(|file| match &file.diff {
            Some(diff) => output::coloured_diff(diff).replace('\n', "\n  "),
            None => one_line(&format!("{}: {}", file.path, file.change)),
        });
        let parts: [(_, Vec<_>); 12] = [
            (
                "Error",
                run.error
                    .iter()
                    .map(|error| output::harmless(error).replace('\n', "\n  "))
                    .collect(),
            ),
            ("Newly failed", shifts(&comparison.newly_failed)),
            ("Still failing", shifts(&comparison.still_failing)),
            ("Recovered", shifts(&comparison.recovered)),
            ("Other status", shifts(&comparison.changed)),
            ("Tasks added", tasks(run, &comparison.tasks_added)),
            ("Tasks gone", tasks(against, &comparison.tasks_gone)),
            ("Hosts added", hosts(&comparison.hosts_added)),
            ("Hosts gone", hosts(&comparison.hosts_gone)),
            ("Much slower", slower.collect()),
            ("Settings", settings.collect()),
            ("Files", files.collect()),
        ];
        let most = if self.all { usize::MAX } else { ROWS };
        for (heading, rows) in parts.iter().filter(|(_, rows)| !rows.is_empty()) {
            print(format_args!("\n{}", bold(heading)))?;
            rows.iter()
                .take(most)
                .try_for_each(|row| print(format_args!("  {row}")))?;
            if rows.len() > most {
                print(format_args!("  and {} more; see --all", rows.len() - most))?;
            }
        }
        let counted = [
            (comparison.not_reached, "not reached"),
            (comparison.omitted, "in rows left out"),
        ];
        let counted = counted
            .into_iter()
            .filter(|&(count, _)| count > 0)
            .map(|(count, what)| format!(", {count} {what}"));
        let lead = if parts.iter().all(|(_, rows)| rows.is_empty()) {
            "No differences: "
        } else {
            ""
        };
        Ok(print(format_args!(
            "\n{lead}{} the same{}.",
            plural(comparison.same, "result"),
            counted.collect::<String>()
        ))?)
    }
}

fn shift_row(run: &Run, shift: &Shift) -> String {
    let (before, after) = (shift.before.map_or("absent".into(), painted), painted(shift.after));
    let whose = if shift.on.host_count > 1 {
        format!("{}: ", shift.on.hosts[0])
    } else {
        String::new()
    };
    let why = shift
        .message
        .as_deref()
        .map(|message| format!("\n      {}", one_line(&(whose + &headline(message)))));
    let (task, hosts) = (output::task_at(run, &shift.name), one_line(&shift.on.some(5)));
    format!("{task}: {before} → {after} on {hosts}{}", why.unwrap_or_default())
}

//! `playlog insights`: lists the tasks that drift, are flaky or are slow, topic by topic.

use anyhow::Result;
use clap::Args;

use crate::cli::empty_list::explain_empty_list;
use crate::cli::filters::Filters;
use crate::cli::listing::Listing;
use crate::cli::target::Target;
use crate::cli::terminal::style::bold;
use crate::cli::terminal::text::{one_line, source_suffix};
use crate::cli::terminal::{print, print_message};
use crate::model::status::{Topic, Vocabulary};
use crate::phrasing::some_of;
use crate::query::filter;
use crate::report::insights::Finding;

const MAX_RUNS_PER_FINDING: usize = 8;

#[derive(Args)]
#[command(after_help = "Examples:\n  playlog insights\n  playlog insights slow --playbook site.yml --since 30d")]
pub struct Insights {
    /// Only this: drift, flaky or slow
    #[arg(value_parser = Topic::parse)]
    topic: Option<Topic>,
    #[command(flatten)]
    listing: Listing<10>,
    #[command(flatten)]
    filters: Filters<filter::Insights>,
    #[command(flatten)]
    target: Target,
}

impl Insights {
    pub fn run(self) -> Result<()> {
        let client = self.target.connect()?;
        let query = &self.filters.query;
        let topics = match self.topic {
            Some(topic) => vec![topic],
            None => Topic::ALL.to_vec(),
        };

        let mut has_findings = false;
        for topic in topics {
            let path = format!("/insights/{topic}");
            let mut entries = Vec::new();
            let add_entry = |finding| entries.push(finding_entry(&finding));
            let fetched = self.listing.fetch(&client, &path, query, add_entry)?;

            if fetched.count == 0 {
                print_message(topic.empty_message());
            } else if !self.listing.json {
                let separator = if has_findings { "\n" } else { "" };
                print(format_args!(
                    "{separator}{}\n{}",
                    bold(topic.heading()),
                    entries.join("\n")
                ))?;
            }
            fetched.note_if_truncated();
            has_findings |= fetched.count > 0;
        }

        if !has_findings {
            explain_empty_list(&client, "insights", query)?;
            print_message("Runs are judged within their series; give logs one with `playlog import --name`.");
        }
        Ok(())
    }
}

/// Returns three lines: the task, the evidence against it, and the runs that show it.
fn finding_entry(finding: &Finding) -> String {
    let file_name = finding.name.path.as_deref().and_then(|path| path.rsplit('/').next());
    let source = source_suffix(file_name, finding.name.line);
    let task = one_line(&format!("{}{source}", finding.name.label()));

    let evidence = one_line(&finding.evidence);
    let series = one_line(&finding.series);
    let run_ids: Vec<String> = finding.runs.iter().map(ToString::to_string).collect();
    let runs = some_of(&run_ids, run_ids.len(), MAX_RUNS_PER_FINDING);

    format!("  {task}\n      {evidence}\n      in {series}: runs {runs}")
}

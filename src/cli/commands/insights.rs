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
use crate::model::event::Json;
use crate::model::status::{Topic, Vocabulary};
use crate::phrasing::some_of;
use crate::query::filter;
use crate::query::page::Page;
use crate::report::insights::{Finding, InsightPage};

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
        let client = self.target.connect_to_read()?;
        let query = &self.filters.query;
        let topics = match self.topic {
            Some(topic) => vec![topic],
            None => Topic::ALL.to_vec(),
        };

        let mut looked_at = None;
        for topic in topics {
            let mut entries = Vec::new();
            let mut remarks = Vec::new();
            let read_page = |page: InsightPage<Json>| {
                remarks = page.message.into_iter().chain(page.not_judged).collect();
                looked_at = Some(page.looked_at);
                Page::new(page.items, page.next)
            };
            let add_entry = |finding| entries.push(finding_entry(&finding));
            let path = format!("/insights/{topic}");
            let fetched = self.listing.fetch_pages(&client, &path, query, read_page, add_entry)?;

            // The heading goes with the findings to standard output, and with mere remarks to standard error.
            if !entries.is_empty() {
                print(format_args!("{}\n{}", bold(topic.heading()), entries.join("\n")))?;
            } else if !remarks.is_empty() {
                print_message(topic.heading());
            }
            for remark in &remarks {
                print_message(format_args!("  {}", one_line(remark)));
            }
            fetched.note_what_is_missing();
            if !self.listing.json {
                print_message("");
            }
        }

        if let Some(looked_at) = looked_at {
            print_message(one_line(&looked_at.summary));
            if looked_at.run_count == 0 {
                explain_empty_list(&client, "runs to judge", query)?;
            }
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
    let series = one_line(&finding.series_label);
    let run_ids: Vec<String> = finding.runs.iter().map(ToString::to_string).collect();
    let runs = some_of(&run_ids, run_ids.len(), MAX_RUNS_PER_FINDING);

    format!("  {task}\n      {evidence}\n      in {series}: runs {runs}")
}

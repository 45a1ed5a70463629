//! `playlog insights`: what to fix in the playbooks, by topic.

use anyhow::Result;
use clap::Args;

use crate::cli::filters::Filters;
use crate::cli::listing::{Listing, explain_nothing};
use crate::cli::output::{self, bold, one_line, print};
use crate::cli::target::Target;
use crate::model::status::{Topic, Vocabulary};
use crate::phrasing::some_of;
use crate::query::filter::Insights as Narrowing;
use crate::report::insights::Finding;

#[derive(Args)]
#[command(after_help = "Examples:\n  playlog insights\n  playlog insights slow --playbook site.yml --since 30d")]
pub struct Insights {
    /// Only this: drift, flaky or slow
    #[arg(value_parser = Topic::from_word)]
    topic: Option<Topic>,
    #[command(flatten)]
    listing: Listing<10>,
    #[command(flatten)]
    filters: Filters<Narrowing>,
    #[command(flatten)]
    target: Target,
}

impl Insights {
    pub fn run(self) -> Result<()> {
        let (client, query, mut total) = (self.target.reader()?, &self.filters.0, 0);
        for &topic in Topic::ALL
            .iter()
            .filter(|&&topic| self.topic.is_none_or(|asked| asked == topic))
        {
            let mut entries = Vec::new();
            let listed = self
                .listing
                .fetch(&client, &format!("/insights/{topic}"), query, |finding| {
                    entries.push(entry(&finding))
                })?;
            if listed.count == 0 {
                output::say(topic.absence());
            } else if !self.listing.json {
                let gap = if total > 0 { "\n" } else { "" };
                print(format_args!("{gap}{}\n{}", bold(topic.heading()), entries.join("\n")))?;
            }
            listed.mention_more();
            total += listed.count;
        }
        if total == 0 {
            explain_nothing(&client, "insights", query)?;
            output::say("Runs are judged within their series; give logs one with `playlog import --name`.");
        }
        Ok(())
    }
}

fn entry(
    Finding {
        series,
        name,
        evidence,
        runs,
        ..
    }: &Finding,
) -> String {
    let file = name.path.as_deref().and_then(|path| path.rsplit('/').next());
    let place = file
        .zip(name.line)
        .map(|(file, line)| format!(" ({file}:{line})"))
        .unwrap_or_default();
    let runs = some_of(&runs.iter().map(ToString::to_string).collect::<Vec<_>>(), runs.len(), 8);
    let [task, evidence, series] = [&format!("{}{place}", name.label()), evidence, series].map(|text| one_line(text));
    format!("  {task}\n      {evidence}\n      in {series}: runs {runs}")
}

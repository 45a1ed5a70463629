//! Picks the few of a host's gathered facts that say what kind of machine it is.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::plain_text;

type Facts = BTreeMap<String, Value>;

#[derive(Debug, Serialize)]
pub struct SummaryRow {
    pub heading: &'static str,
    pub value: String,
}

/// Describes a host in up to six rows. A row whose facts were not gathered is left out.
pub fn summary(facts: &Facts) -> Vec<SummaryRow> {
    let mut rows = Vec::new();
    let mut add_row = |heading, value| rows.push(SummaryRow { heading, value });

    if let Some(system) = joined_texts(facts, &["distribution", "distribution_version"]) {
        add_row("System", system);
    }
    if let Some(kernel) = joined_texts(facts, &["kernel", "architecture"]) {
        add_row("Kernel", kernel);
    }
    if let Some(count) = fact_text(facts, "processor_vcpus") {
        add_row("Processors", format!("{count} vCPU"));
    }
    if let Some(size) = fact_text(facts, "memtotal_mb") {
        add_row("Memory", format!("{size} MB"));
    }
    if let Some(route) = fact(facts, "default_ipv4")
        && let Some(address) = route["address"].as_str()
    {
        add_row("Address", address.to_owned());
    }
    if let Some(version) = fact_text(facts, "python_version") {
        add_row("Python", format!("Python {version}"));
    }
    rows
}

/// Finds a fact whether or not its name has the prefix `ansible_`.
fn fact<'a>(facts: &'a Facts, name: &str) -> Option<&'a Value> {
    facts.get(&format!("ansible_{name}")).or_else(|| facts.get(name))
}

/// A fact as text, or `None` if it is missing or empty.
fn fact_text(facts: &Facts, name: &str) -> Option<String> {
    let text = plain_text(fact(facts, name)?.clone());
    if text.is_empty() { None } else { Some(text) }
}

/// Those of the named facts that are known, joined by spaces.
fn joined_texts(facts: &Facts, names: &[&str]) -> Option<String> {
    let texts: Vec<_> = names.iter().filter_map(|name| fact_text(facts, name)).collect();
    if texts.is_empty() { None } else { Some(texts.join(" ")) }
}

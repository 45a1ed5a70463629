//! The few of a host's facts that say what it is.

use std::collections::BTreeMap;

use serde_json::Value;

use super::plain;

/// Each with its heading, as far as it was gathered.
pub fn outline(facts: &BTreeMap<String, Value>) -> Vec<(&'static str, String)> {
    let value = |name: &str| facts.get(&format!("ansible_{name}")).or(facts.get(name));
    let text = |name| value(name).cloned().map(plain).filter(|text| !text.is_empty());
    let pair = |first, second| {
        [text(first), text(second)]
            .into_iter()
            .flatten()
            .reduce(|one, other| format!("{one} {other}"))
    };
    let rows = [
        ("System", pair("distribution", "distribution_version")),
        ("Kernel", pair("kernel", "architecture")),
        (
            "Processors",
            text("processor_vcpus").map(|count| format!("{count} vCPU")),
        ),
        ("Memory", text("memtotal_mb").map(|size| format!("{size} MB"))),
        (
            "Address",
            value("default_ipv4").and_then(|route| Some(route["address"].as_str()?.to_owned())),
        ),
        (
            "Python",
            text("python_version").map(|version| format!("Python {version}")),
        ),
    ];
    rows.into_iter()
        .filter_map(|(heading, value)| Some((heading, value?)))
        .collect()
}

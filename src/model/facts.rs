//! Gathered facts: which of them are steady, and how one is named.
//!
//! The steady part of a host's facts is stored once for as long as it stays the same, and only it has a history.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::event::Json;
use super::members::{MemberName, Members};

pub type Facts = BTreeMap<String, Json>;

const PREFIX: &str = "ansible_";

/// These change by themselves, or say how and as whom the facts were gathered. The names lack the prefix.
const PASSING_FACTS: [&str; 23] = [
    "date_time",
    "uptime_seconds",
    "loadavg",
    "memfree_mb",
    "swapfree_mb",
    "pagefilefree_mb",
    "gather_subset",
    "module_setup",
    "_ansible_facts_gathered",
    "discovered_interpreter_python",
    "effective_group_id",
    "effective_user_id",
    "real_group_id",
    "real_user_id",
    "system_capabilities",
    "system_capabilities_enforced",
    "user_dir",
    "user_gecos",
    "user_gid",
    "user_id",
    "user_shell",
    "user_sid",
    "user_uid",
];
/// Facter and Ohai repeat Ansible's facts, with clocks and counters of their own among them.
const PASSING_PREFIXES: [&str; 2] = ["facter", "ohai"];

/// These have parts that change by themselves, or lists that come in no fixed order.
const PARTLY_STEADY_FACTS: [&str; 9] = [
    "virtualization_tech_guest",
    "virtualization_tech_host",
    "memory_mb",
    "mounts",
    "interfaces",
    "all_ipv4_addresses",
    "all_ipv6_addresses",
    "locally_reachable_ips",
    "device_links",
];
const PASSING_PARTS: [&str; 10] = [
    "free",
    "used",
    "cached",
    "nocache",
    "size_available",
    "block_available",
    "block_used",
    "inode_available",
    "inode_total",
    "inode_used",
];

#[derive(PartialEq)]
enum Steadiness {
    Steady,
    Partly,
    Passing,
}

fn steadiness_of(name: &str) -> Steadiness {
    let name = name.strip_prefix(PREFIX).unwrap_or(name);
    if PASSING_FACTS.contains(&name) || PASSING_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
        Steadiness::Passing
    } else if PARTLY_STEADY_FACTS.contains(&name) {
        Steadiness::Partly
    } else {
        Steadiness::Steady
    }
}

/// One gathering's facts. Putting `rest` over `steady` gives them all back.
pub struct SplitFacts<'a> {
    pub steady: SteadyFacts<'a>,
    pub rest: Members<'a>,
}

pub type SteadyFacts<'a> = BTreeMap<MemberName<'a>, Cow<'a, RawValue>>;

impl<'a> SplitFacts<'a> {
    pub fn of(facts: Members<'a>) -> Self {
        let mut steady = Vec::new();
        let mut rest = Members::new();
        for (name, value) in facts {
            match steadiness_of(name.as_str()) {
                Steadiness::Steady => steady.push((name, Cow::Borrowed(value))),
                Steadiness::Passing => {
                    rest.insert(name, value);
                }
                Steadiness::Partly => {
                    if let Some(part) = steady_part(value) {
                        steady.push((name.clone(), Cow::Owned(part)));
                    }
                    rest.insert(name, value);
                }
            }
        }
        Self {
            steady: steady.into_iter().collect(),
            rest,
        }
    }
}

fn steady_part(json: &RawValue) -> Option<Json> {
    let mut value = serde_json::from_str(json.get()).ok()?;
    remove_passing_parts(&mut value);
    to_raw_value(&value).ok()
}

fn remove_passing_parts(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|key, _| !PASSING_PARTS.contains(&key.as_str()));
            members.values_mut().for_each(remove_passing_parts);
            members.sort_keys();
        }
        Value::Array(elements) => {
            elements.iter_mut().for_each(remove_passing_parts);
            elements.sort_by_cached_key(Value::to_string);
        }
        _ => {}
    }
}

/// Whether these are all of a host's facts. `setup` names its subsets in a fact, which a filter removes like any other.
pub fn is_complete(facts: &Members) -> bool {
    let subsets = facts
        .get("gather_subset")
        .and_then(|json| serde_json::from_str::<Vec<String>>(json.get()).ok());
    subsets.is_some_and(|subsets| subsets == ["all"]) && facts.contains_key("module_setup")
}

/// A fact as a user names it, such as `kernel` or `ansible_default_ipv4.address`.
#[derive(Clone, Debug, PartialEq)]
pub struct FactKey(String);

impl FactKey {
    pub fn new(text: &str) -> Self {
        let text = text.trim();
        Self(text.strip_prefix("ansible_facts.").unwrap_or(text).to_owned())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The ways to name it, and each fact that it is nested in.
    pub fn spellings(&self) -> Vec<String> {
        let names = splits_of(&self.0).map(|(name, _)| name);
        let with_and_without_prefix = names.flat_map(|name| [name, name.strip_prefix(PREFIX).unwrap_or(name)]);
        with_and_without_prefix.map(str::to_owned).collect()
    }

    /// Whether the steady part of a gathering has the whole of its value.
    pub fn is_steady(&self) -> bool {
        let name = self.0.split('.').next().unwrap_or_default();
        steadiness_of(name) == Steadiness::Steady
    }

    /// Whether there is a fact that it would be nested in, which then has the last word on it.
    pub fn has_parent(&self, has_fact: impl Fn(&str) -> bool) -> bool {
        let mut parents = splits_of(&self.0).filter(|(_, nested)| nested.is_some());
        parents.any(|(name, _)| has_fact(name) || has_fact(&format!("{PREFIX}{name}")))
    }

    /// Finds its value. `fact_named` gives the JSON of a fact that is not nested.
    pub fn find<'a>(&self, fact_named: impl Fn(&str) -> Option<&'a str>) -> Option<Value> {
        splits_of(&self.0).find_map(|(name, nested)| {
            let json = fact_named(name).or_else(|| fact_named(&format!("{PREFIX}{name}")))?;
            find_nested(&serde_json::from_str(json).ok()?, nested).cloned()
        })
    }
}

/// Each way of parting a path at a dot, and then the whole path. A name such as `eth0.100` has a dot of its own.
fn splits_of(path: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    let at_dots = path
        .match_indices('.')
        .map(|(dot, _)| (&path[..dot], Some(&path[dot + 1..])));
    at_dots.chain([(path, None)])
}

fn find_nested<'a>(value: &'a Value, path: Option<&str>) -> Option<&'a Value> {
    let Some(path) = path else {
        return Some(value);
    };
    splits_of(path).find_map(|(key, rest)| {
        let inner = match value {
            Value::Array(elements) => elements.get(key.parse::<usize>().ok()?),
            other => other.get(key),
        };
        find_nested(inner?, rest)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn facts(value: Value) -> Facts {
        serde_json::from_str(&value.to_string()).unwrap()
    }

    #[test]
    fn clocks_free_space_and_the_order_of_lists_leave_the_steady_part_alone() {
        let steady_text = |uptime: i64, mounts: Value| {
            let text = json!({"ansible_kernel": "6.1", "ansible_uptime_seconds": uptime, "ansible_mounts": mounts})
                .to_string();
            let all = serde_json::from_str(&text).unwrap();
            serde_json::to_string(&SplitFacts::of(all).steady).unwrap()
        };
        let first = steady_text(5, json!([{"mount": "/", "size_available": 9}, {"mount": "/var"}]));
        assert_eq!(
            first,
            steady_text(6, json!([{"mount": "/var"}, {"size_available": 8, "mount": "/"}]))
        );
        assert_ne!(first, steady_text(5, json!([{"mount": "/", "size_available": 9}])));
    }

    #[test]
    fn a_key_is_found_with_or_without_its_prefix_and_through_dots() {
        let all = facts(json!({"ansible_eth0": {"mtu": 1500}, "ansible_eth0.100": {"ipv6": [{"a.b": 1}]}}));
        let find = |key| FactKey::new(key).find(|name| all.get(name).map(|json| json.get()));
        assert_eq!(find("ansible_eth0.mtu"), Some(json!(1500)));
        assert_eq!(find("ansible_facts.eth0.mtu"), Some(json!(1500)));
        assert_eq!(find("eth0.100.ipv6.0.a.b"), Some(json!(1)));
        assert_eq!(find("eth0.speed"), None);
    }
}

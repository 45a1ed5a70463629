//! ARA's objects, in the form in which its API takes and lists them. A field that older versions lack has a default.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use uuid::Uuid;

use super::verdict::Verdict;
use crate::model::time::Time;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Playbook {
    pub id: i64,
    pub started: AraTime,
    pub ended: AraTime,
    pub status: String,
    /// The options of the command line, as Ansible parsed them.
    pub arguments: Value,
    pub name: Option<String>,
    pub labels: Vec<Label>,
    pub path: String,
    pub ansible_version: Option<String>,
    pub client_version: Option<String>,
    pub python_version: Option<String>,
    pub controller: Option<String>,
    pub user: Option<String>,
    pub items: PlaybookCounts,
}

impl Playbook {
    /// A blank name counts as none.
    pub fn given_name(&self) -> Option<String> {
        self.name.clone().filter(|name| !name.trim().is_empty())
    }

    pub fn has_finished(&self) -> bool {
        Verdict::of_status(&self.status).is_some()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PlaybookCounts {
    pub results: i64,
}

/// A label is written as its name, and read as an object.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a label's name")]
pub enum Label {
    Name(String),
    Object { id: i64, name: String },
}

/// The names of labels, in the order of their ids if they have those.
pub fn label_names(labels: &[Label]) -> Vec<String> {
    let mut sorted: Vec<&Label> = labels.iter().collect();
    sorted.sort_by_key(|label| match label {
        Label::Name(_) => 0,
        Label::Object { id, .. } => *id,
    });
    let name_of = |label: &Label| match label {
        Label::Name(name) | Label::Object { name, .. } => name.clone(),
    };
    sorted.into_iter().map(name_of).collect()
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Play {
    pub name: Option<String>,
    pub uuid: Option<Uuid>,
    pub started: AraTime,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Task {
    pub id: i64,
    pub uuid: Option<Uuid>,
    pub play: i64,
    pub file: Option<i64>,
    /// A client does not send this, but the id of the file.
    pub path: Option<String>,
    pub name: Option<String>,
    pub action: Option<String>,
    pub lineno: Option<u32>,
    pub handler: bool,
    pub tags: Value,
    pub started: AraTime,
    pub ended: AraTime,
    /// Each of these is a list of texts, or of objects that have a `msg`.
    pub warnings: Value,
    pub deprecations: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct HostResult {
    pub id: i64,
    pub task: i64,
    pub host: i64,
    pub delegated_to: Vec<i64>,
    pub status: String,
    pub ignore_errors: bool,
    /// A module may return anything as `changed`, and the callback passes that on.
    pub changed: Value,
    pub started: AraTime,
    pub ended: AraTime,
    pub content: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Host {
    pub id: i64,
    pub name: String,
    pub ok: Option<u32>,
    pub changed: Option<u32>,
    pub unreachable: Option<u32>,
    pub failed: Option<u32>,
    pub skipped: Option<u32>,
    pub facts: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Record {
    pub key: String,
    #[serde(rename = "type")]
    pub value_type: Option<String>,
    pub value: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct File {
    pub path: String,
    pub content: String,
}

/// A time to the microsecond, or null.
#[derive(Clone, Copy, Default)]
pub struct AraTime(pub Option<Timestamp>);

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a time such as 2024-05-01T09:30:00Z")]
pub struct InvalidTime(String);

impl AraTime {
    /// Reads ISO 8601. `zone` applies if the text has no offset.
    pub fn parse(text: &str, zone: &TimeZone) -> Result<Self, InvalidTime> {
        let timestamp = text.parse().or_else(|_| zone.to_timestamp(text.parse()?));
        let timestamp = timestamp.map_err(|_| InvalidTime(text.to_owned()))?;
        Ok(Self(Some(timestamp)))
    }

    pub fn time(self) -> Option<Time> {
        self.0.map(Time::from)
    }

    /// The text that ARA's SQLite file has for this time.
    pub fn as_stored(self) -> String {
        let Some(timestamp) = self.0 else {
            return String::new();
        };
        let text = timestamp.strftime("%Y-%m-%d %H:%M:%S%.6f").to_string();
        text.trim_end_matches(".000000").to_owned()
    }
}

impl<'de> Deserialize<'de> for AraTime {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Option::<String>::deserialize(deserializer)? {
            Some(text) => Self::parse(&text, &TimeZone::system()).map_err(serde::de::Error::custom),
            None => Ok(Self(None)),
        }
    }
}

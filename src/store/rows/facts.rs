//! The rows of `fact_sets` and `gatherings`, and the form of a stored set of facts.

use serde::Serialize;
use serde_json::value::to_raw_value;

use super::parts::RunPart;
use crate::db::{Driver, Error, Result, Table, stored_row, values};
use crate::model::event::Json;
use crate::model::facts::{Facts, SplitFacts, SteadyFacts, is_complete};
use crate::model::members::{Members, members_of};
use crate::model::time::Time;
use crate::store::compression::{compress_facts, decompress_facts};

const FACTS_FIELD: &str = "ansible_facts";

/// The start of the BLAKE3 digest of a set's text.
pub type FactSetDigest = [u8; 16];

stored_row! {
    #[derive(Clone)]
    pub struct FactSetRow {
        pub digest: FactSetDigest,
        pub data: Vec<u8>,
    }
}

impl Table for FactSetRow {
    const NAME: &str = "fact_sets";
}

stored_row! {
    pub struct GatheringRow {
        /// The number of its result.
        pub number: u32,
        pub host: String,
        pub run_ordered_at as "ordered_at": Time,
        pub fact_set: FactSetDigest,
        pub is_complete: bool,
    }
}

impl RunPart for GatheringRow {
    const TABLE: &str = "gatherings";
}

/// The facts in one result.
pub struct Gathered {
    pub host: String,
    pub set: FactSetRow,
    pub is_complete: bool,
}

impl Gathered {
    /// Takes the steady facts out of a payload. One that has no facts is left as it is.
    pub fn take_from(payload: &mut Json, host: &str) -> Option<Self> {
        let mut members = members_of(payload)?;
        let facts_json = members.get_mut(FACTS_FIELD)?;
        let facts = members_of(facts_json)?;
        let is_complete = is_complete(&facts);
        let split = SplitFacts::of(facts);
        let set = FactSet::of(&split.steady).into_row();
        let rest = json_of(&split.rest);
        *facts_json = &rest;
        *payload = json_of(&members);
        Some(Self {
            host: host.to_owned(),
            set,
            is_complete,
        })
    }

    pub fn row(&self, result_number: u32, run_ordered_at: Time) -> GatheringRow {
        GatheringRow {
            number: result_number,
            host: self.host.clone(),
            run_ordered_at,
            fact_set: self.set.digest,
            is_complete: self.is_complete,
        }
    }
}

pub fn facts_of_payload(payload: &Json) -> Option<Facts> {
    facts_in(&members_of(payload)?)
}

fn facts_in(payload: &Members) -> Option<Facts> {
    serde_json::from_str(payload.get(FACTS_FIELD)?.get()).ok()
}

fn json_of(members: &impl Serialize) -> Json {
    to_raw_value(members).expect("the keys are text")
}

/// Steady facts. Each is a line such as `"ansible_kernel":"6.1.0"`, so that one can be found without parsing the others.
pub struct FactSet {
    /// Each line has a newline before it.
    text: String,
}

impl FactSet {
    fn of(facts: &SteadyFacts) -> Self {
        let mut text = String::new();
        for (name, value) in facts {
            text += &line_start(name.as_str());
            text += value.get();
        }
        Self { text }
    }

    fn into_row(self) -> FactSetRow {
        let digest = blake3::hash(self.text.as_bytes());
        FactSetRow {
            digest: *digest.as_bytes().first_chunk().expect("a digest has 32 bytes"),
            data: compress_facts(self.text.as_bytes()),
        }
    }

    pub fn load(db: &mut dyn Driver, digest: FactSetDigest) -> Result<Self> {
        let data: Vec<u8> = db.fetch_value("SELECT data FROM fact_sets WHERE digest = ?1", &values![digest])?;
        Self::decompress(&data)
    }

    pub fn decompress(data: &[u8]) -> Result<Self> {
        let text = String::from_utf8(decompress_facts(data)?).map_err(Error::damaged)?;
        Ok(Self { text })
    }

    /// The JSON of one fact.
    pub fn get(&self, name: &str) -> Option<&str> {
        let start = line_start(name);
        let position = memchr::memmem::find(self.text.as_bytes(), start.as_bytes())?;
        self.text[position + start.len()..].split('\n').next()
    }

    pub fn facts(&self) -> Result<Facts> {
        let members = self.text.trim_start().replace('\n', ",");
        serde_json::from_str(&format!("{{{members}}}")).map_err(Error::damaged)
    }

    /// Undoes [`Gathered::take_from`].
    pub fn put_back_into(&self, payload: &mut Json) -> Result<()> {
        let mut members = members_of(payload).ok_or_else(|| Error::damaged("a payload"))?;
        let mut facts = self.facts()?;
        facts.extend(facts_in(&members).unwrap_or_default());
        let all_facts = json_of(&facts);
        let facts_json = members
            .get_mut(FACTS_FIELD)
            .ok_or_else(|| Error::damaged("a payload"))?;
        *facts_json = &all_facts;
        *payload = json_of(&members);
        Ok(())
    }
}

fn line_start(name: &str) -> String {
    format!("\n{}:", serde_json::Value::from(name))
}

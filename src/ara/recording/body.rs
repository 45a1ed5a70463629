//! The body of a request that writes.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::ara::Form;
use crate::ara::error::{Error, Result};
use crate::import::parse_body;
use crate::model::id::RunId;

/// ARA's name for a fault that is not of one field.
const WHOLE_BODY: &str = "non_field_errors";
/// ARA ignores these in a body.
const READ_ONLY_FIELDS: [&str; 5] = ["id", "created", "updated", "duration", "items"];

pub struct Body(pub Form);

impl Body {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let fields = parse_body(&String::from_utf8_lossy(bytes));
        let fields =
            fields.map_err(|cause| Error::invalid(WHOLE_BODY, format!("it must be a JSON object: {cause}")))?;
        Ok(Self(fields))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|value| !value.is_null() && value != "")
    }

    pub fn require(&self, names: &[&str]) -> Result<()> {
        match names.iter().find(|name| !self.has(name)) {
            Some(name) => Err(Error::invalid(name, "this field is required")),
            None => Ok(()),
        }
    }

    pub fn playbook(&self) -> Result<RunId> {
        let id = self
            .0
            .get("playbook")
            .and_then(|id| id.as_i64().or_else(|| id.as_str()?.parse().ok()));
        id.map(RunId)
            .ok_or_else(|| Error::invalid("playbook", "it must be a playbook's id"))
    }

    /// The `status`, which must be one of these if the body has it.
    pub fn status(&self, choices: &[&'static str]) -> Result<Option<&'static str>> {
        let Some(status) = self.0.get("status") else {
            return Ok(None);
        };
        let choice = choices.iter().find(|choice| status == *choice).copied();
        let reason = || Error::invalid("status", format!("it must be one of {}", choices.join(", ")));
        choice.map(Some).ok_or_else(reason)
    }

    /// Reads the body as one of ARA's objects, all of whose fields have defaults.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.0).map_err(|cause| {
            // The error does not name its field, so each is tried alone.
            let is_faulty = |(name, value): &(&String, &Value)| {
                T::deserialize(Form::from_iter([(name.to_string(), (*value).clone())])).is_err()
            };
            let faulty = self.0.iter().find(is_faulty);
            Error::invalid(faulty.map_or(WHOLE_BODY, |(name, _)| name), cause)
        })
    }

    /// Refuses to change any of a stored object's fields but these.
    pub fn allow_changes(&self, stored: &Form, changeable: &[&str]) -> Result<()> {
        for (name, value) in &self.0 {
            let is_fixed = !changeable.contains(&name.as_str()) && !READ_ONLY_FIELDS.contains(&name.as_str());
            if is_fixed && stored.get(name).is_some_and(|stored| stored != value) {
                return Err(Error::invalid(name, "playlog keeps this as it was recorded"));
            }
        }
        Ok(())
    }

    /// Puts these of the body's fields into a reply, which in ARA repeats what was sent.
    pub fn echo(mut self, names: &[&str], mut reply: Form) -> Form {
        for &name in names {
            reply.extend(self.0.shift_remove_entry(name));
        }
        reply
    }
}

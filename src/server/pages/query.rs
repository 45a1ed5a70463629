//! A page's query string, which people type and edit. Nothing in it keeps the page from being shown.
//!
//! A value that cannot be read becomes a fault, which the page shows beside its field. A parameter that the page does not
//! take is named and left out.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

use crate::query::filter::{Filter, List};
use crate::server::extract::{self, Listing};
use crate::server::form_key;

/// Mail and chat programs add these to links, so nobody needs to be told about them.
const TRACKING_PREFIXES: [&str; 7] = ["utm_", "mc_", "_hs", "fbclid", "gclid", "msclkid", "mkt_tok"];

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct QueryParameter {
    pub name: String,
    pub value: String,
}

impl QueryParameter {
    pub fn new(name: &str, value: impl Into<String>) -> Self {
        Self {
            name: name.to_owned(),
            value: value.into(),
        }
    }
}

/// A value that could not be read, and why.
#[derive(Clone, Serialize)]
pub struct Fault {
    pub name: String,
    pub value: String,
    pub reason: String,
}

#[derive(Default)]
pub struct PageQuery {
    given: Vec<QueryParameter>,
    known_names: Vec<&'static str>,
    pub faults: Vec<Fault>,
    /// Filters that apply although the address does not show them. A link to the API needs them.
    pub implied: Vec<QueryParameter>,
}

impl PageQuery {
    pub fn parse(query: &str) -> Self {
        let pairs = form_urlencoded::parse(query.as_bytes());
        let mut given: Vec<_> = pairs.map(|(name, value)| QueryParameter::new(&name, value)).collect();
        // A link asks for exact names if one of them has spaces around it.
        if !given.iter().any(|parameter| parameter.name == "exact") {
            for parameter in &mut given {
                parameter.value = parameter.value.trim().to_owned();
            }
        }
        Self {
            given,
            ..Self::default()
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.given.iter().any(|parameter| parameter.name == name)
    }

    /// Reads a parameter that the page takes. If it is repeated, the first counts.
    pub fn read<T, E: Display>(&mut self, name: &'static str, parse: impl FnOnce(&str) -> Result<T, E>) -> Option<T> {
        self.known_names.push(name);
        let parameter = self.given.iter().find(|parameter| parameter.name == name)?;
        match parse(&parameter.value) {
            Ok(value) => Some(value),
            Err(reason) => {
                self.faults.push(fault(parameter, reason));
                None
            }
        }
    }

    pub fn read_text(&mut self, name: &'static str) -> Option<String> {
        self.read(name, str::parse)
    }

    /// Like [`Self::read`], for a parameter that is only for this request, and that the page's links must not keep.
    pub fn take<T, E: Display>(&mut self, name: &'static str, parse: impl FnOnce(&str) -> Result<T, E>) -> Option<T> {
        let value = self.read(name, parse)?;
        self.given.retain(|parameter| parameter.name != name);
        Some(value)
    }

    /// The parameters of list `L` that can be read, with the implied ones.
    pub fn read_filters<L: List>(&mut self) -> Vec<extract::QueryParameter<'static>> {
        let names = Listing::<L>::parameter_names();
        let mut trial = Filter::default();
        let mut readable = Vec::new();
        for parameter in self.given.iter().chain(&self.implied) {
            if !names.contains(&parameter.name.as_str()) {
                continue;
            }
            let definition = L::parameter(&parameter.name);
            match definition.map(|definition| definition.add_to(&mut trial, &parameter.value)) {
                Some(Err(reason)) => self.faults.push(fault(parameter, reason)),
                _ => readable.push(extract::QueryParameter {
                    name: parameter.name.clone().into(),
                    value: parameter.value.clone().into(),
                }),
            }
        }
        self.known_names.extend(names);
        readable
    }

    /// The parameters that the page takes, as they were typed.
    pub fn known(&self) -> Vec<QueryParameter> {
        let is_known = |parameter: &&QueryParameter| self.known_names.contains(&parameter.name.as_str());
        self.given.iter().filter(is_known).cloned().collect()
    }

    /// The names of the others, which may be filters that were misspelled.
    pub fn ignored_names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.given.iter().map(|parameter| parameter.name.clone()).collect();
        names.retain(|name| !self.known_names.contains(&name.as_str()) && name != form_key::PARAMETER);
        names.retain(|name| !TRACKING_PREFIXES.iter().any(|prefix| name.starts_with(prefix)));
        names.dedup();
        names
    }
}

fn fault(parameter: &QueryParameter, reason: impl Display) -> Fault {
    Fault {
        name: parameter.name.clone(),
        value: parameter.value.clone(),
        reason: reason.to_string(),
    }
}

//! The hosts that a playbook's results name. When one command runs several playbooks, the later ones use the first
//! one's hosts, whose counters then add up over all of them.

use std::collections::BTreeMap;

use super::events::recap_row;
use super::objects::Host;
use super::source::AraSource;
use crate::model::event::{Mention, RecapRows};
use crate::model::status::MentionKind;

pub struct Hosts {
    own: Vec<Host>,
    /// This also has the hosts of other playbooks that have been asked for.
    names_by_id: BTreeMap<i64, String>,
}

impl Hosts {
    pub fn new(own: Vec<Host>) -> Self {
        let names_by_id = own.iter().map(|host| (host.id, host.name.clone())).collect();
        Self { own, names_by_id }
    }

    pub fn name<S: AraSource>(&mut self, source: &mut S, id: i64) -> Result<String, S::Error> {
        if let Some(name) = self.names_by_id.get(&id) {
            return Ok(name.clone());
        }
        let name = source.host(id)?.name;
        self.names_by_id.insert(id, name.clone());
        Ok(name)
    }

    /// These keep the delegates among the hosts that ARA's API lists.
    pub fn mentions(&self) -> impl Iterator<Item = Mention> {
        let numbered = (1..).zip(self.names_by_id.values());
        numbered.map(|(number, name)| Mention::new(number, MentionKind::Host, name.clone()))
    }

    /// Returns `None` if the hosts have no counters, or if those also count other playbooks.
    pub fn recap<S: AraSource>(&self, source: &mut S, playbook: i64) -> Result<Option<RecapRows>, S::Error> {
        let has_borrowed_hosts = self.names_by_id.len() > self.own.len();
        if has_borrowed_hosts || source.lends_hosts(playbook, &self.own)? {
            return Ok(None);
        }
        let mut rows = RecapRows::default();
        for host in &self.own {
            if let Some(row) = recap_row(host) {
                rows.hosts.insert(host.name.clone(), row);
            }
        }
        Ok((!rows.hosts.is_empty()).then_some(rows))
    }
}

//! The configuration's `[sign_in]` table: how people are recognised, and what their groups give them.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::provider::ProviderSettings;
use super::proxy::ProxySettings;
use crate::model::access::{Grant, Person, Principal, Team, Who, WhoKind};
use crate::model::retention::Age;
use crate::model::status::Scope;

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SignInSettings {
    pub oidc: Option<ProviderSettings>,
    pub proxy: Option<ProxySettings>,
    pub groups: Vec<GroupRule>,
    /// A person's groups are read when they sign in, so this is also how long a change at the provider can take.
    pub session_lifetime: Age,
    /// The longest that a token which a person makes may last.
    pub token_lifetime: Age,
}

impl Default for SignInSettings {
    fn default() -> Self {
        Self {
            oidc: None,
            proxy: None,
            groups: Vec::new(),
            session_lifetime: Age::hours(12),
            token_lifetime: Age::hours(30 * 24),
        }
    }
}

/// What the members of one group may do.
#[derive(Clone, Deserialize)]
#[serde(try_from = "GroupTable")]
pub struct GroupRule {
    name: String,
    grant: Grant,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GroupTable {
    name: String,
    team: Option<Team>,
    #[serde(default)]
    all_teams: bool,
    scopes: Vec<Scope>,
}

impl TryFrom<GroupTable> for GroupRule {
    type Error = String;

    fn try_from(table: GroupTable) -> Result<Self, String> {
        let name = table.name;
        // A team that was left out by mistake must not open every team's runs.
        if table.team.is_some() == table.all_teams {
            return Err(format!("give the group {name:?} either a `team` or `all_teams = true`"));
        }
        if table.scopes.is_empty() {
            return Err(format!(
                "give the group {name:?} at least one of the scopes read, write and admin"
            ));
        }
        let grant = Grant {
            team: table.team,
            scopes: table.scopes,
        };
        Ok(Self { name, grant })
    }
}

impl SignInSettings {
    pub fn is_on(&self) -> bool {
        self.oidc.is_some() || self.proxy.is_some()
    }

    /// Gives a person what their groups give, as one grant for each team.
    pub(super) fn principal_of(&self, person: &Person) -> Principal {
        let mut scopes_by_team: BTreeMap<Option<Team>, Vec<Scope>> = BTreeMap::new();
        for rule in self.groups.iter().filter(|rule| person.groups.contains(&rule.name)) {
            let scopes = scopes_by_team.entry(rule.grant.team.clone()).or_default();
            for scope in &rule.grant.scopes {
                if !scopes.contains(scope) {
                    scopes.push(*scope);
                }
            }
        }
        let grants = scopes_by_team.into_iter().map(|(team, scopes)| Grant { team, scopes });
        Principal {
            who: Who::new(WhoKind::Person, &person.name),
            grants: grants.collect(),
        }
    }
}

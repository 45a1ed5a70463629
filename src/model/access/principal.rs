//! Who is behind a request or a command, and what they are allowed.

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray, VariantNames};
use utoipa::ToSchema;

use super::team::{Team, Visibility};
use crate::model::status::Scope;

const MAX_PERSON_NAME_BYTES: usize = 255;

/// How the daemon knows who did something.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[derive(Display, IntoStaticStr, VariantArray, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum WhoKind {
    Token,
    /// Someone whom an identity provider or a trusted proxy has named.
    Person,
    /// The system user who ran a command on the database itself.
    System,
    /// A client of a daemon that asks for no token.
    Anonymous,
    /// The daemon, by its own rules.
    Daemon,
}

#[derive(Clone, Debug)]
pub struct Who {
    pub name: String,
    pub kind: WhoKind,
}

impl Who {
    pub fn new(kind: WhoKind, name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            kind,
        }
    }
}

/// Someone who has signed in, as the identity provider or the proxy described them.
#[derive(Clone)]
pub struct Person {
    pub name: String,
    pub groups: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("a person's name must have 1 to {MAX_PERSON_NAME_BYTES} bytes")]
pub struct InvalidPerson;

impl Person {
    pub fn new<'a>(name: &str, groups: impl Iterator<Item = &'a str>) -> Result<Self, InvalidPerson> {
        let name = name.trim();
        if name.is_empty() || name.len() > MAX_PERSON_NAME_BYTES {
            return Err(InvalidPerson);
        }
        let groups = groups.map(str::trim).filter(|group| !group.is_empty());
        let mut groups: Vec<String> = groups.map(str::to_owned).collect();
        groups.sort();
        Ok(Self {
            name: name.to_owned(),
            groups,
        })
    }
}

/// Scopes that hold for the runs of one team. With no team, they hold for all runs.
#[derive(Clone, Debug, Serialize)]
pub struct Grant {
    pub team: Option<Team>,
    pub scopes: Vec<Scope>,
}

impl Grant {
    pub fn allows(&self, needed: Scope) -> bool {
        self.scopes.contains(&needed) || self.scopes.contains(&Scope::Admin)
    }
}

#[derive(Clone, Debug)]
pub struct Principal {
    pub who: Who,
    /// A token has one. A person has one for each team, and may have none.
    pub grants: Vec<Grant>,
}

/// Who changes stored runs, and whose runs they may change.
#[derive(Clone)]
pub struct Authority {
    pub who: Who,
    pub visibility: Visibility,
}

/// Who sends a run, and the team that it gets.
#[derive(Clone)]
pub struct Submitter {
    pub who: Who,
    pub team: Option<Team>,
}

impl Submitter {
    /// The run's `submitted_by`, which is only ever a name that the daemon has checked.
    pub fn checked_name(&self) -> Option<String> {
        let is_checked = matches!(self.who.kind, WhoKind::Token | WhoKind::Person);
        is_checked.then(|| self.who.name.clone())
    }
}

impl Principal {
    /// A principal who may do everything.
    pub fn unrestricted(who: Who) -> Self {
        let everything = Grant {
            team: None,
            scopes: vec![Scope::Admin],
        };
        Self {
            who,
            grants: vec![everything],
        }
    }

    /// The runs for which the principal has this scope, or `None` if there are none.
    pub fn visibility(&self, scope: Scope) -> Option<Visibility> {
        let mut teams = Vec::new();
        for grant in self.grants.iter().filter(|grant| grant.allows(scope)) {
            match &grant.team {
                Some(team) => teams.push(team.clone()),
                None => return Some(Visibility::Everything),
            }
        }
        if teams.is_empty() {
            return None;
        }
        Some(Visibility::Teams(teams))
    }

    /// Whether the principal has this scope for a team's runs. With no team, it must hold for all runs.
    pub fn has(&self, scope: Scope, team: Option<&Team>) -> bool {
        self.visibility(scope).is_some_and(|visible| visible.includes(team))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scope_in_one_team_gives_nothing_in_another() {
        let web: Team = "web".parse().unwrap();
        let db: Team = "db".parse().unwrap();
        let grant = |team: &Team, scope| Grant {
            team: Some(team.clone()),
            scopes: vec![scope],
        };
        let principal = Principal {
            who: Who::new(WhoKind::Person, "operator"),
            grants: vec![grant(&web, Scope::Admin), grant(&db, Scope::Read)],
        };

        assert!(principal.has(Scope::Write, Some(&web)));
        assert!(principal.has(Scope::Read, Some(&db)));
        assert!(!principal.has(Scope::Write, Some(&db)));
        assert!(!principal.has(Scope::Read, None));
        assert_eq!(principal.visibility(Scope::Admin), Some(Visibility::Teams(vec![web])));
    }
}

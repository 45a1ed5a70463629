//! Teams, and whose runs a reader may see.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const MAX_TEAM_BYTES: usize = 100;

/// A team is only a name that tokens and runs share, so it needs no creating.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Team(String);

#[derive(Debug, thiserror::Error)]
#[error("{0:?} cannot be a team's name; use 1 to {MAX_TEAM_BYTES} bytes of letters, digits, spaces and - _ . / : @")]
pub struct InvalidTeam(String);

impl Team {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Team {
    type Err = InvalidTeam;

    fn from_str(text: &str) -> Result<Self, InvalidTeam> {
        let name = text.trim();
        let is_allowed = |character: char| character.is_alphanumeric() || " -_./:@".contains(character);
        if name.is_empty() || name.len() > MAX_TEAM_BYTES || !name.chars().all(is_allowed) {
            return Err(InvalidTeam(text.to_owned()));
        }
        Ok(Self(name.to_owned()))
    }
}

impl TryFrom<String> for Team {
    type Error = InvalidTeam;

    fn try_from(text: String) -> Result<Self, InvalidTeam> {
        text.parse()
    }
}

impl fmt::Display for Team {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&self.0)
    }
}

/// Whose runs may be seen.
#[derive(Clone, Debug, PartialEq)]
pub enum Visibility {
    /// Those of every team, and those of none.
    Everything,
    Teams(Vec<Team>),
}

impl Visibility {
    /// What a token or a webhook with this team sees. One with no team sees everything.
    pub fn of(team: Option<&Team>) -> Self {
        match team {
            Some(team) => Self::Teams(vec![team.clone()]),
            None => Self::Everything,
        }
    }

    /// Whether something that belongs to this team, or to none, may be seen.
    pub fn includes(&self, team: Option<&Team>) -> bool {
        match self {
            Self::Everything => true,
            Self::Teams(teams) => team.is_some_and(|team| teams.contains(team)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_trimmed_and_holds_no_wildcard() {
        assert_eq!(" Équipe web ".parse::<Team>().unwrap().as_str(), "Équipe web");
        for name in ["", " ", "web*", "a,b", "a\nb", &"x".repeat(101)] {
            assert!(name.parse::<Team>().is_err(), "{name:?}");
        }
    }
}

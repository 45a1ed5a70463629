//! Whose stored runs an arriving run may turn out to be. Every search for a known run goes through this.

use uuid::Uuid;

use crate::db::Driver;
use crate::model::access::Team;
use crate::model::fingerprint::lookup_key;
use crate::store::error::Result;
use crate::store::rows::identity::Identity;

#[derive(Clone)]
pub enum Candidates {
    /// The sender has no team.
    All,
    /// The sender has this team, and no other runs exist for it.
    OfTeam(Team),
    /// The run has this team, or none, in the database that it comes from. Two teams may each have a run with one
    /// text, which must stay two. But a run that has been moved is still known by its uuid.
    Beside(Option<Team>),
}

impl Candidates {
    pub fn of_sender(team: Option<&Team>) -> Self {
        team.cloned().map_or(Self::All, Self::OfTeam)
    }

    /// Whether a run of this team may be recognised by its text.
    pub(super) fn includes(&self, team: Option<&Team>) -> bool {
        match self {
            Self::All => true,
            Self::OfTeam(own) => team == Some(own),
            Self::Beside(own) => team == own.as_ref(),
        }
    }
}

pub struct Lookup<'a> {
    pub db: &'a mut dyn Driver,
    pub candidates: &'a Candidates,
}

impl Lookup<'_> {
    /// The uuid under which a run that claims this one is, or will be, stored. If it is taken by a run that the sender
    /// may not see, the sender gets a run of its own, under a uuid that is the same each time.
    pub fn own_uuid(&mut self, claimed: Uuid) -> Result<Uuid> {
        let Candidates::OfTeam(team) = self.candidates else {
            return Ok(claimed);
        };
        let mut uuid = claimed;
        while let Some(identity) = Identity::by_uuid(self.db, uuid)?
            && identity.team.as_ref() != Some(team)
        {
            let digest = lookup_key(&[team.as_str(), &uuid.to_string()]);
            uuid = uuid::Builder::from_random_bytes(digest).into_uuid();
        }
        Ok(uuid)
    }

    pub fn by_uuid(&mut self, claimed: Uuid) -> Result<Option<Identity>> {
        let uuid = self.own_uuid(claimed)?;
        Ok(Identity::by_uuid(self.db, uuid)?)
    }
}

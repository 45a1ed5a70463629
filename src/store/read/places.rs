//! The teams and environments that have runs.

use super::Reader;
use crate::db::{row, values};
use crate::model::access::{Team, Visibility};
use crate::store::error::Result;

const MAX_PLACES: usize = 200;
/// The index `runs_by_place` has this expression and this condition. No team has a bar in its name.
const PLACE: &str = "(coalesce(team, '') || '|' || coalesce(environment, ''))";
const HAS_PLACE: &str = "id IS NOT NULL AND coalesce(team, environment) IS NOT NULL";

row! {
    pub struct Place {
        pub team: Option<Team>,
        pub environment: Option<String>,
        position: String,
    }
}

impl Reader<'_> {
    /// Each pair that a visible run has, in order.
    pub fn places(&mut self) -> Result<Vec<Place>> {
        let Visibility::Teams(teams) = self.visibility.clone() else {
            return self.places_of(None);
        };
        let mut places = Vec::new();
        for team in &teams {
            places.extend(self.places_of(Some(team))?);
        }
        Ok(places)
    }

    /// It seeks each next pair in the index, so the number of runs does not matter.
    fn places_of(&mut self, team: Option<&Team>) -> Result<Vec<Place>> {
        let mut places = Vec::new();
        let mut position = team.map_or(String::new(), |team| format!("{team}|"));
        while places.len() < MAX_PLACES {
            let comparison = if places.is_empty() { ">=" } else { ">" };
            let sql = format!(
                "SELECT team, environment, {PLACE} AS position FROM runs \
                 WHERE {HAS_PLACE} AND {PLACE} {comparison} ?1 ORDER BY {PLACE} LIMIT 1"
            );
            let next: Option<Place> = self.db.fetch_first(&sql, &values![position.as_str()])?;
            let Some(place) = next.filter(|place| team.is_none() || place.team.as_ref() == team) else {
                break;
            };
            position.clone_from(&place.position);
            places.push(place);
        }
        Ok(places)
    }
}

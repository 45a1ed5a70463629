//! The JSON of a search's answer.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::id::RunId;
use crate::model::objects::ResultSummary;
use crate::model::time::Time;
use crate::query::search::Search;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SearchAnswer<T = ResultSummary> {
    /// Null on every page but the first, and without `q`.
    pub summary: Option<SearchSummary>,
    #[schema(value_type = Vec<ResultSummary>)]
    pub items: Vec<T>,
    /// Pass it as `cursor` for the next page. Null on the last.
    pub next: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SearchSummary {
    /// A result is found if it matches any one of these.
    pub looked_for: Vec<LookedFor>,
    /// Sentences on what was left out of the search, or was not searched.
    pub notes: Vec<String>,
    /// The counts in words, such as `12 times in 3 runs, on 4 hosts`.
    pub how_often: String,
    /// Null if nothing was found. This and `last_seen` are exact even if the counts are not complete.
    pub first_seen: Option<Sighting>,
    pub last_seen: Option<Sighting>,
    /// False if counting stopped at `count_up_to`, so that the true counts are higher.
    pub is_count_complete: bool,
    pub result_count: usize,
    /// The runs that have a matching result or were aborted by a matching error.
    pub run_count: usize,
    pub host_count: usize,
    /// The 1,000 hosts with the most matching results.
    pub hosts: Vec<HostCount>,
    pub aborted_run_count: usize,
    /// The first 1,000 runs that a matching error aborted. Such an error belongs to no result.
    pub aborted_runs: Vec<AbortedRun>,
    /// How many of the runs that were searched have a result with more words than the index holds.
    pub partly_indexed_run_count: i64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct LookedFor {
    /// The search in words, such as `“disk full” in failures`.
    pub text: String,
    /// All of these must be in one result. One that ends in `*` or `…` ends with the beginning of a word.
    pub phrases: Vec<String>,
    /// Whether it was made from Ansible's output.
    pub is_pasted: bool,
}

/// A matching result, or the error that aborted a run.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Sighting {
    /// The result's own time if it has one, and otherwise the start of its run.
    pub at: Time,
    #[schema(value_type = i64)]
    pub run_id: RunId,
    /// The result's number and host. Both are null for an error that aborted the run.
    pub number: Option<u32>,
    pub host: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct HostCount {
    pub name: String,
    pub result_count: usize,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct AbortedRun {
    #[schema(value_type = i64)]
    pub run_id: RunId,
    /// The run's name, or else its playbook's.
    pub title: Option<String>,
    pub started_at: Time,
    /// The part of the run's error around the match.
    pub snippet: String,
}

impl SearchSummary {
    pub fn words_to_highlight(&self) -> Search {
        Search::of_phrases(self.looked_for.iter().flat_map(|looked_for| &looked_for.phrases))
    }
}

impl From<&Search> for LookedFor {
    fn from(search: &Search) -> Self {
        let phrases: Vec<String> = search.phrase_texts().map(str::to_owned).collect();
        let quoted: Vec<String> = phrases.iter().map(|phrase| format!("“{phrase}”")).collect();
        let mut text = if search.is_only_a_place() {
            "anything".to_owned()
        } else if quoted.is_empty() {
            "nothing, since the text has no letter or digit".to_owned()
        } else {
            quoted.join(" and ")
        };

        let scope = &search.scope;
        if scope.is_whole_message {
            text.push_str(" as the whole message");
        }
        if scope.only_failures {
            text.push_str(" in failures");
        }
        if let Some(place) = &scope.place {
            text.push_str(&format!(" at {}:{}", place.file_name, place.line));
        }
        Self {
            text,
            phrases,
            is_pasted: search.is_pasted,
        }
    }
}

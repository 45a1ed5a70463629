//! The enums that users see as words: statuses, sources, scopes and formats.
//!
//! Each variant has one spelling, its name in lower case, which JSON, the terminal and the database all use.

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray, VariantNames};
use utoipa::ToSchema;

/// An enum whose variants are written as words. Any enum with the three `strum` derives below is one.
pub trait Vocabulary: Copy + Into<&'static str> + VariantArray + VariantNames {
    /// Every variant, in the order of declaration.
    const ALL: &[Self] = <Self as VariantArray>::VARIANTS;
    /// The word for each variant, in the same order.
    const WORDS: &[&str] = <Self as VariantNames>::VARIANTS;

    fn word(self) -> &'static str {
        self.into()
    }

    /// Finds the variant that a word names, ignoring case and surrounding white space.
    fn parse(word: &str) -> Result<Self, UnknownWord> {
        let trimmed = word.trim();
        for &variant in Self::ALL {
            if variant.word().eq_ignore_ascii_case(trimmed) {
                return Ok(variant);
            }
        }
        Err(UnknownWord {
            word: word.to_owned(),
            choices: Self::WORDS,
        })
    }
}

impl<T: Copy + Into<&'static str> + VariantArray + VariantNames> Vocabulary for T {}

#[derive(Debug, thiserror::Error)]
#[error("{word:?} is not one of {}", choices.join(", "))]
pub struct UnknownWord {
    word: String,
    choices: &'static [&'static str],
}

/// The final outcome of one task on one host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[derive(Display, IntoStaticStr, VariantArray, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Ok,
    Changed,
    Skipped,
    Failed,
    Unreachable,
    /// The task failed or the host was unreachable, and the playbook said to go on.
    Ignored,
    /// The task failed inside a block whose `rescue` then ran.
    Rescued,
}

impl Status {
    /// The statuses of a failure that the playbook neither ignored nor rescued.
    pub const FAILURES: [Self; 2] = [Self::Failed, Self::Unreachable];

    /// The number that stands for this status in the database. Stored rows and SQL views depend on these numbers, so
    /// they must never change.
    pub const fn code(self) -> i64 {
        match self {
            Self::Ok => 0,
            Self::Changed => 1,
            Self::Skipped => 2,
            Self::Failed => 3,
            Self::Unreachable => 4,
            Self::Ignored => 5,
            Self::Rescued => 6,
        }
    }

    /// The inverse of [`Status::code`].
    pub fn from_code(code: i64) -> Option<Self> {
        Self::ALL.iter().copied().find(|status| status.code() == code)
    }

    pub fn has_succeeded(self) -> bool {
        matches!(self, Self::Ok | Self::Changed)
    }

    /// Whether something went wrong, even if the playbook then ignored or rescued it.
    pub fn went_wrong(self) -> bool {
        matches!(self, Self::Failed | Self::Unreachable | Self::Ignored | Self::Rescued)
    }

    /// Whether something went wrong that the playbook neither ignored nor rescued.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Unreachable)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[derive(Display, IntoStaticStr, VariantArray, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum RunStatus {
    Running,
    Succeeded,
    Failed,
    /// The run was seen to end before its recap.
    Aborted,
    /// The run's end was never seen.
    Incomplete,
}

impl RunStatus {
    /// Whether the run got to its recap.
    pub fn has_finished(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }

    /// Whether the run has not been seen to end, so that more of it may come.
    pub fn lacks_end(self) -> bool {
        matches!(self, Self::Running | Self::Incomplete)
    }
}

/// Whether the stored results add up to Ansible's own recap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[derive(Display, IntoStaticStr, VariantArray, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum RecapCheck {
    Matches,
    /// The source shows fewer results than the recap counts.
    Partial,
    Differs,
    /// The run has no recap.
    Absent,
}

impl RecapCheck {
    /// Whether the run has a recap that its results do not add up to.
    pub fn is_mismatch(self) -> bool {
        matches!(self, Self::Partial | Self::Differs)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[derive(Display, IntoStaticStr, VariantArray, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Source {
    Callback,
    Log,
    Runner,
    Ara,
}

impl Source {
    /// The sources whose runs can arrive while they go on.
    pub const LIVE: [Self; 2] = [Self::Callback, Self::Ara];
}

/// Where a run's start time comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[derive(Display, IntoStaticStr, VariantArray, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum TimeSource {
    /// The run's own events or output gave the time.
    Run,
    /// It is the modification time of the imported file.
    File,
    /// The user gave it when importing.
    User,
    /// Nothing better was known than the time of the import.
    Import,
}

/// How a source saw a run end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[derive(Display, IntoStaticStr, VariantArray, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Ending {
    Finished,
    Aborted,
}

/// What a sender has named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[derive(Display, IntoStaticStr, VariantArray, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum MentionKind {
    Host,
    File,
}

/// What an import did with a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[derive(Display, IntoStaticStr, VariantArray, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    Created,
    Updated,
    Unchanged,
}

/// What a token may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[derive(Display, IntoStaticStr, VariantArray, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Scope {
    /// The token may send events and logs.
    Write,
    Read,
    /// The token may write and read, and also rename and delete runs.
    Admin,
}

/// What happened to a run that a webhook announces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[derive(Display, IntoStaticStr, VariantArray, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum WebhookEvent {
    Failed,
    Aborted,
    Incomplete,
    /// The run succeeded, and closed the last open failure of its series.
    Recovered,
    /// The run was a dry run, and predicted a change that was not pending before.
    Pending,
}

/// What kind of thing a change was made to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[derive(Display, IntoStaticStr, VariantArray, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum SubjectKind {
    File,
    Package,
    Service,
    User,
    Group,
    Other,
}

/// Why a host did not get to the end of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[derive(Display, IntoStaticStr, VariantArray, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum HostOutcome {
    Failed,
    Unreachable,
    /// It had begun a play, which stopped for another reason than its own.
    Interrupted,
    /// A play selected it, or would have, and did not begin on it.
    NotStarted,
}

impl HostOutcome {
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Unreachable)
    }
}

/// What makes a run fail its check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
#[derive(Display, IntoStaticStr, VariantArray, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum FailOn {
    /// The run did not succeed.
    Failed,
    /// It changed something, or predicted a change.
    Changed,
    /// It ran on no host.
    NoHosts,
}

/// What a run can be exported as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[derive(Display, IntoStaticStr, VariantArray, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    Events,
    Junit,
    Csv,
    Html,
    Markdown,
}

/// What a list can be given as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[derive(Display, IntoStaticStr, VariantArray, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum ListFormat {
    Json,
    Csv,
}

/// What an insight is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[derive(Display, IntoStaticStr, VariantArray, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Topic {
    Drift,
    Flaky,
    Slow,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_parsed_in_any_case_and_displayed_with_padding() {
        assert_eq!(Status::parse(" FAILED ").unwrap(), Status::Failed);
        assert_eq!(format!("{:<4}|", Status::Ok), "ok  |");
        assert_eq!(
            Scope::parse("root").unwrap_err().to_string(),
            r#""root" is not one of write, read, admin"#
        );
    }

    #[test]
    fn the_stored_status_codes_do_not_change() {
        let words = [
            "ok",
            "changed",
            "skipped",
            "failed",
            "unreachable",
            "ignored",
            "rescued",
        ];
        for (code, word) in (0..).zip(words) {
            assert_eq!(Status::from_code(code).unwrap().word(), word);
        }
        assert_eq!(Status::from_code(7), None);
    }
}

//! The closed vocabularies: statuses, sources and verdicts, each with the one spelling that users see.

macro_rules! vocabulary {
    ($(#[$about:meta])* $name:ident { $($(#[$meaning:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        pub enum $name {
            $($(#[$meaning])* #[serde(rename = $word)] $variant,)+
        }

        impl Vocabulary for $name {
            const ALL: &[Self] = &[$(Self::$variant),+];
            const WORDS: &[&str] = &[$($word),+];

            fn word(self) -> &'static str {
                Self::WORDS[self as usize]
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.pad(self.word())
            }
        }
    };
}

pub trait Vocabulary: Copy + 'static {
    const ALL: &[Self];
    const WORDS: &[&str];

    fn word(self) -> &'static str;

    fn from_word(word: &str) -> Result<Self, String> {
        let found = Self::ALL
            .iter()
            .find(|known| known.word().eq_ignore_ascii_case(word.trim()));
        found
            .copied()
            .ok_or_else(|| format!("{word:?} is not one of {}", Self::WORDS.join(", ")))
    }
}

vocabulary! {
    /// The final outcome of one task on one host.
    // The store keeps a status as its position here, so the order is fixed.
    Status {
        Ok = "ok",
        Changed = "changed",
        Skipped = "skipped",
        Failed = "failed",
        Unreachable = "unreachable",
        /// Failed or unreachable, and the playbook said to go on.
        Ignored = "ignored",
        /// Failed inside a block whose `rescue` then ran.
        Rescued = "rescued",
    }
}

impl Status {
    /// Whether something went wrong, tolerated or not.
    pub fn went_wrong(self) -> bool {
        self as u8 >= Self::Failed as u8
    }

    /// Whether something went wrong that the playbook did not provide for.
    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Unreachable)
    }
}

vocabulary! {
    RunStatus {
        Running = "running",
        Succeeded = "succeeded",
        Failed = "failed",
        /// Seen to end before a recap.
        Aborted = "aborted",
        /// No ending was seen.
        Incomplete = "incomplete",
    }
}

impl RunStatus {
    /// Whether the run got to its recap.
    pub fn has_finished(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }
}

vocabulary! {
    /// Whether the stored results add up to Ansible's own recap.
    RecapCheck {
        Matches = "matches",
        /// The source shows fewer results than the recap counts.
        Partial = "partial",
        Differs = "differs",
        Absent = "absent",
    }
}

vocabulary! {
    Source {
        Callback = "callback",
        Log = "log",
        Runner = "runner",
        Ara = "ara",
    }
}

vocabulary! {
    /// Where a run's start time comes from.
    TimeSource {
        Run = "run",
        File = "file",
        User = "user",
        Import = "import",
    }
}

vocabulary! {
    /// How a source saw a run end.
    Ending {
        Finished = "finished",
        Aborted = "aborted",
    }
}

vocabulary! {
    /// What an import did with a run.
    Outcome {
        Created = "created",
        Updated = "updated",
        Unchanged = "unchanged",
    }
}

vocabulary! {
    /// What a token may do.
    Scope {
        /// Send events and logs.
        Write = "write",
        Read = "read",
        /// Both, and also rename and delete.
        Admin = "admin",
    }
}

vocabulary! {
    /// What a webhook is told of a run.
    WebhookEvent {
        Failed = "failed",
        Aborted = "aborted",
        Incomplete = "incomplete",
        /// It succeeded, and the one before it in its series did not.
        Recovered = "recovered",
    }
}

vocabulary! {
    /// What a run can be exported as.
    Format {
        Events = "events",
        Junit = "junit",
        Csv = "csv",
        Html = "html",
    }
}

vocabulary! {
    /// What an insight is about.
    Topic {
        Drift = "drift",
        Flaky = "flaky",
        Slow = "slow",
    }
}

//! The parameters that lists take, in the groups from which `lists` puts each list together.

use super::Filter;
use super::parameter::{Kind, Parameter, add_boolean, add_choice};
use crate::model::access::AuditAction;
use crate::model::status::{RecapCheck, RunStatus, Source, Status, SubjectKind, Vocabulary};
use crate::model::time_input::Edge;

/// Parameters that lists take together.
pub(super) type Group = &'static [Parameter];

const MAX_RUNS_PER_SERIES: usize = 200;
pub const MAX_COUNTED: usize = 1_000_000;

const STATUS_CHOICE: Kind = Kind::Choice(Status::WORDS, |filter, word| add_choice(&mut filter.status, word));
const RUN_STATUS_CHOICE: Kind = Kind::Choice(RunStatus::WORDS, |filter, word| {
    add_choice(&mut filter.run_status, word)
});

pub(super) const RESULT_STATUS: Group = &[Parameter {
    name: "status",
    help: "The result's status",
    kind: STATUS_CHOICE,
}];

pub(super) const TASK_STATUS: Group = &[Parameter {
    name: "status",
    help: "A status that one of the task's results has",
    kind: STATUS_CHOICE,
}];

pub(super) const HOST_STATUS: Group = &[Parameter {
    name: "status",
    help: "The host's worst status in the run",
    kind: STATUS_CHOICE,
}];

pub(super) const FAILURE_STATUS: Group = &[Parameter {
    name: "status",
    help: "The failures to group; by default failed and unreachable",
    kind: STATUS_CHOICE,
}];

/// In a list of runs, the run's status is simply `status`.
pub(super) const STATUS_OF_RUN: Group = &[Parameter {
    name: "status",
    help: "The run's status",
    kind: RUN_STATUS_CHOICE,
}];

/// In other lists `status` is that of the list's own items, so the run's status needs a longer name.
pub(super) const RUN_STATUS: Group = &[Parameter {
    name: "run_status",
    help: "The run's status",
    kind: RUN_STATUS_CHOICE,
}];

pub(super) const TITLE: Group = &[Parameter {
    name: "title",
    help: "The run's name, or the end of the path of its playbook or of the file that it was imported from",
    kind: Kind::Pattern(|filter| &mut filter.title),
}];

pub(super) const HOST: Group = &[Parameter {
    name: "host",
    help: "Host name, such as web-*",
    kind: Kind::Pattern(|filter| &mut filter.host),
}];

pub(super) const CHANGED_HOST: Group = &[Parameter {
    name: "host",
    help: "The machine that is changed, which is the delegate if there is one",
    kind: Kind::Pattern(|filter| &mut filter.host),
}];

pub(super) const DELEGATE: Group = &[Parameter {
    name: "delegated_to",
    help: "A host that the task was delegated to",
    kind: Kind::Pattern(|filter| &mut filter.delegated_to),
}];

pub(super) const SUBJECT: Group = &[Parameter {
    name: "subject",
    help: "The path of a file, or the name of a package, service, user or group",
    kind: Kind::Pattern(|filter| &mut filter.subject),
}];

pub(super) const SUBJECT_KIND: Group = &[Parameter {
    name: "kind",
    help: "What kind of thing is changed",
    kind: Kind::Choice(SubjectKind::WORDS, |filter, word| {
        add_choice(&mut filter.subject_kind, word)
    }),
}];

pub(super) const GROUP: Group = &[Parameter {
    name: "group",
    help: "An inventory group that the host is in",
    kind: Kind::Pattern(|filter| &mut filter.group),
}];

pub(super) const FACT: Group = &[Parameter {
    name: "fact",
    help: "A fact and its latest value, such as ansible_kernel=6.1*; different facts must all match",
    kind: Kind::Fact,
}];

pub(super) const FACT_KEY: Group = &[Parameter {
    name: "key",
    help: "A fact's name, such as ansible_kernel",
    kind: Kind::Pattern(|filter| &mut filter.fact_keys),
}];

pub(super) const WITHIN: Group = &[Parameter {
    name: "within",
    help: "How lately a host must have completed the series, such as 7d; by default ever",
    kind: Kind::Time(Edge::Start, |filter| &mut filter.completed_since),
}];

pub(super) const SEARCH: Group = &[Parameter {
    name: "q",
    help: "Words, \"phrases\" and prefixes* in messages, output, item labels, task names and what was changed, or a pasted error",
    kind: Kind::Search,
}];

pub(super) const ORDER: Group = &[Parameter {
    name: "oldest_first",
    help: "Begin with the oldest",
    kind: Kind::Switch(|filter, is_on| filter.is_oldest_first = is_on),
}];

pub(super) const COUNTED: Group = &[Parameter {
    name: "count_up_to",
    help: "Where to stop counting results; by default 100 for words, 1000 if they find failures, 100000 for a paste",
    kind: Kind::Count(MAX_COUNTED, |filter| &mut filter.count_up_to),
}];

const TASK_NAME: Parameter = Parameter {
    name: "task",
    help: "Task name, with or without its role prefix, such as *nginx*",
    kind: Kind::Pattern(|filter| &mut filter.task),
};

pub(super) const OPEN_FAILURE: Group = &[
    TASK_NAME,
    Parameter {
        name: "status",
        help: "Whether the host failed or was unreachable",
        kind: STATUS_CHOICE,
    },
];

pub(super) const FAILING: Group = &[Parameter {
    name: "failing",
    help: "Only hosts with an open failure, each as the latest run that has one left it",
    kind: Kind::Switch(|filter, is_on| filter.only_failing = is_on),
}];

pub(super) const EXACT: Group = &[Parameter {
    name: "exact",
    help: "Match each name exactly and in full, with no wildcards",
    kind: Kind::Switch(set_names_exact),
}];

/// The switch also applies to the patterns that came before it.
fn set_names_exact(filter: &mut Filter, is_exact: bool) {
    filter.are_names_exact = is_exact;
    for parameter in [TITLE, HOST, DELEGATE, GROUP, FACT_KEY, SUBJECT, TASK, AUDIT_ENTRY, RUN]
        .into_iter()
        .flatten()
    {
        if let Kind::Pattern(field) = parameter.kind {
            for pattern in field(filter) {
                pattern.is_exact = is_exact;
            }
        }
    }
    for pattern in filter.facts.iter_mut().flat_map(|fact| &mut fact.values) {
        pattern.is_exact = is_exact;
    }
}

pub(super) const NOT_SEEN: Group = &[Parameter {
    name: "not_seen_since",
    help: "Only hosts whose latest run started before this time, such as 7d",
    kind: Kind::Time(Edge::Start, |filter| &mut filter.not_seen_since),
}];

pub(super) const RUNS_PER_SERIES: Group = &[Parameter {
    name: "runs",
    help: "How many of each series' latest runs to look at; by default 20",
    kind: Kind::Count(MAX_RUNS_PER_SERIES, |filter| &mut filter.runs),
}];

pub(super) const TASK_NUMBER: Group = &[Parameter {
    name: "task_number",
    help: "A task's number in its run",
    kind: Kind::Number(|filter| &mut filter.task_numbers),
}];

pub(super) const TASK_CHECK_MODE: Group = &[Parameter {
    name: "check_mode",
    help: "Whether the task is known to have been in check mode",
    kind: Kind::Choice(&["true", "false"], |filter, word| {
        add_boolean(&mut filter.task_check_mode, word)
    }),
}];

pub(super) const TASK: Group = &[
    TASK_NAME,
    Parameter {
        name: "role",
        help: "Role name",
        kind: Kind::Pattern(|filter| &mut filter.role),
    },
    Parameter {
        name: "action",
        help: "Module name, short or with its collection",
        kind: Kind::Pattern(|filter| &mut filter.action),
    },
];

pub(super) const AUDIT_ENTRY: Group = &[
    Parameter {
        name: "who",
        help: "The token, person or system user that did it",
        kind: Kind::Pattern(|filter| &mut filter.who),
    },
    Parameter {
        name: "action",
        help: "What was done",
        kind: Kind::Choice(AuditAction::WORDS, |filter, word| {
            add_choice(&mut filter.audit_action, word)
        }),
    },
    Parameter {
        name: "target",
        help: "What it was done to, such as 'run 42' or 'token *'",
        kind: Kind::Pattern(|filter| &mut filter.target),
    },
    Parameter {
        name: "team",
        help: "The team that it concerns",
        kind: Kind::Pattern(|filter| &mut filter.team),
    },
];

pub(super) const PERIOD: Group = &[
    Parameter {
        name: "since",
        help: "From this time on: 12h, 7d, 2024-05-01 or RFC 3339",
        kind: Kind::Time(Edge::Start, |filter| &mut filter.since),
    },
    Parameter {
        name: "until",
        help: "Before this time; a date includes its whole day",
        kind: Kind::Time(Edge::End, |filter| &mut filter.until),
    },
];

const SERIES_TEXT: Parameter = Parameter {
    name: "series",
    help: "The run's series: its name, or its playbook and inventory",
    kind: Kind::Pattern(|filter| &mut filter.series),
};

const SERIES_ID: Parameter = Parameter {
    name: "series_id",
    help: "The identity of the run's series",
    kind: Kind::Pattern(|filter| &mut filter.series_id),
};

pub(super) const TEAM: Parameter = Parameter {
    name: "team",
    help: "The run's team",
    kind: Kind::Pattern(|filter| &mut filter.team),
};

const ENVIRONMENT: Parameter = Parameter {
    name: "environment",
    help: "The environment that it ran on",
    kind: Kind::Pattern(|filter| &mut filter.environment),
};

const PLAYBOOK: Parameter = Parameter {
    name: "playbook",
    help: "The playbook's path, or the end of it",
    kind: Kind::Pattern(|filter| &mut filter.playbook),
};

const INVENTORY: Parameter = Parameter {
    name: "inventory",
    help: "An inventory's path, or the end of it",
    kind: Kind::Pattern(|filter| &mut filter.inventory),
};

/// These say which copy of the fleet is meant.
pub(super) const PLACE: Group = &[TEAM, ENVIRONMENT, INVENTORY];

/// These choose whole series, where the other filters on runs would choose some of a series' runs.
pub(super) const SERIES: Group = &[SERIES_TEXT, SERIES_ID, TEAM, ENVIRONMENT, PLAYBOOK, INVENTORY];

pub(super) const RUN: Group = &[
    SERIES_TEXT,
    SERIES_ID,
    TEAM,
    ENVIRONMENT,
    PLAYBOOK,
    INVENTORY,
    Parameter {
        name: "label",
        help: "A label of the run; when repeated, all must be there",
        kind: Kind::Pattern(|filter| &mut filter.labels),
    },
    Parameter {
        name: "user",
        help: "Who ran it",
        kind: Kind::Pattern(|filter| &mut filter.user),
    },
    Parameter {
        name: "actor",
        help: "The person who caused it",
        kind: Kind::Pattern(|filter| &mut filter.actor),
    },
    Parameter {
        name: "commit",
        help: "Its git commit, or the start of that",
        kind: Kind::Pattern(|filter| &mut filter.commit),
    },
    Parameter {
        name: "ci_url",
        help: "The address of its CI job",
        kind: Kind::Pattern(|filter| &mut filter.ci_url),
    },
    Parameter {
        name: "controller",
        help: "The machine it ran on",
        kind: Kind::Pattern(|filter| &mut filter.controller),
    },
    Parameter {
        name: "source",
        help: "How the run got here",
        kind: Kind::Choice(Source::WORDS, |filter, word| add_choice(&mut filter.source, word)),
    },
    Parameter {
        name: "check_mode",
        help: "Whether the run, or a listed task or result, was in check mode. Changes and insights leave those out unless asked",
        kind: Kind::Choice(&["true", "false"], |filter, word| {
            add_boolean(&mut filter.check_mode, word)
        }),
    },
    Parameter {
        name: "recap_check",
        help: "Whether its results add up to Ansible's recap",
        kind: Kind::Choice(RecapCheck::WORDS, |filter, word| {
            add_choice(&mut filter.recap_check, word)
        }),
    },
];

//! Filters, and the one table of parameters from which the API, its OpenAPI document and the CLI's flags are made.

use jiff::tz::TimeZone;

use super::search::Search;
use crate::model::limits::{FILTER_VALUE_BYTES, SEARCH_BYTES, VALUES_PER_FILTER};
use crate::model::run_metadata::DRY_SERIES;
use crate::model::status::{RecapCheck, RunStatus, Source, Status, Vocabulary};
use crate::model::time::{Edge, Time};

/// An empty list does not filter. A list means "any of", except `labels`, which means "all of".
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub searches: Vec<Search>,
    pub run_status: Vec<RunStatus>,
    pub series: Vec<String>,
    pub playbook: Vec<String>,
    pub inventory: Vec<String>,
    pub labels: Vec<String>,
    pub user: Vec<String>,
    pub controller: Vec<String>,
    pub source: Vec<Source>,
    pub check_mode: Vec<bool>,
    pub recap_check: Vec<RecapCheck>,
    pub host: Vec<String>,
    pub status: Vec<Status>,
    /// Leaves out what a task in check mode would have changed.
    pub only_real_changes: bool,
    pub task: Vec<String>,
    pub task_numbers: Vec<u32>,
    pub role: Vec<String>,
    pub action: Vec<String>,
    pub since: Option<Time>,
    /// Exclusive.
    pub until: Option<Time>,
    pub not_seen_since: Option<Time>,
    /// How many runs of each series an insight rests on.
    pub runs: Option<usize>,
}

impl Filter {
    pub fn asks_about_dry_runs(&self) -> bool {
        !self.check_mode.is_empty() || self.series.iter().any(|series| series.ends_with(DRY_SERIES))
    }
}

pub struct Parameter {
    pub name: &'static str,
    pub help: &'static str,
    pub kind: Kind,
}

pub enum Kind {
    /// Text in which `*` and `?` are wildcards.
    Pattern(fn(&mut Filter) -> &mut Vec<String>),
    Choice(&'static [&'static str], fn(&mut Filter, &str) -> Result<(), String>),
    Time(Edge, fn(&mut Filter) -> &mut Option<Time>),
    Search,
    /// Of a part of a run.
    Number(fn(&mut Filter) -> &mut Vec<u32>),
    /// From 1 up to the number given.
    Count(usize, fn(&mut Filter) -> &mut Option<usize>),
}

impl Parameter {
    pub fn apply(&self, filter: &mut Filter, value: &str) -> Result<(), String> {
        let longest = if matches!(self.kind, Kind::Search) {
            SEARCH_BYTES
        } else {
            FILTER_VALUE_BYTES
        };
        match self.kind {
            _ if value.is_empty() => return Err("the value is empty; leave the filter out instead".into()),
            _ if value.len() > longest => return Err(format!("longer than {longest} bytes")),
            Kind::Pattern(field) => add(field(filter), value.to_owned())?,
            Kind::Search => add(&mut filter.searches, Search::new(value))?,
            Kind::Number(field) => add(field(filter), count_up_to(u32::MAX as usize, value)? as u32)?,
            Kind::Count(most, field) => *field(filter) = Some(count_up_to(most, value)?),
            Kind::Choice(_, choose) => value.split(',').try_for_each(|word| choose(filter, word))?,
            Kind::Time(edge, field) => {
                let (time, chosen) = (Time::typed(value, edge, &TimeZone::UTC)?, field(filter));
                let widest = if matches!(edge, Edge::Start) {
                    Time::min
                } else {
                    Time::max
                };
                *chosen = Some(chosen.map_or(time, |other| widest(other, time)));
            }
        }
        Ok(())
    }
}

pub fn count_up_to(most: usize, value: &str) -> Result<usize, String> {
    let count = value.parse().ok().filter(|count| (1..=most).contains(count));
    count.ok_or_else(|| format!("{value:?} is not a number from 1 to {most}"))
}

fn add<T>(values: &mut Vec<T>, value: T) -> Result<(), String> {
    if values.len() == VALUES_PER_FILTER {
        return Err(format!("given more than {VALUES_PER_FILTER} times"));
    }
    values.push(value);
    Ok(())
}

fn include<T: PartialEq>(chosen: &mut Vec<T>, choice: T) {
    if !chosen.contains(&choice) {
        chosen.push(choice);
    }
}

fn choose<T: Vocabulary + PartialEq>(chosen: &mut Vec<T>, word: &str) -> Result<(), String> {
    T::from_word(word).map(|choice| include(chosen, choice))
}

fn choose_check_mode(filter: &mut Filter, word: &str) -> Result<(), String> {
    let choice = match word.to_ascii_lowercase().as_str() {
        "true" | "yes" | "1" => true,
        "false" | "no" | "0" => false,
        _ => return Err(format!("{word:?} is not true or false")),
    };
    include(&mut filter.check_mode, choice);
    Ok(())
}

const fn pattern(name: &'static str, help: &'static str, field: fn(&mut Filter) -> &mut Vec<String>) -> Parameter {
    Parameter {
        name,
        help,
        kind: Kind::Pattern(field),
    }
}

const fn run_status(name: &'static str) -> Parameter {
    let kind = Kind::Choice(RunStatus::WORDS, |filter, word| choose(&mut filter.run_status, word));
    Parameter {
        name,
        help: "The run's status",
        kind,
    }
}

const fn status(help: &'static str) -> Parameter {
    Parameter {
        name: "status",
        help,
        kind: Kind::Choice(Status::WORDS, |filter, word| choose(&mut filter.status, word)),
    }
}

const HOST: &[Parameter] = &[pattern("host", "Host name, such as web-*", |filter| &mut filter.host)];
const RESULT_STATUS: &[Parameter] = &[status("The result's status")];
const TASK_STATUS: &[Parameter] = &[status("A status that one of the task's results has")];
const HOST_STATUS: &[Parameter] = &[status("The host's worst status in the run")];
const STATUS_OF_RUN: &[Parameter] = &[run_status("status")];
const RUN_STATUS: &[Parameter] = &[run_status("run_status")];

const FAILURE_STATUS: &[Parameter] = &[status("The failures to group; by default failed and unreachable")];

const SEARCH: &[Parameter] = &[Parameter {
    name: "q",
    help: "Words, \"phrases\" and prefixes* in messages, output, item labels and task names",
    kind: Kind::Search,
}];

const NOT_SEEN: &[Parameter] = &[Parameter {
    name: "not_seen_since",
    help: "Only hosts whose latest run started before this time, such as 7d",
    kind: Kind::Time(Edge::Start, |filter| &mut filter.not_seen_since),
}];

const DEPTH: &[Parameter] = &[Parameter {
    name: "runs",
    help: "How many of each series' latest runs to look at; by default 20",
    kind: Kind::Count(200, |filter| &mut filter.runs),
}];

const TASK_NUMBER: &[Parameter] = &[Parameter {
    name: "task_number",
    help: "A task's number in its run",
    kind: Kind::Number(|filter| &mut filter.task_numbers),
}];
const TASK: &[Parameter] = &[
    pattern(
        "task",
        "Task name, with or without its role prefix, such as *nginx*",
        |filter| &mut filter.task,
    ),
    pattern("role", "Role name", |filter| &mut filter.role),
    pattern("action", "Module name, short or with its collection", |filter| {
        &mut filter.action
    }),
];

const PERIOD: &[Parameter] = &[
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

const RUN: &[Parameter] = &[
    pattern(
        "series",
        "The run's series: its name, or its playbook and inventory",
        |filter| &mut filter.series,
    ),
    pattern("playbook", "The playbook's path, or the end of it", |filter| {
        &mut filter.playbook
    }),
    pattern("inventory", "An inventory's path, or the end of it", |filter| {
        &mut filter.inventory
    }),
    pattern(
        "label",
        "A label of the run; when repeated, all must be there",
        |filter| &mut filter.labels,
    ),
    pattern("user", "Who ran it", |filter| &mut filter.user),
    pattern("controller", "The machine it ran on", |filter| &mut filter.controller),
    Parameter {
        name: "source",
        help: "How the run got here",
        kind: Kind::Choice(Source::WORDS, |filter, word| choose(&mut filter.source, word)),
    },
    Parameter {
        name: "check_mode",
        help: "Whether it is known to be a dry run. Changes and insights leave those out unless asked",
        kind: Kind::Choice(&["true", "false"], choose_check_mode),
    },
    Parameter {
        name: "recap_check",
        help: "Whether its results add up to Ansible's recap",
        kind: Kind::Choice(RecapCheck::WORDS, |filter, word| choose(&mut filter.recap_check, word)),
    },
];

/// A list, and so the parameters that it takes.
pub trait List: Send + Sync + 'static {
    const GROUPS: &[&[Parameter]];

    fn parameters() -> impl Iterator<Item = &'static Parameter> {
        Self::GROUPS.iter().copied().flatten()
    }
}

macro_rules! lists {
    ($($name:ident: $groups:expr;)+) => {$(
        pub struct $name;

        impl List for $name {
            const GROUPS: &[&[Parameter]] = &$groups;
        }
    )+};
}

lists! {
    Runs: [SEARCH, STATUS_OF_RUN, HOST, PERIOD, RUN];
    Results: [SEARCH, RESULT_STATUS, HOST, TASK, PERIOD, RUN_STATUS, RUN];
    Tasks: [TASK_STATUS, TASK, PERIOD, RUN_STATUS, RUN];
    RunsOfHost: [HOST_STATUS, PERIOD, RUN_STATUS, RUN];
    ChangesOfHost: [SEARCH, TASK, PERIOD, RUN_STATUS, RUN];
    StoryOfHost: [PERIOD, RUN_STATUS, RUN];
    Insights: [DEPTH, HOST, TASK, PERIOD, RUN];
    FailuresOfRun: [FAILURE_STATUS, HOST, TASK];
    Hosts: [HOST_STATUS, HOST, NOT_SEEN, PERIOD, RUN_STATUS, RUN];
    ResultsOfRun: [SEARCH, RESULT_STATUS, HOST, TASK, TASK_NUMBER, PERIOD];
    TasksOfRun: [TASK_STATUS, TASK, PERIOD];
    Grid: [TASK_STATUS, HOST, TASK];
    HostsOfRun: [HOST_STATUS, HOST];
    NextRun: [RUN];
    Unfiltered: [];
}

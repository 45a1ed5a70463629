//! Turns a filter into a WHERE clause. Users' text reaches the database only as parameters.
//!
//! The aliases are the same in every query: r runs, p plays, t tasks, k task_kinds, h run_hosts, x results.

use super::columns::COUNTS;
use crate::db::{Dialect, Value};
use crate::model::status::Status;
use crate::model::time::Time;
use crate::query::filter::Filter;

#[derive(Default)]
pub struct Conditions {
    parts: Vec<String>,
    pub parameters: Vec<Value>,
}

impl Conditions {
    pub fn bind(&mut self, value: impl Into<Value>) -> String {
        self.parameters.push(value.into());
        format!("?{}", self.parameters.len())
    }

    pub fn add(&mut self, condition: impl Into<String>) {
        self.parts.push(condition.into());
    }

    /// Adds `left ?`, such as `x.number > ?`, if there is a value.
    pub fn compare(&mut self, left: &str, value: Option<impl Into<Value>>) {
        if let Some(value) = value {
            let mark = self.bind(value);
            self.add(format!("{left} {mark}"));
        }
    }

    /// Rows that sort before `key` by two columns.
    pub fn before(&mut self, columns: &str, key: (i64, i64)) {
        let (first, second) = (self.bind(key.0), self.bind(key.1));
        self.add(format!("({columns}) < ({first}, {second})"));
    }

    /// The conditions so far, which are then forgotten. Their parameters stay.
    pub fn clause(&mut self) -> String {
        if self.parts.is_empty() {
            "TRUE".into()
        } else {
            std::mem::take(&mut self.parts).join(" AND ")
        }
    }

    /// Adds `query` with `{}` replaced by whatever `inner` adds, if it adds anything.
    pub fn within(&mut self, query: &str, inner: impl FnOnce(&mut Self)) {
        let outer = std::mem::take(&mut self.parts);
        inner(self);
        let clause = (!self.parts.is_empty()).then(|| query.replace("{}", &self.clause()));
        self.parts = outer;
        self.parts.extend(clause);
    }

    fn any<T>(&mut self, choices: &[T], mut condition: impl FnMut(&mut Self, &T) -> String) {
        if !choices.is_empty() {
            let alternatives: Vec<_> = choices.iter().map(|choice| condition(self, choice)).collect();
            self.add(format!("({})", alternatives.join(" OR ")));
        }
    }

    pub fn one_of<T: Copy + Into<Value>>(&mut self, column: &str, choices: &[T]) {
        self.any(choices, |this, &choice| format!("{column} = {}", this.bind(choice)));
    }

    /// One parameter holds all the numbers, so there may be any amount of them.
    pub fn among(&mut self, column: &str, numbers: impl IntoIterator<Item: ToString>, dialect: &Dialect) {
        let list = self.bind(
            numbers
                .into_iter()
                .map(|number| number.to_string())
                .collect::<Vec<_>>()
                .join(","),
        );
        self.add(format!("{column} IN ({})", dialect.numbers.replace("{}", &list)));
    }

    /// `before` and `after` are LIKE text around the pattern.
    fn like(&mut self, column: &str, before: &str, pattern: &str, after: &str) -> String {
        let literal = pattern.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_");
        let mark = self.bind(format!(
            "{before}{}{after}",
            literal.replace('*', "%").replace('?', "_")
        ));
        format!(r"{column} LIKE {mark} ESCAPE '\'")
    }

    /// Exact, and so able to use an index, unless the pattern has a wildcard.
    fn name(&mut self, column: &str, pattern: &str) -> String {
        if is_pattern(pattern) {
            self.like(column, "", pattern, "")
        } else {
            format!("{column} = {}", self.bind(pattern))
        }
    }

    /// The whole text, or its end after `separator`.
    fn ending(&mut self, column: &str, separator: &str, patterns: &[String]) {
        self.any(patterns, |this, pattern| {
            this.like(
                &format!("'{separator}' || {column}"),
                &format!("%{separator}"),
                pattern,
                "",
            )
        });
    }

    pub fn names(&mut self, column: &str, patterns: &[String]) {
        self.any(patterns, |this, pattern| this.name(column, pattern));
    }

    /// Rows of `table` that count a result with one of these statuses.
    pub fn counting(&mut self, table: &str, statuses: &[Status]) {
        self.any(statuses, |_, &status| {
            format!("{table}.{} > 0", COUNTS[status as usize])
        });
    }

    pub fn period(&mut self, time: &str, filter: &Filter) {
        self.compare(&format!("{time} >="), filter.since);
        self.compare(&format!("{time} <"), filter.until);
    }

    /// `time` may name the run's `{start}`, which stands in for a part that has no time of its own.
    pub fn period_in_run(&mut self, time: &str, run_start: Time, filter: &Filter) {
        if filter.since.or(filter.until).is_some() {
            let run_start = self.bind(run_start);
            self.period(&time.replace("{start}", &run_start), filter);
        }
    }

    /// The filters on a run's own row.
    pub fn run(&mut self, filter: &Filter) {
        self.add("r.id IS NOT NULL");
        self.one_of("r.status", &filter.run_status);
        self.one_of("r.source", &filter.source);
        self.one_of("r.recap_check", &filter.recap_check);
        self.one_of("coalesce(r.check_mode, 0)", &filter.check_mode);
        self.names("r.series", &filter.series);
        self.names("r.user_name", &filter.user);
        self.names("r.controller", &filter.controller);
        self.ending("r.playbook", "/", &filter.playbook);
        self.any(&filter.inventory, |this, pattern| {
            let pattern = pattern.trim_end_matches([',', '/']).replace(',', ",/");
            this.like("'/' || replace(r.inventory, ',', ',/') || ','", "%/", &pattern, ",%")
        });
        for pattern in &filter.labels {
            let label = self.name("l.label", pattern);
            self.add(format!(
                "EXISTS (SELECT 1 FROM run_labels l WHERE l.run_key = r.run_key AND {label})"
            ));
        }
    }

    /// `looked_up` has the numbers of the tasks whose kind passes the filter, if those are known.
    pub fn task(&mut self, looked_up: Option<&[u32]>, filter: &Filter, dialect: &Dialect) {
        self.one_of("t.number", &filter.task_numbers);
        match looked_up {
            Some(numbers) => self.among("t.number", numbers, dialect),
            None => self.kind(filter),
        }
    }

    pub fn kind(&mut self, filter: &Filter) {
        self.ending("k.name", " : ", &filter.task);
        self.ending("k.role", ".", &filter.role);
        // A playbook may say "copy" for ansible.builtin.copy, and so may a user.
        let builtin = |action: &String| action.strip_prefix("ansible.builtin.").map(str::to_owned);
        self.any(&filter.action, |this, action| {
            let as_given = this.like("'.' || k.action", "%.", action, "");
            builtin(action).map_or(as_given.clone(), |short| {
                format!("{as_given} OR {}", this.like("k.action", "", &short, ""))
            })
        });
    }
}

pub fn is_pattern(name: &str) -> bool {
    name.contains(['*', '?'])
}

//! A list's filters as flags, made from the same table as the API's parameters.

use std::marker::PhantomData;

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use jiff::tz::TimeZone;

use crate::client::Query;
use crate::model::time::Time;
use crate::query::filter::{Filter, Kind, List, Parameter};

pub struct Filters<L>(pub Query, PhantomData<L>);

impl<L: List> Args for Filters<L> {
    fn augment_args(command: Command) -> Command {
        command.args(L::parameters().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

fn flag(parameter: &'static Parameter) -> Arg {
    let check = move |value: &str| match parameter.kind {
        // A date means the user's day, which the daemon could not know.
        Kind::Time(edge, _) => Time::typed(value, edge, &TimeZone::system()).map(|time| time.to_string()),
        _ => parameter
            .apply(&mut Filter::default(), value)
            .map(|()| value.to_owned()),
    };
    let flag = Arg::new(parameter.name)
        .long(parameter.name.replace('_', "-"))
        .action(ArgAction::Append);
    let flag = flag
        .value_parser(check)
        .help_heading("Filters (repeat one for \"any of\")")
        .help(parameter.help);
    match parameter.kind {
        Kind::Pattern(_) => flag.value_name("PATTERN"),
        Kind::Time(..) => flag.value_name("TIME"),
        Kind::Search => flag.short('q').value_name("TEXT"),
        Kind::Count(..) | Kind::Number(_) => flag.value_name("NUMBER"),
        Kind::Choice(words, _) => flag
            .value_name("WORD")
            .help(format!("{}: {}", parameter.help, words.join(", "))),
    }
}

impl<L: List> FromArgMatches for Filters<L> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let values = |name| {
            matches
                .get_many::<String>(name)
                .into_iter()
                .flatten()
                .map(move |value| (name, value.clone()))
        };
        Ok(Self(
            L::parameters().flat_map(|parameter| values(parameter.name)).collect(),
            PhantomData,
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|updated| *self = updated)
    }
}

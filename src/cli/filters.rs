//! A list's filters as flags. They are made from the same table as the API's parameters, so the two cannot differ.

use std::error::Error;
use std::marker::PhantomData;

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use jiff::tz::TimeZone;

use crate::client::Query;
use crate::model::time_input::parse_time;
use crate::query::filter::{Filter, Kind, List, Parameter};

/// The filter flags of the list `L`. A command includes them with `#[command(flatten)]`.
pub struct Filters<L> {
    /// The flags that were given, as the API's query parameters.
    pub query: Query,
    list: PhantomData<L>,
}

impl<L: List> Args for Filters<L> {
    fn augment_args(command: Command) -> Command {
        command.args(L::parameters().map(flag_for))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<L: List> FromArgMatches for Filters<L> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut query = Query::new();
        for parameter in L::parameters() {
            for value in matches.get_many::<String>(parameter.name).unwrap_or_default() {
                query.push((parameter.name, value.clone()));
            }
        }
        Ok(Self {
            query,
            list: PhantomData,
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

/// Returns `check-mode` for the parameter `check_mode`.
pub fn flag_name(parameter_name: &str) -> String {
    parameter_name.replace('_', "-")
}

fn flag_for(parameter: &'static Parameter) -> Arg {
    let flag = Arg::new(parameter.name)
        .long(flag_name(parameter.name))
        .action(ArgAction::Append)
        .value_parser(move |value: &str| parse_value(parameter, value))
        .help_heading("Filters (repeat one for \"any of\")")
        .help(parameter.help);

    match parameter.kind {
        Kind::Pattern(..) => flag.value_name("PATTERN"),
        Kind::Switch(_) => flag.num_args(0).default_missing_value("true"),
        Kind::Time(..) => flag.value_name("TIME"),
        Kind::Search => flag.short('q').value_name("TEXT"),
        Kind::Fact => flag.value_name("KEY=PATTERN"),
        Kind::Count(..) | Kind::Number(..) => flag.value_name("NUMBER"),
        Kind::Choice(words, _) => {
            let help = format!("{}: {}", parameter.help, words.join(", "));
            flag.value_name("WORD").help(help)
        }
    }
}

/// Checks a flag's value as the API would, and returns the text to send for it.
fn parse_value(parameter: &Parameter, value: &str) -> Result<String, Box<dyn Error + Send + Sync>> {
    // A date means a day in the user's time zone. The daemon does not know that zone, so an exact time is sent.
    if let Kind::Time(edge, _) = parameter.kind {
        let time = parse_time(value, edge, &TimeZone::system())?;
        return Ok(time.to_string());
    }

    let mut unused_filter = Filter::default();
    parameter.add_to(&mut unused_filter, value)?;
    Ok(value.to_owned())
}

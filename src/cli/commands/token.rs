//! `playlog token`: makes, lists and revokes tokens. Only a digest is stored, so a token is shown just once.

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};

use crate::cli::target::{DatabaseFlag, open_existing, open_or_create};
use crate::cli::terminal::table::{Column, Table, cell};
use crate::cli::terminal::time::local_time;
use crate::cli::terminal::{print, print_json, print_message};
use crate::cli::usage::UsageError;
use crate::client::operator;
use crate::model::access::{Grant, NewToken, Team, Token as StoredToken};
use crate::model::naming::validate_naming;
use crate::model::retention::Age;
use crate::model::status::{Scope, Vocabulary};
use crate::model::time::Time;
use crate::phrasing::{age, plural};
use crate::store::Store;

const COLUMNS: &[Column] = &[
    Column::truncatable("NAME"),
    Column::whole("SCOPES"),
    Column::whole("TEAM"),
    Column::whole("CREATED"),
    Column::whole("EXPIRES"),
    Column::whole("LAST USED"),
];

#[derive(Args)]
pub struct Token {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    database: DatabaseFlag,
}

#[derive(Subcommand)]
enum Action {
    /// Make a token and print it. From then on every request needs one
    Create {
        name: String,
        /// write (send events and logs), read, or admin (everything); may be repeated
        #[arg(
            long = "scope",
            required = true,
            value_name = "SCOPE",
            value_delimiter = ',',
            value_parser = Scope::parse
        )]
        scopes: Vec<Scope>,
        /// Give its runs to this team, and let it see no others [default: it sees all runs]
        #[arg(long)]
        team: Option<Team>,
        /// Stop it from working after this long, such as 12h or 90d
        #[arg(long, value_name = "AGE")]
        expires: Option<Age>,
    },
    /// List the tokens, and when each was last used
    List {
        /// Print one object a line
        #[arg(long)]
        json: bool,
    },
    /// Stop a token from working, within a second
    Revoke {
        #[arg(required_unless_present = "person")]
        name: Option<String>,
        /// Instead revoke all the tokens that this person made, and sign them out
        #[arg(long, value_name = "NAME", conflicts_with = "name")]
        person: Option<String>,
    },
}

impl Token {
    pub fn run(self) -> Result<()> {
        let location = self.database.location()?;
        let store = match self.action {
            Action::Create { .. } => open_or_create(location)?,
            Action::List { .. } | Action::Revoke { .. } => open_existing(location)?,
        };

        match self.action {
            Action::Create {
                name,
                scopes,
                team,
                expires,
            } => {
                let settings = NewToken {
                    name,
                    grant: Grant { team, scopes },
                    expires_at: expires.map(|lifetime| lifetime.after(Time::now())),
                    owner: None,
                };
                create(&store, &settings)
            }
            Action::Revoke {
                person: Some(person), ..
            } => revoke_person(&store, &person),
            Action::Revoke { name, .. } => revoke(&store, &name.unwrap_or_default()),
            Action::List { json } => {
                let tokens = tokens_in_use(&store)?;
                if tokens.is_empty() {
                    print_message(format_args!("No tokens are in use in {}.", store.location()));
                    Ok(())
                } else if json {
                    print_as_json(&tokens)
                } else {
                    print_as_table(&tokens)
                }
            }
        }
    }
}

fn create(store: &Store, settings: &NewToken) -> Result<()> {
    // A token's name follows the same rules as a run's name.
    validate_naming(Some(&settings.name), &[]).map_err(UsageError::rejected)?;
    print(store.create_token(&operator(), settings)?)?;
    print_message(format_args!("This token is for a daemon on {}.", store.location()));
    Ok(())
}

fn revoke(store: &Store, name: &str) -> Result<()> {
    store.revoke_token(&operator(), name, |_| true)?;
    print_message(format_args!("Revoked {name:?}."));
    Ok(())
}

fn revoke_person(store: &Store, person: &str) -> Result<()> {
    let revoked = store.revoke_person(&operator(), person)?;
    ensure!(
        revoked.token_count > 0 || revoked.session_count > 0,
        "nobody named {person:?} has a token or a session; `playlog audit --action sign_in` shows the names"
    );
    print_message(format_args!(
        "Revoked {} and ended {} of {person:?}.",
        plural(revoked.token_count, "token"),
        plural(revoked.session_count, "session")
    ));
    Ok(())
}

fn tokens_in_use(store: &Store) -> Result<Vec<StoredToken>> {
    let mut tokens = store.tokens()?;
    tokens.retain(|token| token.revoked_at.is_none());
    Ok(tokens)
}

fn print_as_json(tokens: &[StoredToken]) -> Result<()> {
    for token in tokens {
        print_json(&serde_json::to_string(token)?)?;
    }
    Ok(())
}

fn print_as_table(tokens: &[StoredToken]) -> Result<()> {
    let mut table = Table::new(COLUMNS);
    for token in tokens {
        let NewToken {
            name,
            grant,
            expires_at,
            ..
        } = &token.settings;
        let scopes: Vec<String> = grant.scopes.iter().map(Scope::to_string).collect();
        let expiry = match expires_at {
            Some(_) if token.has_expired() => "expired".to_owned(),
            Some(time) => local_time(*time),
            None => "never".to_owned(),
        };
        table.add_row(vec![
            cell(name),
            cell(scopes.join(", ")),
            cell(grant.team.as_ref().map_or("(all)", Team::as_str)),
            cell(local_time(token.created_at)),
            cell(expiry),
            cell(token.last_used_at.map_or_else(|| "-".to_owned(), age)),
        ]);
    }
    table.print()?;
    Ok(())
}

//! `playlog token`: makes, lists and revokes tokens. Only a digest is stored, so a token is shown just once.

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};

use crate::cli::target::{DatabaseFlag, open_existing, open_or_create};
use crate::cli::terminal::table::{Column, Table, cell};
use crate::cli::terminal::time::local_time;
use crate::cli::terminal::{print, print_json, print_message};
use crate::cli::usage::UsageError;
use crate::model::access::{Token as StoredToken, new_token, token_digest};
use crate::model::run_metadata::validate_naming;
use crate::model::status::{Scope, Vocabulary};
use crate::store::Store;

const COLUMNS: &[Column] = &[
    Column::truncatable("NAME"),
    Column::whole("SCOPES"),
    Column::whole("CREATED"),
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
    },
    /// List the tokens' names and scopes
    List {
        /// Print one object a line
        #[arg(long)]
        json: bool,
    },
    /// Stop a token from working, within a second
    Revoke { name: String },
}

impl Token {
    pub fn run(self) -> Result<()> {
        let location = self.database.location()?;
        let store = match self.action {
            Action::Create { .. } => open_or_create(location)?,
            Action::List { .. } | Action::Revoke { .. } => open_existing(location)?,
        };

        match self.action {
            Action::Create { name, scopes } => create(&store, &name, &scopes),
            Action::Revoke { name } => revoke(&store, &name),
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

fn create(store: &Store, name: &str, scopes: &[Scope]) -> Result<()> {
    // A token's name follows the same rules as a run's name.
    validate_naming(Some(name), &[]).map_err(UsageError::rejected)?;

    let token = new_token();
    let was_added = store.add_token(name, scopes, &token_digest(&token))?;
    ensure!(was_added, "a token is already named {name:?}; revoke it first");
    print(token)?;
    Ok(())
}

fn revoke(store: &Store, name: &str) -> Result<()> {
    store.revoke_token(name)?;
    print_message(format_args!("Revoked {name:?}."));
    Ok(())
}

fn tokens_in_use(store: &Store) -> Result<Vec<StoredToken>> {
    let mut tokens = store.reader()?.tokens()?;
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
        let scopes: Vec<String> = token.scopes.iter().map(Scope::to_string).collect();
        table.add_row(vec![
            cell(&token.name),
            cell(scopes.join(", ")),
            cell(local_time(token.created_at)),
        ]);
    }
    table.print()?;
    Ok(())
}

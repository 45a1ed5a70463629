//! `playlog token`: makes, lists and revokes tokens. One is shown only when it is made.

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};

use crate::cli::Usage;
use crate::cli::output::{self, Rows, cell, print, say};
use crate::cli::target::DatabaseFlag;
use crate::model::access::{new_token, token_digest};
use crate::model::run_metadata::check_naming;
use crate::model::status::{Scope, Vocabulary};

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
        #[arg(long = "scope", required = true, value_name = "SCOPE", value_delimiter = ',', value_parser = Scope::from_word)]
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
        let store = self.database.open(matches!(self.action, Action::Create { .. }))?;
        match self.action {
            Action::Create { name, scopes } => {
                check_naming(Some(&name), &[]).map_err(Usage)?;
                let token = new_token();
                ensure!(
                    store.add_token(&name, &scopes, &token_digest(&token))?,
                    "a token is already named {name:?}; revoke it first"
                );
                print(token)?;
            }
            Action::Revoke { name } => {
                store.revoke_token(&name)?;
                say(format_args!("Revoked {name:?}."));
            }
            Action::List { json } => {
                let (tokens, mut rows) = (
                    store.reader()?.tokens()?,
                    Rows::new(&["NAME", "SCOPES", "CREATED"], &["NAME"]),
                );
                let in_use: Vec<_> = tokens.iter().filter(|token| token.revoked_at.is_none()).collect();
                for token in &in_use {
                    let scopes: Vec<_> = token.scopes.iter().map(|scope| scope.word()).collect();
                    rows.add([
                        cell(&token.name),
                        cell(scopes.join(", ")),
                        cell(output::local_time(token.created_at)),
                    ]);
                }
                match () {
                    () if in_use.is_empty() => say(format_args!("No tokens are in use in {}.", store.location())),
                    () if json => in_use
                        .iter()
                        .try_for_each(|token| output::print_json(&serde_json::json!(token).to_string()))?,
                    () => rows.print()?,
                }
            }
        }
        Ok(())
    }
}

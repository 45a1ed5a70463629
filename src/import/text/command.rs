//! What an echoed `ansible` or `ansible-playbook` command line says about the runs that follow it.

use std::collections::VecDeque;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::run_metadata::RunMetadata;

#[derive(Default)]
pub struct Command {
    pub metadata: RunMetadata,
    pub playbooks: VecDeque<String>,
    /// An ad-hoc command's module.
    pub module: Option<String>,
    /// False for `ansible-galaxy`, `--syntax-check` and the like, whose errors are not runs.
    pub runs_tasks: bool,
}

/// Short options that take a value.
const SHORT_WITH_VALUE: &str = "ilteumacfTMBP";
const LONG_WITHOUT_VALUE: [&str; 6] = ["--check", "--diff", "--become", "--verbose", "--step", "--one-line"];

/// Finds a command after a prompt or a program's "Executing". In a `log_path` record it stands alone, with its path.
pub fn parse(line: &str) -> Option<Command> {
    static ECHO: LazyLock<Regex> = LazyLock::new(|| {
        let lead = r"(?:^|[\]\w~/)] ?)[$#%] |^\++ |^##\[(?:group\]Run |command\])|^\[command\]|^Executing(?: Ansible)?: |^PS .*> |❯ ";
        let before = r"(?:(?:sudo|time|env|exec|\w+=\S*|(?:uv|poetry|pipenv) run) +)*";
        Regex::new(&format!(
            r"(?:(?:{lead}) *{before}(?:\S*/)?|^/\S*/)ansible(?<tool>-[a-z]+)? +(?<arguments>\S.*)"
        ))
        .unwrap()
    });
    let found = ECHO.captures(line)?;
    let tool = found.name("tool").map_or("", |tool| tool.as_str());
    let words = shlex::split(&found["arguments"]).filter(|_| !line.contains('\u{fffd}'));
    let lists = |word: &str| word.starts_with("--list-") || ["--syntax-check", "--version", "--help"].contains(&word);
    let runs_tasks = matches!(tool, "" | "-playbook" | "-pull") && !found["arguments"].split(' ').any(lists);
    let mut command = Command {
        runs_tasks,
        ..Command::default()
    };
    if let Some(words) = words.filter(|_| runs_tasks && tool != "-pull") {
        command.read(words);
    }
    match (tool, &command.module) {
        // Prose under a Markdown heading looks like this too.
        ("", None) => None,
        ("", _) => Some(Command {
            playbooks: VecDeque::new(),
            ..command
        }),
        _ => Some(Command {
            module: None,
            ..command
        }),
    }
}

impl Command {
    fn read(&mut self, words: Vec<String>) {
        let is_whole = !words.iter().any(|word| word.contains('$'));
        self.metadata.check_mode = is_whole.then_some(false);
        let mut words = words
            .into_iter()
            .take_while(|word| !word.starts_with(['|', '>', '<', ';', '&']) && !word.starts_with("2>"));
        while let Some(word) = words.next() {
            let (option, attached) = match word.strip_prefix('-') {
                None => {
                    let is_playbook = (word.ends_with(".yml") || word.ends_with(".yaml")) && !word.contains('$');
                    self.playbooks.extend(is_playbook.then_some(word));
                    continue;
                }
                Some(long) if long.starts_with('-') => {
                    if word == "--check" {
                        self.metadata.check_mode = Some(true);
                    }
                    if LONG_WITHOUT_VALUE.contains(&&*word)
                        || ["--ask-", "--force", "--flush"]
                            .iter()
                            .any(|start| word.starts_with(start))
                    {
                        continue;
                    }
                    word.split_once('=')
                        .map_or((&*word, None), |(option, value)| (option, Some(value)))
                }
                Some(letters) => {
                    let valued = letters.find(|letter| SHORT_WITH_VALUE.contains(letter));
                    if letters[..valued.unwrap_or(letters.len())].contains('C') {
                        self.metadata.check_mode = Some(true);
                    }
                    let Some(at) = valued else { continue };
                    (
                        &letters[at..=at],
                        Some(&letters[at + 1..]).filter(|value| !value.is_empty()),
                    )
                }
            };
            if let Some(value) = attached.map(str::to_owned).or_else(|| words.next()) {
                self.set(option, value);
            }
        }
    }

    fn set(&mut self, option: &str, value: String) {
        let metadata = &mut self.metadata;
        let list = || value.split(',').map(|tag| tag.trim().to_owned());
        match option {
            "a" | "--args" => drop(self.module.get_or_insert_with(|| "command".into())),
            // A shell variable's value is not in the log.
            _ if value.contains('$') => {}
            "i" | "--inventory" | "--inventory-file" => {
                metadata.inventory = Some(
                    metadata
                        .inventory
                        .take()
                        .map_or(value.clone(), |earlier| format!("{earlier},{value}")),
                );
            }
            "l" | "--limit" => metadata.host_limit = Some(value),
            "t" | "--tags" => metadata.tags.get_or_insert_default().extend(list()),
            "--skip-tags" => metadata.skip_tags.get_or_insert_default().extend(list()),
            "m" | "--module-name" => self.module = Some(value),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_told_from_playbooks() {
        let line = "ops@ctl:~$ sudo ansible-playbook -bCi prod.yml -e @vars.yml --tags=a,b site.yml --diff db.yaml | tee x.yml";
        let Command {
            metadata, playbooks, ..
        } = parse(line).unwrap();
        assert_eq!(playbooks, ["site.yml", "db.yaml"]);
        assert_eq!(
            (metadata.inventory.unwrap(), metadata.check_mode),
            ("prod.yml".into(), Some(true))
        );
        assert_eq!(metadata.tags.unwrap(), ["a", "b"]);
    }

    #[test]
    fn prose_and_listings_are_not_runs() {
        assert!(parse("# ansible is installed by the next step").is_none());
        assert!(parse("Then run ansible-playbook site.yml").is_none());
        assert!(!parse("+ ansible-playbook site.yml --syntax-check").unwrap().runs_tasks);
    }
}

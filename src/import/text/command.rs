//! Reads what an echoed `ansible` or `ansible-playbook` command line says about the runs that follow it.

use std::collections::VecDeque;

use super::colours::EDIT_MARK;
use crate::model::fixed_regex::FixedRegex;
use crate::model::run_metadata::RunMetadata;

/// Matches a command of Ansible's as a log shows it, such as `ops@ctl:~$ sudo ansible-playbook site.yml`.
static ECHOED_COMMAND: FixedRegex = FixedRegex::new(
    r"(?x)
    (?:
        (?: (?:^|[\]\w~/)]\ ?)[$\#%]\                   # a shell prompt
          | ^\++\                                       # the trace of set -x
          | ^\#\#\[(?:group\]Run\ |command\])           # GitHub Actions and Azure Pipelines
          | ^\[command\]
          | ^Executing(?:\ Ansible)?:\                  # Packer and Terraform
          | ^PS\ .*>\                                   # PowerShell
          | ❯\                                          # a themed prompt
        )
        \ *
        (?:(?:sudo|time|env|exec|\w+=\S*|(?:uv|poetry|pipenv)\ run)\ +)*
        (?:\S*/)?
      | ^/\S*/                                          # log_path has no prompt, but the program's full path
    )
    ansible(?<tool>-[a-z]+)?\ +(?<arguments>\S.*)",
);

/// Matches up to the first of `|&;<>` that is not quoted. Wrappers that use no shell print `web:&prod` without quotes.
static UP_TO_OPERATOR: FixedRegex =
    FixedRegex::new(r#"(?x) ^(?: '[^']*' | "(?:[^"\\]|\\.)*" | \\. | [:,]& | [^|&;<>] )*"#);

const SHORT_OPTIONS_WITH_VALUE: &str = "ilteumacfTMBP";
/// Any long option that is not in these two lists is taken to have a value.
const LONG_FLAGS: [&str; 6] = ["--check", "--diff", "--become", "--verbose", "--step", "--one-line"];
const LONG_FLAG_PREFIXES: [&str; 3] = ["--ask-", "--force", "--flush"];

#[derive(Default)]
pub struct Command {
    pub metadata: RunMetadata,
    /// The playbooks whose runs have not begun yet.
    pub playbooks: VecDeque<String>,
    /// The module of an ad-hoc command.
    pub module: Option<String>,
    /// This is false for `ansible-galaxy`, `--syntax-check` and the like, whose errors are not runs.
    pub runs_tasks: bool,
}

/// An option that takes a value. The value is here if it was in the same word, as in `--tags=web` or `-tweb`.
struct ValueOption<'a> {
    name: &'a str,
    attached_value: Option<&'a str>,
}

impl Command {
    /// Returns `None` if the line does not echo a command of Ansible's.
    pub fn parse(line: &str) -> Option<Self> {
        let found = ECHOED_COMMAND.captures(line)?;
        let tool = found.name("tool").map_or("", |tool| tool.as_str());
        let arguments = before_shell_operator(&found["arguments"]);

        let mut command = Self {
            runs_tasks: matches!(tool, "" | "-playbook" | "-pull") && !arguments.split(' ').any(prevents_run),
            ..Self::default()
        };
        // The options of `ansible-pull` have other meanings, and a line that was edited does not show what was run.
        let has_readable_arguments = command.runs_tasks && tool != "-pull" && !line.contains(EDIT_MARK);
        if has_readable_arguments && let Some(words) = shlex::split(arguments) {
            command.read_arguments(words);
        }

        let is_ad_hoc = tool.is_empty();
        if !is_ad_hoc {
            command.module = None;
            return Some(command);
        }
        command.playbooks.clear();
        // Without a module it may be a Markdown heading, such as "# ansible is installed next".
        command.module.is_some().then_some(command)
    }

    fn read_arguments(&mut self, words: Vec<String>) {
        // A flag is known to be off only if no shell variable could hide it.
        if !words.iter().any(|word| has_shell_variable(word)) {
            self.metadata.check_mode = Some(false);
            self.metadata.step = Some(false);
        }

        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            let Some(option) = self.read_word(&word) else {
                continue;
            };
            let value = match option.attached_value {
                Some(value) => Some(value.to_owned()),
                None => words.next(),
            };
            if let Some(value) = value {
                self.set_option(option.name, value);
            }
        }
    }

    /// Reads a playbook or a flag. If the word is an option that takes a value, returns it to the caller instead.
    fn read_word<'a>(&mut self, word: &'a str) -> Option<ValueOption<'a>> {
        if word.starts_with("--") {
            return self.read_long_option(word);
        }
        if let Some(letters) = word.strip_prefix('-') {
            return self.read_short_options(letters);
        }
        let is_yaml = word.ends_with(".yml") || word.ends_with(".yaml");
        if is_yaml && !has_shell_variable(word) {
            self.playbooks.push_back(word.to_owned());
        }
        None
    }

    fn read_long_option<'a>(&mut self, word: &'a str) -> Option<ValueOption<'a>> {
        if word == "--check" {
            self.metadata.check_mode = Some(true);
        }
        if word == "--step" {
            self.metadata.step = Some(true);
        }
        if LONG_FLAGS.contains(&word) || LONG_FLAG_PREFIXES.iter().any(|prefix| word.starts_with(prefix)) {
            return None;
        }
        let (name, attached_value) = match word.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (word, None),
        };
        Some(ValueOption { name, attached_value })
    }

    /// Reads a group such as the `bCi` of `-bCi prod`: any number of flags, and then at most one option with a value.
    fn read_short_options<'a>(&mut self, letters: &'a str) -> Option<ValueOption<'a>> {
        let flag_count = letters.find(|letter| SHORT_OPTIONS_WITH_VALUE.contains(letter));
        let (flags, rest) = letters.split_at(flag_count.unwrap_or(letters.len()));
        if flags.contains('C') {
            self.metadata.check_mode = Some(true);
        }

        let (name, value) = rest.split_at_checked(1)?;
        let attached_value = if value.is_empty() { None } else { Some(value) };
        Some(ValueOption { name, attached_value })
    }

    /// `name` is a short option's letter, or a long option with its dashes.
    fn set_option(&mut self, name: &str, value: String) {
        if matches!(name, "a" | "--args") {
            // An ad-hoc command that has arguments and names no module uses `command`.
            self.module.get_or_insert_with(|| "command".to_owned());
            return;
        }
        if has_shell_variable(&value) {
            return;
        }

        let metadata = &mut self.metadata;
        match name {
            "i" | "--inventory" | "--inventory-file" => match &metadata.inventory {
                Some(earlier) => metadata.inventory = Some(format!("{earlier},{value}")),
                None => metadata.inventory = Some(value),
            },
            "l" | "--limit" => metadata.host_limit = Some(value),
            "t" | "--tags" => metadata.tags.get_or_insert_default().extend(split_tags(&value)),
            "--skip-tags" => metadata.skip_tags.get_or_insert_default().extend(split_tags(&value)),
            "--start-at-task" => metadata.start_at_task = Some(value),
            "m" | "--module-name" => self.module = Some(value),
            _ => {}
        }
    }
}

/// Whether this option makes Ansible print something instead of running tasks.
fn prevents_run(word: &str) -> bool {
    word.starts_with("--list-") || matches!(word, "--syntax-check" | "--version" | "--help")
}

/// The value of a shell variable is not in the log.
fn has_shell_variable(word: &str) -> bool {
    word.contains('$')
}

/// The text up to a pipe, a redirection or the next command. No space need come before those, as in `--check; echo`.
fn before_shell_operator(text: &str) -> &str {
    UP_TO_OPERATOR.find(text).map_or(text, |found| found.as_str())
}

fn split_tags(list: &str) -> impl Iterator<Item = String> {
    list.split(',').map(|tag| tag.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_values_of_options_are_not_playbooks() {
        let line = "ops@ctl:~$ sudo ansible-playbook -bCi prod.yml -e @vars.yml --tags=a,b site.yml --diff db.yaml | tee x.yml";
        let command = Command::parse(line).unwrap();
        assert_eq!(command.playbooks, ["site.yml", "db.yaml"]);
        assert_eq!(command.metadata.inventory.unwrap(), "prod.yml");
        assert_eq!(command.metadata.check_mode, Some(true));
        assert_eq!(command.metadata.tags.unwrap(), ["a", "b"]);
    }

    #[test]
    fn a_command_ends_at_an_operator_that_is_not_quoted() {
        for (arguments, is_dry) in [
            ("site.yml --check; echo done", true),
            ("site.yml --check|tee log", true),
            ("site.yml -C>log 2>&1", true),
            ("site.yml --check&& ansible-playbook db.yml", true),
            ("site.yml; ansible-playbook db.yml --check", false),
            ("site.yml 2>log; echo $? it's over", false),
            (r#"-e 'a=b;c' -e "d=\"|\"" -e f=\; -l web:&prod site.yml --check"#, true),
        ] {
            let command = Command::parse(&format!("$ ansible-playbook {arguments}")).unwrap();
            assert_eq!(command.metadata.check_mode, Some(is_dry), "{arguments}");
            assert_eq!(command.playbooks, ["site.yml"], "{arguments}");
        }
    }

    #[test]
    fn a_command_is_found_after_each_kind_of_prompt() {
        for prompt in [
            "$ ",
            "[root@ctl ~]# ",
            "ctl ~ % ",
            "++ ",
            "##[group]Run ",
            "##[command]",
            "[command]/usr/bin/",
            "Executing Ansible: ",
            r"PS C:\> ",
            "~/site ❯ A=1 uv run ",
            "/usr/bin/",
        ] {
            let command = Command::parse(&format!("{prompt}ansible-playbook site.yml")).expect(prompt);
            assert_eq!(command.playbooks, ["site.yml"]);
        }
    }

    #[test]
    fn prose_and_listings_are_not_runs() {
        assert!(Command::parse("# ansible is installed by the next step").is_none());
        assert!(Command::parse("Then run ansible-playbook site.yml").is_none());

        let syntax_check = Command::parse("+ ansible-playbook site.yml --syntax-check").unwrap();
        assert!(!syntax_check.runs_tasks);
    }
}

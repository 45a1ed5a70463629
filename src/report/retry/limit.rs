//! Writes hosts' names so that Ansible's `--limit` selects those hosts and no others.

/// Ansible takes a pattern that is a host's very name for that host, unless it begins with one of these.
const OPERATORS: [char; 4] = ['!', '&', '@', '~'];

/// A name that Ansible would misread becomes a regular expression that matches only it.
pub fn limit_pattern(name: &str) -> String {
    let is_misread = name.starts_with(OPERATORS) || name.contains(',') || name.trim() != name;
    if !is_misread && !name.contains(char::is_control) {
        return name.to_owned();
    }
    let mut pattern = "~".to_owned();
    for character in name.chars() {
        if character.is_ascii_alphanumeric() {
            pattern.push(character);
        } else {
            pattern += &format!(r"\U{:08x}", u32::from(character));
        }
    }
    pattern + r"\Z"
}

pub fn limit_of(names: &[String]) -> String {
    let patterns: Vec<_> = names.iter().map(|name| limit_pattern(name)).collect();
    let limit = patterns.join(",");
    // Without any comma, Ansible splits a limit at colons and spaces.
    if !limit.contains(',') && limit.contains([':', ' ', '[']) {
        return limit + ",";
    }
    limit
}

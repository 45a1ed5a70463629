//! Checks a name and labels that a user gave. Unlike those in events they can be refused, as the user sees the error.

use super::limits::{MAX_LABELS_PER_RUN, MAX_NAME_BYTES};

#[derive(Debug, thiserror::Error)]
pub enum NamingError {
    #[error("a run takes at most {MAX_LABELS_PER_RUN} labels")]
    TooManyLabels,
    #[error("a name must have 1 to {MAX_NAME_BYTES} bytes")]
    NameLength,
    #[error("a label must have 1 to {MAX_NAME_BYTES} bytes")]
    LabelLength,
}

pub fn validate_naming(name: Option<&str>, labels: &[String]) -> Result<(), NamingError> {
    if labels.len() > MAX_LABELS_PER_RUN {
        return Err(NamingError::TooManyLabels);
    }
    if name.is_some_and(is_blank_or_too_long) {
        return Err(NamingError::NameLength);
    }
    if labels.iter().any(|label| is_blank_or_too_long(label)) {
        return Err(NamingError::LabelLength);
    }
    Ok(())
}

fn is_blank_or_too_long(text: &str) -> bool {
    text.trim().is_empty() || text.len() > MAX_NAME_BYTES
}

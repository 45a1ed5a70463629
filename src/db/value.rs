//! The four kinds of value that both databases keep alike.

use super::{Error, Result};

/// PostgreSQL refuses NUL in text, so both databases store it as this noncharacter and a `0`.
const ESCAPE: char = '\u{FDD0}';

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Int(i64),
    /// In stored form. Build it with `From`.
    Text(String),
    Blob(Vec<u8>),
}

/// An array of [`Value`]s from anything that converts.
macro_rules! values {
    ($($value:expr),* $(,)?) => { [$($crate::db::Value::from($value)),*] };
}
pub(crate) use values;

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Int(number)
    }
}

impl From<u32> for Value {
    fn from(number: u32) -> Self {
        Self::Int(number.into())
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Int(flag.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        if !text.contains('\0') && !text.contains(ESCAPE) {
            return Self::Text(text);
        }
        Self::Text(
            text.replace(ESCAPE, &format!("{ESCAPE}1"))
                .replace('\0', &format!("{ESCAPE}0")),
        )
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&[u8]> for Value {
    fn from(bytes: &[u8]) -> Self {
        Self::Blob(bytes.to_vec())
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

pub trait FromValue: Sized {
    fn from_value(value: Value) -> Result<Self>;
}

fn mismatch(expected: &str) -> Error {
    Error::Failed(format!("the database holds something else where {expected} should be"))
}

impl FromValue for i64 {
    fn from_value(value: Value) -> Result<Self> {
        if let Value::Int(number) = value {
            Ok(number)
        } else {
            Err(mismatch("a number"))
        }
    }
}

impl FromValue for u32 {
    fn from_value(value: Value) -> Result<Self> {
        i64::from_value(value)?.try_into().map_err(|_| mismatch("a count"))
    }
}

impl FromValue for bool {
    fn from_value(value: Value) -> Result<Self> {
        Ok(i64::from_value(value)? != 0)
    }
}

impl FromValue for String {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Text(text) if text.contains(ESCAPE) => Ok(text
                .replace(&format!("{ESCAPE}0"), "\0")
                .replace(&format!("{ESCAPE}1"), &ESCAPE.to_string())),
            Value::Text(text) => Ok(text),
            _ => Err(mismatch("text")),
        }
    }
}

impl FromValue for Vec<u8> {
    fn from_value(value: Value) -> Result<Self> {
        if let Value::Blob(bytes) = value {
            Ok(bytes)
        } else {
            Err(mismatch("bytes"))
        }
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value) -> Result<Self> {
        if value == Value::Null {
            Ok(None)
        } else {
            T::from_value(value).map(Some)
        }
    }
}

/// A row whose columns are taken in order.
pub struct Row(std::vec::IntoIter<Value>);

impl Row {
    pub(super) fn new(values: Vec<Value>) -> Self {
        Self(values.into_iter())
    }

    pub fn take<T: FromValue>(&mut self) -> Result<T> {
        T::from_value(self.0.next().ok_or_else(|| mismatch("another column"))?)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_is_stored_without_nul_and_read_back_whole(text in "[\\x00\u{FDD0}01a]{0,8}") {
            let stored = Value::from(text.as_str());
            prop_assert!(matches!(&stored, Value::Text(form) if !form.contains('\0')));
            prop_assert_eq!(String::from_value(stored).unwrap(), text);
        }
    }
}

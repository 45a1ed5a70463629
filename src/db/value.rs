//! The four kinds of value that both databases keep alike, and their conversions from and to Rust's types.

use super::error::{Error, Result};

/// PostgreSQL refuses NUL in text, so both databases store an escape for it. The escape begins with a character that
/// Unicode sets aside for a program's own use, and that character is escaped too.
const ESCAPE: &str = "\u{FDD0}";
const ESCAPED_NUL: &str = "\u{FDD0}0";
const ESCAPED_ESCAPE: &str = "\u{FDD0}1";

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Int(i64),
    /// The text as it is stored, with its escapes. Build it with `From`.
    Text(String),
    Blob(Vec<u8>),
}

/// Makes an array of [`Value`]s, for a statement's parameters.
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
        Self::Text(text.replace(ESCAPE, ESCAPED_ESCAPE).replace('\0', ESCAPED_NUL))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Vec<u8>> for Value {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Blob(bytes)
    }
}

impl<const LENGTH: usize> From<[u8; LENGTH]> for Value {
    fn from(bytes: [u8; LENGTH]) -> Self {
        Self::Blob(bytes.to_vec())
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

/// A type that one column can be read into.
pub trait FromValue: Sized {
    fn from_value(value: Value) -> Result<Self>;
}

impl FromValue for i64 {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Int(number) => Ok(number),
            _ => Err(Error::WrongType { expected: "a number" }),
        }
    }
}

impl FromValue for u32 {
    fn from_value(value: Value) -> Result<Self> {
        let number = i64::from_value(value)?;
        Self::try_from(number).map_err(|_| Error::WrongType { expected: "a count" })
    }
}

/// Any number but zero is true, so `count(*)` can be read as whether there is a row.
impl FromValue for bool {
    fn from_value(value: Value) -> Result<Self> {
        Ok(i64::from_value(value)? != 0)
    }
}

impl FromValue for String {
    fn from_value(value: Value) -> Result<Self> {
        let Value::Text(text) = value else {
            return Err(Error::WrongType { expected: "text" });
        };
        if !text.contains(ESCAPE) {
            return Ok(text);
        }
        Ok(text.replace(ESCAPED_NUL, "\0").replace(ESCAPED_ESCAPE, ESCAPE))
    }
}

impl FromValue for Vec<u8> {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Blob(bytes) => Ok(bytes),
            _ => Err(Error::WrongType { expected: "bytes" }),
        }
    }
}

impl<const LENGTH: usize> FromValue for [u8; LENGTH] {
    fn from_value(value: Value) -> Result<Self> {
        let bytes = Vec::<u8>::from_value(value)?;
        Self::try_from(bytes.as_slice()).map_err(Error::damaged)
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Null => Ok(None),
            other => Ok(Some(T::from_value(other)?)),
        }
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

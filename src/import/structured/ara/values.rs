//! The forms in which ARA stores its times and its compressed values.

use std::io::Read;

use flate2::read::ZlibDecoder;
use jiff::tz::TimeZone;
use serde_json::Value;

use super::objects::AraTime;
use crate::db::{self, FromValue};
use crate::import::error::AraError;
use crate::import::python_json::parse_value;
use crate::model::limits::MIB;

/// Only this much of one value is decompressed.
const MAX_VALUE_BYTES: u64 = 64 * MIB as u64;

/// A time is stored as text in UTC. A column that holds no valid time is read as null.
pub fn stored_time(text: Option<&str>) -> AraTime {
    let parsed = text.and_then(|text| AraTime::parse(text, &TimeZone::UTC).ok());
    parsed.unwrap_or_default()
}

/// Text or JSON that is compressed with zlib. It is empty if the column is null.
pub struct Compressed(Vec<u8>);

impl FromValue for Compressed {
    fn from_value(value: db::Value) -> db::Result<Self> {
        let bytes = Option::<Vec<u8>>::from_value(value)?;
        Ok(Self(bytes.unwrap_or_default()))
    }
}

impl Compressed {
    pub fn to_text(&self) -> Result<String, AraError> {
        if self.0.is_empty() {
            return Ok(String::new());
        }
        let mut decoder = ZlibDecoder::new(self.0.as_slice()).take(MAX_VALUE_BYTES);
        let mut bytes = Vec::new();
        decoder.read_to_end(&mut bytes).map_err(AraError::DamagedValue)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn to_json(&self) -> Result<Value, AraError> {
        Ok(parse_value(&self.to_text()?))
    }
}

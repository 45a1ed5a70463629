//! The forms in which ARA stores its times and its compressed values.

use std::io::Read;

use flate2::read::ZlibDecoder;
use serde_json::Value;

use crate::db::{self, FromValue};
use crate::import::error::AraError;
use crate::import::json_scanner::JsonScanner;
use crate::import::payload::Payload;
use crate::import::structured::fields::parse_utc;
use crate::model::limits::MIB;
use crate::model::time::Time;

/// Only this much of one value is decompressed.
const MAX_VALUE_BYTES: u64 = 64 * MIB as u64;

/// A time that is stored as text in UTC. It is `None` if the column is null or holds no valid time.
#[derive(Clone, Copy)]
pub struct StoredTime(pub Option<Time>);

impl FromValue for StoredTime {
    fn from_value(value: db::Value) -> db::Result<Self> {
        let text = Option::<String>::from_value(value)?;
        Ok(Self(text.as_deref().and_then(parse_utc)))
    }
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

    /// An object that cannot be parsed keeps the few fields that say what happened. Any other invalid JSON is null.
    pub fn to_json(&self) -> Result<Value, AraError> {
        let text = self.to_text()?;
        if !text.starts_with('{') {
            return Ok(serde_json::from_str(&text).unwrap_or_default());
        }

        // The scanner replaces the `NaN` and `Infinity` that Python writes.
        let mut compact = Vec::new();
        JsonScanner::default().scan(&text, &mut compact);
        if let Ok(value) = serde_json::from_slice(&compact) {
            return Ok(value);
        }
        let partial = Payload::from_json(compact);
        Ok(serde_json::from_str(partial.text()).unwrap_or_default())
    }
}

//! Labels. The history has no table of them, so a label's id is a digest of its name.

use serde_json::{Value, json};

use super::Form;

/// JavaScript holds an id of this many bits exactly.
const ID_BITS: u32 = 48;

pub fn id_of(name: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(name.as_bytes()) >> (u64::BITS - ID_BITS)
}

/// Turns a playbook's list of names into a list of objects.
pub fn nested(names: &Value) -> Value {
    let names = names.as_array().into_iter().flatten().filter_map(Value::as_str);
    names.map(|name| json!({"id": id_of(name), "name": name})).collect()
}

pub fn set_id(label: &mut Form) {
    let id = id_of(label["name"].as_str().unwrap_or_default());
    label.insert("id".to_owned(), id.into());
}

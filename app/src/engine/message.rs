//! Questions and answers as the bytes that pass between the page and a worker.
//!
//! The format is postcard, which takes far less code to read than JSON does.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(message).unwrap_or_default()
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}

/// For a field that holds cells. They leave out what is empty, which postcard cannot read back.
pub mod as_json {
    use super::*;

    pub fn serialize<S: Serializer>(value: &impl Serialize, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&serde_json::to_string(value).unwrap_or_default())
    }

    pub fn deserialize<'de, T: DeserializeOwned, D: Deserializer<'de>>(
        from: D,
    ) -> Result<T, D::Error> {
        serde_json::from_str(<&str>::deserialize(from)?).map_err(Error::custom)
    }
}

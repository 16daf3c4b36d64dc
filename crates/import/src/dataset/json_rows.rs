//! Rows that are JSON objects, on lines of their own or in one list.

use std::fmt;

use flopcast_model::InputError;
use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::row::{Column, Row, Size};
use super::{Dataset, tokens};
use crate::file_error;

const LARGEST_ROW_MIB: usize = 64;

#[derive(Default)]
pub struct JsonRows {
    unread: Vec<u8>,
    /// The lines before `unread`.
    lines: usize,
    /// A long row is tried again only once its bytes have doubled, so that it costs linear time.
    next_try_bytes: usize,
}

impl JsonRows {
    pub fn for_start(start: &str) -> Option<Self> {
        let (row, _) = first_row(past_separators(start.as_bytes()))?.ok()?;
        row.has_keys_of_sample().then(Self::default)
    }

    pub fn feed(&mut self, bytes: &[u8], dataset: &mut Dataset) -> Result<(), InputError> {
        self.unread.extend_from_slice(bytes);
        if self.unread.len() >= self.next_try_bytes {
            self.read_whole_rows(dataset)?;
            if self.unread.len() > LARGEST_ROW_MIB << 20 {
                return Err(self.fault(&format!("is over {LARGEST_ROW_MIB} MiB")));
            }
            self.next_try_bytes = 2 * self.unread.len();
        }
        Ok(())
    }

    pub fn finish(mut self, dataset: &mut Dataset) -> Result<(), InputError> {
        self.read_whole_rows(dataset)?;
        if self.unread.is_empty() { Ok(()) } else { Err(self.fault("is cut short")) }
    }

    fn read_whole_rows(&mut self, dataset: &mut Dataset) -> Result<(), InputError> {
        let mut rest = past_separators(&self.unread);
        let is_broken = loop {
            match first_row(rest) {
                Some(Ok((row, bytes))) => {
                    dataset.add(&row);
                    rest = past_separators(&rest[bytes..]);
                }
                unread => break unread.is_some(),
            }
        };
        let read = self.unread.len() - rest.len();
        self.lines += memchr::memchr_iter(b'\n', &self.unread[..read]).count();
        self.unread.drain(..read);
        if is_broken { Err(self.fault("is not a JSON object in UTF-8")) } else { Ok(()) }
    }

    /// The parser's own message may quote the text.
    fn fault(&self, fault: &str) -> InputError {
        file_error(format!("the row on line {} {fault}. Mend it or remove it", self.lines + 1))
    }
}

fn past_separators(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.iter().take_while(|byte| b" \t\r\n[,]".contains(byte)).count()..]
}

/// The first row and its length in bytes, or `None` where it has not ended yet.
fn first_row(bytes: &[u8]) -> Option<Result<(Row, usize), ()>> {
    // A number that is cut after its sign or its point reads as a fault, not as unfinished.
    let closed = &bytes[..bytes.iter().rposition(|&byte| byte == b'}')? + 1];
    let mut rows = serde_json::Deserializer::from_slice(closed).into_iter();
    match rows.next()? {
        Ok(row) => Some(Ok((row, rows.byte_offset()))),
        Err(error) => (!error.is_eof()).then_some(Err(())),
    }
}

impl<'de> Deserialize<'de> for Row {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Row {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match Column::named(&key) {
                Some(column) => self.add(column, map.next_value()?),
                None => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(self)
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

/// All the text in a value. A number is one token.
impl<'de> Visitor<'de> for Size {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(Self::of(tokens::estimate(text.as_bytes())))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element()? {
            self.add(item);
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            let size = map.next_value()?;
            match key.as_str() {
                "role" | "from" => self.turns += 1.0,
                "type" | "id" | "weight" | "image" | "image_url" | "input_audio" => {}
                _ => self.add(size),
            }
        }
        Ok(self)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(Self::of(1.0))
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(Self::of(1.0))
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self, E> {
        Ok(Self::of(1.0))
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }
}

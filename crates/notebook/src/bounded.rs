//! Lists that are refused while they are read. Three bytes of JSON make a plan of several hundred,
//! so a short link could otherwise fill the memory before its length was checked.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};

use crate::{Cell, MOST_CELLS, MOST_PLANS_IN_A_CELL, PlanCell};

pub(crate) fn cells<'de, D: Deserializer<'de>>(list: D) -> Result<Vec<Cell>, D::Error> {
    list.deserialize_seq(AtMost { most: MOST_CELLS, noun: "cells", item: PhantomData })
}

pub(crate) fn plans<'de, D: Deserializer<'de>>(list: D) -> Result<Vec<PlanCell>, D::Error> {
    list.deserialize_seq(AtMost { most: MOST_PLANS_IN_A_CELL, noun: "plans", item: PhantomData })
}

struct AtMost<T> {
    most: usize,
    noun: &'static str,
    item: PhantomData<T>,
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for AtMost<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "a list of {}", self.noun)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<T>, A::Error> {
        let (Self { most, noun, .. }, mut items) = (self, Vec::new());
        while let Some(item) = list.next_element()? {
            if items.len() == most {
                return Err(Error::custom(format!("a list holds {most} {noun} at most. Split it")));
            }
            items.push(item);
        }
        Ok(items)
    }
}

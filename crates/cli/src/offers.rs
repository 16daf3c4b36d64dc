//! Suggestions and the ladder, with the flags that apply them.

use flopcast_report::{Offer, offers_by_effect, offers_table};

use crate::{output, setup};

/// A section for each effect on the training, under `title`.
pub fn sections(title: &str, offers: &[Offer]) -> Vec<String> {
    let section = |(title, offers): (String, Vec<Offer>)| {
        let flag = |field: &str| format!("--{}", setup::flag(field));
        let table = output::table(&offers_table(&offers, |offer| offer.how(flag, " ")));
        let note = |offer: &Offer| {
            Some(output::paragraph(&format!("\"{}\" {}.", offer.title, offer.side_effects()?)))
        };
        let lines: Vec<_> = [table].into_iter().chain(offers.iter().filter_map(note)).collect();
        output::section(&title, &lines.join("\n"))
    };
    offers_by_effect(title, offers).into_iter().map(section).collect()
}

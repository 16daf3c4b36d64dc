//! Where a price comes from, and what other providers ask.

use flopcast_model::{Cluster, Price, PriceOrigin, Rental, format};

/// `$6.88 a GPU-hour, listed for aws-p5.48xlarge in 2026-07`
pub fn price(cluster: &Cluster) -> Option<String> {
    let price = cluster.price.as_ref()?;
    let date = match price.date() {
        _ if price.is_quote() => String::new(),
        "undated" => ", undated".into(),
        date if price.origin == PriceOrigin::Median => format!(" up to {date}"),
        date => format!(" in {date}"),
    };
    Some(format!("{}{date}", named(price, cluster.spot)))
}

/// `$4.46 a GPU-hour, the median of 16 providers: $2.69 to $12.29`
pub(crate) fn price_and_spread(cluster: &Cluster) -> Option<String> {
    let price = cluster.price.as_ref()?;
    let spread = price.spread.as_ref().map(|spread| {
        let range = format::range(spread.low, spread.high, format::usd);
        match price.origin {
            PriceOrigin::Median => format!(": {range}"),
            _ => format!("; {} providers ask {range}", spread.providers),
        }
    });
    Some(named(price, cluster.spot) + &spread.unwrap_or_default())
}

fn named(price: &Price, spot: bool) -> String {
    let origin = match &price.origin {
        PriceOrigin::Given => "as given".into(),
        PriceOrigin::Listed(node) if node.is_quoted() => format!("as given for {}", node.id),
        PriceOrigin::Listed(node) => format!("listed for {}", node.id),
        PriceOrigin::Median => {
            let providers = price.spread.as_ref().map_or(0, |spread| spread.providers);
            format!("the median of {providers} providers")
        }
    };
    let terms = if spot { "spot " } else { "" };
    format!("{} a {terms}GPU-hour, {origin}", format::usd(price.usd_per_gpu_hour))
}

/// What to know of a node that is not rented as a cloud's is.
pub(crate) fn rental_caveat(cluster: &Cluster) -> Option<String> {
    let node = cluster.node.as_ref()?;
    let caveat = match node.rental? {
        Rental::Marketplace => "a marketplace's offer, whose host, stock and price vary by the day",
        Rental::Notebook => "a notebook's session, which may end before the job does",
    };
    Some(format!("{} is {caveat}.", node.id))
}

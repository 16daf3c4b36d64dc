//! What a GPU-hour costs: on one node, and across providers.

use std::sync::Arc;

use crate::statistics::{grouped, quantiles};
use crate::{Catalog, Node, Rental};

#[derive(Clone, Debug, PartialEq)]
pub struct Price {
    pub usd_per_gpu_hour: f64,
    pub origin: PriceOrigin,
    /// What providers ask for this GPU on the same terms, where several do.
    pub spread: Option<Spread>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PriceOrigin {
    Given,
    Listed(Arc<Node>),
    /// Over the providers of the spread.
    Median,
}

/// The range of each provider's lowest price for a GPU-hour.
#[derive(Clone, Debug, PartialEq)]
pub struct Spread {
    pub providers: usize,
    pub low: f64,
    pub high: f64,
    /// The month of the latest of them, if any has one.
    pub latest: Option<String>,
}

impl Price {
    pub fn listed_for(&self) -> Option<&Arc<Node>> {
        if let PriceOrigin::Listed(node) = &self.origin { Some(node) } else { None }
    }

    /// Whether it is the user's quote, for the GPU or for the node.
    pub fn is_quote(&self) -> bool {
        self.origin == PriceOrigin::Given || self.listed_for().is_some_and(|node| node.is_quoted())
    }

    /// `2026-11`, `given` or `undated`, for a table.
    pub fn date(&self) -> &str {
        let date = match &self.origin {
            PriceOrigin::Given => Some(Node::PRICE_GIVEN),
            PriceOrigin::Listed(node) => Some(node.price_date.as_str()),
            PriceOrigin::Median => self.spread.as_ref().and_then(|it| it.latest.as_deref()),
        };
        date.filter(|date| !date.is_empty()).unwrap_or("undated")
    }
}

impl Node {
    /// In place of a date, for a price that is the user's own.
    pub const PRICE_GIVEN: &str = "given";

    pub fn is_quoted(&self) -> bool {
        self.price_date == Self::PRICE_GIVEN
    }

    /// `None` where it is not listed on those terms.
    pub fn usd_per_gpu_hour(&self, spot: bool) -> Option<f64> {
        let usd = if spot { self.spot_usd_per_hour } else { self.usd_per_hour };
        (usd > 0.0).then(|| usd / f64::from(self.gpus_per_node))
    }
}

impl Catalog {
    /// The price that stands for a GPU: the median of each provider's lowest, so that no one seller
    /// sets it. Undated prices count only where there is no other.
    pub fn usual_price(&self, gpu: &str, spot: bool) -> Option<Price> {
        let sold =
            self.nodes.iter().filter(|it| it.gpu == gpu && it.rental != Some(Rental::Notebook));
        let mut priced: Vec<_> =
            sold.filter_map(|node| Some((node, node.usd_per_gpu_hour(spot)?))).collect();
        if priced.iter().any(|(node, _)| !node.price_date.is_empty()) {
            priced.retain(|(node, _)| !node.price_date.is_empty());
        }
        let by_provider = grouped(priced, |&(node, _)| node.provider.as_str()).into_values();
        let lowest: Vec<_> = by_provider
            .filter_map(|nodes| nodes.into_iter().min_by(|a, b| a.1.total_cmp(&b.1)))
            .collect();
        let [low, usd_per_gpu_hour, high] =
            quantiles(lowest.iter().map(|it| it.1), [0.0, 0.5, 1.0])?;
        if let [(only, _)] = lowest[..] {
            return Some(Price {
                usd_per_gpu_hour,
                origin: PriceOrigin::Listed(only.clone()),
                spread: None,
            });
        }
        let dates = lowest.iter().map(|(node, _)| &node.price_date);
        let latest = dates.filter(|date| date.starts_with(|c: char| c.is_ascii_digit())).max();
        let spread = Spread { providers: lowest.len(), low, high, latest: latest.cloned() };
        Some(Price { usd_per_gpu_hour, origin: PriceOrigin::Median, spread: Some(spread) })
    }
}

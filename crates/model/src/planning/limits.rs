//! The edges of what fits: the fewest GPUs, and the longest sequence.
//!
//! Each edge has up to two answers: where the fit is safe, and then, if that goes further, where it
//! is tight and still within capacity.

use std::collections::BTreeMap;

use super::Planner;
use crate::search::any_runs;
use crate::{Fit, InputError, Layout, MOST_GPUS, ModelKind, Offload, Plan, Request, Sharding};

/// Between two doublings of a cluster, this many sizes are tried.
const SIZES_BETWEEN_DOUBLINGS: u32 = 8;
/// A job that fails on this many more doublings than its state needs fails for another reason.
const MOST_DOUBLINGS: usize = 10;
const SHORTEST_SEQ_LEN: u32 = 64;
const LONGEST_SEQ_LEN: u32 = 1 << 24;
const LARGEST_ODD_FACTOR: u32 = 15;
/// The longest sequence is found to one part in 2 to this power.
const SEQ_LEN_HALVINGS: u32 = 4;

/// A request at an edge, with its plan.
#[derive(Clone, Debug)]
pub struct Limit {
    pub request: Request,
    pub plan: Plan,
}

/// What a point must pass to be inside an edge.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Test {
    /// The plan that search leads with fits.
    Lead,
    /// Some layout fits, with no offload but a pinned one. This is far quicker to find out.
    AnyLayout,
}

/// Attempts at sizes or lengths. Each is searched once at most.
struct Attempts<'a> {
    planner: &'a Planner<'a>,
    test: Test,
    request_at: &'a dyn Fn(u32) -> Request,
    known: BTreeMap<u32, Option<Limit>>,
}

impl<'a> Attempts<'a> {
    fn new(planner: &'a Planner, test: Test, request_at: &'a dyn Fn(u32) -> Request) -> Self {
        Self { planner, test, request_at, known: BTreeMap::new() }
    }

    /// Whether `point` fits no worse than `worst`.
    fn passes(&mut self, point: u32, worst: Fit) -> bool {
        if self.test == Test::Lead {
            return self.searched(point).as_ref().is_some_and(|at| at.plan.forecast.fit <= worst);
        }
        let request = (self.request_at)(point);
        request.scenario(self.planner.catalog).is_ok_and(|job| {
            let most_use = if worst == Fit::Fits { job.fit_limits().fits_up_to } else { 1.0 };
            any_runs(&job, &request.layout, self.planner.constants, most_use)
        })
    }

    fn searched(&mut self, point: u32) -> &mut Option<Limit> {
        self.known.entry(point).or_insert_with(|| {
            let request = (self.request_at)(point);
            Some(Limit { plan: self.planner.within_capacity(&request)?, request })
        })
    }

    /// The limits at the points that `find_edge` gives for a safe fit and for a tight one.
    fn edges(mut self, find_edge: impl Fn(&mut Self, Fit) -> Option<u32>) -> Vec<Limit> {
        let points = [Fit::Fits, Fit::Tight].map(|worst| find_edge(&mut self, worst));
        points.into_iter().filter_map(|point| self.searched(point?).take()).collect()
    }
}

impl Planner<'_> {
    /// The fewest GPUs of the request's kind that hold it: part of one node, or whole nodes. An open
    /// batch takes its default at each size.
    pub fn fewest_gpus(&self, request: &Request) -> Result<Vec<Limit>, InputError> {
        self.fewest_gpus_by(request, Test::Lead)
    }

    pub(super) fn fewest_gpus_by(
        &self,
        request: &Request,
        test: Test,
    ) -> Result<Vec<Limit>, InputError> {
        let per_node = request.on_nodes(1).scenario(self.catalog)?.cluster.gpus_per_node;
        let least = self.fewest_gpus_for_state(request)?;
        let unit = smallest_whole_cluster(request, per_node).unwrap_or(MOST_GPUS);
        let request_at = |gpus| request.sized(gpus, per_node);
        let attempts = Attempts::new(self, test, &request_at);
        let first = least.div_ceil(unit).min(MOST_GPUS).next_power_of_two();
        let doublings = (0..MOST_DOUBLINGS).map(|doublings| first << doublings);
        let doublings = doublings.take_while(|&units| units <= MOST_GPUS / unit);
        let found = attempts.edges(|attempts, worst| {
            let mut passes = |&gpus: &u32| gpus >= least && attempts.passes(gpus, worst);
            (1..per_node).find(&mut passes).or_else(|| {
                let enough = doublings.clone().find(|units| passes(&(units * unit)))?;
                let stride = (enough / 2 / SIZES_BETWEEN_DOUBLINGS).max(1);
                let between = (enough / 2 + stride..=enough).step_by(stride as usize);
                between.map(|units| units * unit).find(passes)
            })
        });
        if found.is_empty() && test == Test::Lead {
            self.check_any_is_valid(doublings.map(|units| request.sized(units * unit, per_node)))?;
        }
        Ok(found)
    }

    /// The fewest GPUs in each other framework that the request leaves open, where they are fewer
    /// than the first of `own`, which [`Self::fewest_gpus`] gave.
    pub fn fewest_gpus_elsewhere(
        &self,
        request: &Request,
        own: &[Limit],
    ) -> Result<Vec<Limit>, InputError> {
        let others = request.in_open_frameworks(&request.on_nodes(1).scenario(self.catalog)?);
        let gpus = |limit: &Limit| limit.plan.setup.cluster.gpus;
        let first = |other: &Request| self.fewest_gpus(other).ok()?.into_iter().next();
        let is_fewer = |limit: &Limit| own.first().is_none_or(|own| gpus(limit) < gpus(own));
        Ok(others.iter().filter_map(first).filter(is_fewer).collect())
    }

    /// The longest sequence that the request's cluster holds, with as many sequences a step.
    pub fn longest_sequence(&self, request: &Request) -> Result<Vec<Limit>, InputError> {
        self.longest_sequence_by(request, Test::Lead)
    }

    pub(super) fn longest_sequence_by(
        &self,
        request: &Request,
        test: Test,
    ) -> Result<Vec<Limit>, InputError> {
        let scenario = request.scenario(self.catalog)?;
        let longest = match scenario.model.positions {
            _ if scenario.model.kind == ModelKind::Vit => return Ok(Vec::new()),
            0 => LONGEST_SEQ_LEN,
            positions => positions,
        };
        let held = scenario
            .workload
            .image_tokens
            .max(request.workload.mean_seq_len.map_or(0, |mean| libm::ceil(mean) as u32));
        let shortest = SHORTEST_SEQ_LEN.max(held).next_power_of_two();
        // Context parallel GPUs split a sequence evenly, so on 24 GPUs the best lengths hold a 3.
        let gpus = scenario.cluster.gpus;
        let odd_factor = Some(gpus >> gpus.trailing_zeros())
            .filter(|&odd| odd <= LARGEST_ODD_FACTOR && longest == LONGEST_SEQ_LEN);
        let scale = odd_factor.unwrap_or(1);
        let longest = longest / scale;
        let base = request.with_batch_of(&scenario);
        let request_at =
            |units| base.edited(|request| request.workload.seq_len = Some(units * scale));
        let attempts = Attempts::new(self, test, &request_at);
        Ok(attempts.edges(|attempts, worst| {
            let mut passes = |units| units <= longest && attempts.passes(units, worst);
            // First the power of two, by bisection, and then the bits below it.
            let (mut fits, mut fails) =
                (passes(shortest).then(|| shortest.ilog2())?, longest.ilog2() + 1);
            while fits + 1 < fails {
                let middle = fits.midpoint(fails);
                if passes(1 << middle) { fits = middle } else { fails = middle }
            }
            let bits = (1..=SEQ_LEN_HALVINGS).map(|halvings| 1 << (fits - halvings));
            Some(bits.fold(
                1 << fits,
                |found, bit| if passes(found + bit) { found + bit } else { found },
            ))
        }))
    }

    /// No fewer GPUs hold the weights, gradients and optimizer state, however they are sharded.
    pub(super) fn fewest_gpus_for_state(&self, request: &Request) -> Result<u32, InputError> {
        let one_node = request.on_nodes(1).scenario(self.catalog)?;
        let offload = request.layout.offload.unwrap_or(Offload::NONE);
        let sharded =
            one_node.with_layout(Layout { sharding: Sharding::Zero3, offload, ..Layout::UNSPLIT });
        let forecast = sharded.forecast(self.constants);
        let all_gib = forecast.memory.state_gib() * f64::from(one_node.cluster.gpus);
        Ok((libm::ceil(all_gib / (forecast.capacity_gib * one_node.fit_limits().oom_above)) as u32)
            .max(1))
    }
}

/// The GPUs of the fewest whole nodes that the pinned parallel sizes divide.
pub(super) fn smallest_whole_cluster(request: &Request, per_node: u32) -> Option<u32> {
    let size = |pinned: Option<u32>| u64::from(pinned.unwrap_or(1));
    let layout = &request.layout;
    let replica = size(layout.tp) * size(layout.pp) * size(layout.cp);
    let experts = size(layout.ep) * size(layout.etp) * size(layout.pp);
    let divides =
        |&gpus: &u32| [replica, experts].iter().all(|&group| u64::from(gpus).is_multiple_of(group));
    (per_node..=MOST_GPUS).step_by(per_node as usize).find(divides)
}

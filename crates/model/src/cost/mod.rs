//! From operators to seconds and bytes.
//!
//! A [`Device`] prices one kernel and a [`Network`] one collective, from the hardware alone. The rest
//! prices training, in layers that search can reuse: a [`Pricer`] for the scenario, the [`Prices`] of
//! its parts for one way of splitting a layer, their sum for each stage, and a step.

mod bounds;
mod communication;
mod data_parallel;
mod experts;
mod factors;
mod kernels;
mod memory;
mod micro_batch;
mod network;
mod operator;
mod optimizer;
mod overlap;
mod packed;
mod parts;
mod prices;
mod routed;
mod state;
mod step;
mod upcast;

pub(crate) use bounds::{
    LeastMemory, OpenRecomputation, PipelineTerms, Recomputable, RoutedTime, Witness,
};
pub(crate) use data_parallel::DataParallelGroups;
pub use kernels::{Device, MatmulPass};
pub use memory::Memory;
pub use network::{Group, Network};
pub(crate) use parts::OperatorSums;
pub(crate) use prices::{Cost, ParameterCounts, Prices};
pub(crate) use routed::EXPERTS;
pub use step::StepTime;

use crate::training::Training;
use crate::{Constants, FrameworkProfile, Scenario};
use factors::SoftwareFactors;
use state::StateBytes;

/// All that pricing needs and that no layout changes.
pub(crate) struct Pricer<'a> {
    pub scenario: &'a Scenario,
    pub constants: &'a Constants,
    training: Training<'a>,
    device: Device<'a>,
    network: Network<'a>,
    profile: FrameworkProfile,
    factors: SoftwareFactors,
    state: StateBytes,
    tokens_per_sample: f64,
}

impl<'a> Pricer<'a> {
    pub fn new(scenario: &'a Scenario, constants: &'a Constants) -> Self {
        let (cluster, constants) = (&scenario.cluster, constants.for_scenario(scenario));
        let (profile, training) = (scenario.profile(), Training::new(scenario));
        Self {
            scenario,
            constants,
            training,
            device: Device::in_cluster(cluster, constants),
            network: Network::new(cluster, constants),
            profile,
            factors: SoftwareFactors::new(scenario, &profile, constants),
            state: StateBytes::new(scenario, &profile, constants),
            tokens_per_sample: training.tokens_per_sample(),
        }
    }
}

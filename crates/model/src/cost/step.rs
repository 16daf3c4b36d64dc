//! The time of an optimizer step.

use serde::{Deserialize, Serialize};

use super::micro_batch::MicroBatchTime;
use super::{Cost, DataParallelGroups, Pricer};
use crate::Layout;
use crate::partition::Stage;
use crate::units::Seconds;

/// Where a step's seconds go, on the slowest pipeline stage. The parts add up to the step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepTime {
    pub matmul_s: f64,
    /// Attention, and the scans of recurrent mixers.
    pub attention_s: f64,
    pub memory_bound_s: f64,
    pub recompute_s: f64,
    /// The GPU waits for the host to launch kernels.
    pub host_s: f64,
    pub tensor_traffic_s: f64,
    pub context_traffic_s: f64,
    pub expert_traffic_s: f64,
    pub pipeline_traffic_s: f64,
    pub data_traffic_s: f64,
    /// The pipeline fills and drains.
    pub bubble_s: f64,
    pub optimizer_s: f64,
    /// The GPU waits for copies to and from host memory.
    pub offload_s: f64,
    /// All wait for the slowest GPU, and a typical team's job stalls on its input and its logging.
    pub stragglers_s: f64,
    /// Traffic behind the compute. It is no part of the step's time.
    pub hidden_traffic_s: f64,
}

impl StepTime {
    /// Each part of the step under its label.
    pub fn parts(&self) -> [(&'static str, f64); 14] {
        [
            ("Matmuls", self.matmul_s),
            ("Attention", self.attention_s),
            ("Memory-bound kernels", self.memory_bound_s),
            ("Recomputation", self.recompute_s),
            ("Waiting for the host", self.host_s),
            ("Tensor parallel traffic", self.tensor_traffic_s),
            ("Context parallel traffic", self.context_traffic_s),
            ("Expert traffic", self.expert_traffic_s),
            ("Pipeline traffic", self.pipeline_traffic_s),
            ("Data parallel traffic", self.data_traffic_s),
            ("Pipeline bubble", self.bubble_s),
            ("Optimizer", self.optimizer_s),
            ("Offload", self.offload_s),
            ("Stalls and stragglers", self.stragglers_s),
        ]
    }

    pub fn total_s(&self) -> f64 {
        self.parts().iter().map(|(_, seconds)| seconds).sum()
    }

    /// Communication that the compute does not hide.
    pub fn exposed_traffic_s(&self) -> f64 {
        self.tensor_traffic_s
            + self.context_traffic_s
            + self.expert_traffic_s
            + self.pipeline_traffic_s
            + self.data_traffic_s
    }
}

impl Pricer<'_> {
    /// `costs` holds the cost of each of `stages`.
    pub fn step_time(
        &self,
        stages: &[Stage],
        costs: &[Cost],
        groups: &DataParallelGroups,
        layout: &Layout,
    ) -> StepTime {
        let (c, pipeline) = (self.constants, self.scenario.pipeline(layout));
        let micro_batches = f64::from(pipeline.micro_batches);

        // The slowest stage sets the pace, and the one with most parameters ends the step.
        let (mut slowest, mut slowest_cost) = (MicroBatchTime::default(), &costs[0]);
        let mut parameters = &costs[0].parameters;
        let mut all_stages = Seconds::ZERO;
        for (stage, cost) in stages.iter().zip(costs) {
            let time = self.micro_batch_time(stage, cost, layout);
            all_stages += time.total * f64::from(stage.copies);
            if time.total > slowest.total {
                (slowest, slowest_cost) = (time, cost);
            }
            if cost.parameters.all() > parameters.all() {
                parameters = &cost.parameters;
            }
        }
        let message = self.message_time(layout);
        let sends = self.exposed_send_time(&pipeline, message, slowest.total);
        // Nothing hides a message while the pipeline fills and drains.
        let whole_sends = sends.max(pipeline.sends().count * message);
        // The slowest stage then waits for the others, so the formula takes their mean time.
        let others = all_stages.beyond(slowest.total) / f64::from((pipeline.stages - 1).max(1));
        let passes = slowest.passes(slowest_cost) * (others / slowest.total);
        let bubble = c.bubble * pipeline.bubble(passes, slowest.total.beyond(others), whole_sends);
        let skew = c.chunk_skew_exposed * stages[0].chunk_skew * slowest.total;

        // Data traffic also goes on while the stage waits for a slow link.
        let link_wait = sends - self.exposed_send_time(&pipeline, message, Seconds(f64::INFINITY));
        let paced = slowest.total + link_wait;
        let data = self.data_traffic(parameters, groups, layout, &pipeline, paced);
        let state_offload = self.state_offload_time(parameters, groups, layout, micro_batches);
        let time = &slowest_cost.time;
        // Overlap pairs a forward pass with a backward one, which the first and the last ones lack.
        let unpaired = (pipeline.in_flight(0) / micro_batches).min(1.0);
        let expert = slowest.expert + (time.expert - slowest.expert) * unpaired;
        let hidden = time.hidden + time.expert - expert;
        let in_all = |each: Seconds| micro_batches * each.0;
        let step = StepTime {
            matmul_s: in_all(slowest.matmul),
            attention_s: in_all(time.mixing),
            memory_bound_s: in_all(time.memory_bound),
            recompute_s: in_all(slowest.recompute),
            host_s: in_all(slowest.host),
            tensor_traffic_s: in_all(time.tensor),
            context_traffic_s: in_all(time.context),
            expert_traffic_s: in_all(expert),
            pipeline_traffic_s: in_all(sends) + self.embedding_sync_time(&pipeline, layout).0,
            data_traffic_s: data.exposed.0,
            bubble_s: in_all(skew) + bubble.0,
            optimizer_s: self.optimizer_time(parameters, groups, layout).0,
            offload_s: in_all(slowest.offload) + state_offload.0,
            stragglers_s: 0.0,
            hidden_traffic_s: (micro_batches * hidden + data.total).beyond(data.exposed).0,
        };
        StepTime { stragglers_s: step.total_s() * (self.factors.stragglers - 1.0), ..step }
    }
}

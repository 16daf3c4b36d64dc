//! Changes that would make a job faster, and why one layout is faster than another.

use super::{Bound, Calendar, Change, Planner, Remedy};
use crate::options::*;
use crate::{InputError, LayoutRequest, Order, Plan, PowerClass, Request, Stack, Storage};

/// A smaller gain is lost in the forecast's own error.
const LEAST_GAIN: f64 = 1.02;
/// A part of the step is named when it explains this share of the step's time.
const LEAST_DIFFERENCE: f64 = 0.002;
/// No more loader processes for each GPU are suggested, since each holds batches in host memory.
const MOST_WORKERS: f64 = 64.0;
const LARGEST_BATCH_TO_DOUBLE: u32 = 1 << 16;

#[derive(Clone, Debug)]
pub struct Suggestion {
    pub change: Change,
    /// Real tokens a second of calendar time, after the change over before.
    pub speedup: f64,
}

impl Planner<'_> {
    /// Changes that speed up `plan`, the plan for `request`, with the largest gain first. All but
    /// an open layout and a batch that divides keep the layout, so a new search may gain more.
    pub fn suggestions(
        &self,
        request: &Request,
        plan: &Plan,
    ) -> Result<Vec<Suggestion>, InputError> {
        let before = plan.calendar(&request.job)?;
        let suggest = |(remedy, changed): (Remedy, Request)| {
            let faster = match remedy {
                _ if changed == *request => return None,
                Remedy::OpenLayout | Remedy::NearestBatch => self.running(&changed)?,
                _ => self.at_same_layout(&changed, plan)?,
            };
            let after = faster.calendar(&changed.job).ok()?;
            let speedup = after.sustained_tokens_per_s / before.sustained_tokens_per_s;
            let change = Change { remedy, request: changed, plan: faster };
            (speedup >= LEAST_GAIN).then_some(Suggestion { change, speedup })
        };
        let mut all: Vec<_> =
            candidates(request, plan, &before).into_iter().filter_map(suggest).collect();
        all.order_by(|a, b| b.speedup.total_cmp(&a.speedup));
        Ok(all)
    }

    fn at_same_layout(&self, request: &Request, plan: &Plan) -> Option<Plan> {
        let setup = request.scenario(self.catalog).ok()?.with_layout(plan.setup.layout);
        setup.check_rules().ok()?;
        Some(Plan::new(setup, self.constants)).filter(Plan::runs)
    }
}

/// Each change that this plan's hardware and framework offer.
fn candidates(request: &Request, plan: &Plan, calendar: &Calendar) -> Vec<(Remedy, Request)> {
    let (workload, software, gpu) =
        (&plan.setup.workload, &plan.setup.software, &plan.setup.cluster.gpu);
    let (input, stack) = (&calendar.input, software.stack());
    let half = gpu.half_precision();
    let mut all = Vec::new();
    let mut offer = |remedy: Remedy, applies: bool, edit: &dyn Fn(&mut Request)| {
        all.extend(applies.then(|| (remedy, request.edited(edit))));
    };
    offer(Remedy::OpenLayout, true, &|r| r.layout = LayoutRequest::default());
    offer(Remedy::Compile, software.is_eager(), &|r| r.software.compile = Some(true));
    // Graphs need fixed shapes, which real routing does not have.
    let fixed_shapes = !plan.setup.model.is_moe() || workload.moe_routing != Routing::Real;
    offer(Remedy::CudaGraphs, stack == Stack::MegatronCore && fixed_shapes, &|r| {
        r.software.cuda_graphs = Some(true);
    });
    offer(Remedy::ChunkedLoss, software.loss == Loss::Full && stack == Stack::Torch, &|r| {
        r.software.loss = Some(Loss::Chunked);
    });
    offer(Remedy::FusedLoss, software.loss == Loss::Full && stack == Stack::MegatronCore, &|r| {
        r.software.loss = Some(Loss::Fused);
    });
    offer(Remedy::Vboost, gpu.class == PowerClass::H100, &|r| r.cluster.vboost = Some(true));
    offer(Remedy::FileCache, input.storage == Storage::Bucket, &|r| {
        r.job.storage = Some(Storage::CachedBucket);
    });
    offer(Remedy::MoreWorkers, input.bound == Bound::Workers, &|r| {
        let wanted = input.needed_samples_per_s.min(input.supply.cpu_samples_per_s);
        let workers = input.workers_per_gpu * wanted / input.supply.workers_samples_per_s;
        r.job.loader_workers = Some(libm::ceil(workers).min(MOST_WORKERS) as u32);
    });
    offer(Remedy::AsyncCheckpoint, true, &|r| r.job.async_checkpoint = Some(true));
    offer(Remedy::BestInterval, true, &|r| r.job.checkpoint_minutes = None);
    offer(Remedy::HalfGradients, software.fp32_gradients, &|r| {
        r.software.fp32_gradients = Some(false)
    });
    offer(Remedy::HalfPrecision, workload.precision < Precision::Fp16, &|r| {
        r.workload.precision = Some(half)
    });
    let has_fp8 = gpu.peak_flops(Precision::Fp8).is_some();
    offer(Remedy::Fp8, has_fp8 && workload.precision == half, &|r| {
        r.workload.precision = Some(Precision::Fp8)
    });
    offer(Remedy::Packing, workload.real_token_share() < 1.0, &|r| {
        r.workload.real_token_share = None;
        r.workload.mean_seq_len = workload.mean_seq_len;
        r.workload.packing = Some(Packing::Documents);
    });
    offer(Remedy::DoubleBatch, workload.global_batch <= LARGEST_BATCH_TO_DOUBLE, &|r| {
        *r = r.with_global_batch(2 * workload.global_batch);
    });
    let dividing = request.with_nearest_batches(&plan.setup).into_iter();
    all.extend(dividing.map(|request| (Remedy::NearestBatch, request)));
    all
}

/// The parts of a step in which `other` differs from `plan`, each with the seconds that `other`
/// spends more. The part in which it loses most comes first, and that in which it gains most last.
pub fn time_differences(plan: &Plan, other: &Plan) -> Vec<(&'static str, f64)> {
    let pairs = plan.forecast.time.parts().into_iter().zip(other.forecast.time.parts());
    let mut differences: Vec<_> =
        pairs.map(|((part, own_s), (_, other_s))| (part, other_s - own_s)).collect();
    differences
        .retain(|(_, seconds)| seconds.abs() >= LEAST_DIFFERENCE * plan.forecast.step_time_s);
    differences.order_by(|a, b| b.1.total_cmp(&a.1));
    differences
}

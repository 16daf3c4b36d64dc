//! The idle time and the activations of each pipeline schedule.
//!
//! 1F1B is from Narayanan et al. 2021, section 2.2, and Korthikanti et al. 2022, section 4.2.3.
//! The zero-bubble ones are from Qi et al. 2023, "Zero bubble pipeline parallelism", table 2, and
//! V-Half from Qi et al. 2024, "Pipeline parallelism with controllable memory".

use crate::{Layout, PipelineSchedule};

impl PipelineSchedule {
    /// The share of a micro-batch's time for which each further stage leaves the others idle.
    /// Weight gradients take `weight_share` of that time.
    pub(super) fn bubble_share(self, weight_share: f64, layout: &Layout) -> f64 {
        match self {
            Self::OneForwardOneBackward => 1.0 / f64::from(layout.vp),
            Self::ZeroBubble1p => 1.0 - 2.0 * weight_share,
            Self::ZeroBubble2p => 1.0 - 3.0 * weight_share,
            Self::ZeroBubbleV => (1.0 - 3.0 * weight_share) / 2.0,
            Self::VHalf => 0.5,
        }
    }

    /// The most micro-batches between their forward and backward passes on stage `index`.
    pub(super) fn in_flight(self, index: u32, layout: &Layout) -> f64 {
        let (pp, vp) = (f64::from(layout.pp), f64::from(layout.vp));
        let later_stages = pp - 1.0 - f64::from(index);
        match self {
            _ if layout.pp == 1 => 1.0,
            Self::OneForwardOneBackward => {
                let warm_up_chunks = if layout.vp == 1 {
                    later_stages
                } else {
                    2.0 * later_stages + (vp - 1.0) * pp
                };
                // Overlapping expert traffic needs one more chunk.
                (warm_up_chunks + 1.0 + f64::from(u8::from(layout.moe_overlap))) / vp
            }
            Self::ZeroBubble1p | Self::ZeroBubbleV => pp,
            Self::ZeroBubble2p => 2.0 * pp - 1.0,
            Self::VHalf => libm::ceil((pp + 1.0) / 2.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use PipelineSchedule::*;

    /// With equal forward, input-gradient and weight-gradient times, as in the paper's figure 3.
    #[test]
    fn zero_bubble_trades_memory_for_idle_time() {
        let layout = Layout { pp: 4, ..Layout::UNSPLIT };
        let both = |schedule: PipelineSchedule| {
            let idle_passes = 3.0 * 3.0 * schedule.bubble_share(1.0 / 3.0, &layout);
            (idle_passes.round(), schedule.in_flight(0, &layout))
        };
        let worked = [(9.0, 4.0), (3.0, 4.0), (0.0, 7.0)];
        assert_eq!([OneForwardOneBackward, ZeroBubble1p, ZeroBubble2p].map(both), worked);
    }
}

//! The model's constants: few, named, bounded and physical. `flopcast refit` sets them.

/// The measurements that set a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// Timings of single kernels and collectives.
    Kernels,
    /// Those timings first. Step times then move it from there, as a whole job draws more power
    /// and shares its links.
    KernelsThenRuns,
    StepTimes,
    Memory,
    /// The errors of cross-validation.
    Errors,
}

#[derive(Clone, Copy, Debug)]
pub struct ConstantSpec {
    pub name: &'static str,
    /// The value expected from physics and data sheets.
    pub prior: f64,
    /// The standard deviation of the prior's logarithm.
    pub spread: f64,
    pub least: f64,
    pub most: f64,
    pub unit: &'static str,
    pub evidence: Evidence,
}

macro_rules! constants {
    ($($evidence:ident { $($unit:literal in [$least:literal, $most:literal] {
        $($name:ident = $prior:literal ~ $spread:literal,)*
    })* })*) => {
        #[derive(Clone, Debug, PartialEq)]
        pub struct Constants {
            $($($(#[doc = $unit] pub $name: f64,)*)*)*
            /// The same before whole runs moved them: what a kernel reaches on an idle system.
            pub from_kernels: Option<std::sync::Arc<Constants>>,
            /// What the runs behind these cover. Without it nothing is doubted.
            pub coverage: Option<std::sync::Arc<crate::coverage::Coverage>>,
            /// What replaces these on a calibrated cluster.
            pub calibrated: Vec<crate::Calibrated>,
        }

        impl Constants {
            pub const SPECS: &'static [ConstantSpec] = &[$($($(ConstantSpec {
                name: stringify!($name),
                prior: $prior,
                spread: $spread,
                least: $least,
                most: $most,
                unit: $unit,
                evidence: Evidence::$evidence,
            },)*)*)*];

            pub const PRIOR: Self = Self { $($($($name: $prior,)*)*)* from_kernels: None, coverage: None, calibrated: Vec::new() };

            /// The values, in the order of [`Self::SPECS`].
            pub fn values(&self) -> Vec<f64> {
                vec![$($($(self.$name,)*)*)*]
            }

            /// The values, in the order of [`Self::SPECS`].
            pub fn values_mut(&mut self) -> Vec<&mut f64> {
                vec![$($($(&mut self.$name,)*)*)*]
            }
        }
    };
}

constants! {
    Kernels {
        "waves of tiles lost in a matmul" in [0.01, 2.0] { matmul_lost_waves = 0.4 ~ 0.7, }
        "share of a matmul's memory traffic that is not hidden" in [0.02, 1.5] { matmul_traffic = 0.3 ~ 0.7, }
        "share of the gap to the peak that a short kernel closes before the power limit acts" in [0.01, 0.9] { burst_share = 0.25 ~ 0.7, }
        "microseconds for the smallest kernel" in [0.5, 10.0] { kernel_us = 2.5 ~ 0.5, }
        "share of peak memory bandwidth" in [0.3, 0.95] { stream_share = 0.8 ~ 0.1, }
        "keys of fixed cost for each query" in [10.0, 3000.0] {
            ramp_keys = 320.0 ~ 0.7,
            blackwell_ramp_keys = 800.0 ~ 0.7,
        }
        "waves of thread blocks lost in attention" in [0.01, 3.0] { attention_lost_waves = 0.5 ~ 0.7, }
        "backward time over forward time, beyond the ratio of FLOPs" in [0.7, 2.0] { attention_backward = 1.15 ~ 0.3, }
        "microseconds" in [0.1, 500.0] {
            collective_us = 8.0 ~ 0.5,
            link_hop_us = 1.0 ~ 0.7,
        }
        "GB/s that a host's processors can move over TCP" in [0.5, 100.0] { tcp_most_gbs = 8.0 ~ 0.5, }
        "GPUs' worth of link rate that a group loses, which weighs on small ones" in [0.01, 1.0] { link_small_group = 0.3 ~ 0.7, }
        "MiB at which a message reaches half of the full rate" in [0.01, 64.0] { link_ramp_mib = 1.0 ~ 1.0, }
        "share of line rate" in [0.05, 0.98] {
            pcie_share = 0.45 ~ 0.3,
            tcpx_share = 0.65 ~ 0.3,
        }
    }
    KernelsThenRuns {
        "sustained share of the peak matmul rate" in [0.3, 0.98] {
            matmul_v100 = 0.75 ~ 0.12,
            matmul_a100 = 0.84 ~ 0.12,
            matmul_a100_capped = 0.75 ~ 0.12,
            matmul_h100 = 0.73 ~ 0.12,
            matmul_h100_capped = 0.6 ~ 0.12,
            matmul_b200 = 0.58 ~ 0.12,
            matmul_gb200 = 0.58 ~ 0.12,
            matmul_b300 = 0.63 ~ 0.12,
            matmul_gb300 = 0.69 ~ 0.12,
            matmul_l40s = 0.58 ~ 0.12,
            matmul_t4 = 0.45 ~ 0.3,
            matmul_low_power = 0.45 ~ 0.3,
            matmul_workstation = 0.82 ~ 0.12,
            matmul_mi300 = 0.48 ~ 0.12,
            matmul_mi325 = 0.56 ~ 0.12,
            matmul_mi355 = 0.6 ~ 0.12,
        }
        "sustained share of the peak matmul rate" in [0.3, 1.06] { matmul_unthrottled = 1.0 ~ 0.12, }
        "share of an FP4 peak beyond four times the 16-bit one that the power limit allows" in [0.01, 1.0] { fp4_extra_peak = 0.4 ~ 0.7, }
        "share of the 16-bit efficiency" in [0.4, 1.2] {
            fp8_blackwell_efficiency = 0.95 ~ 0.1,
            fp8_efficiency = 0.95 ~ 0.1,
            mxfp8_efficiency = 0.93 ~ 0.1,
            fp4_efficiency = 0.8 ~ 0.15,
            grouped_efficiency = 0.9 ~ 0.15,
        }
        "forward attention's share of the sustained matmul rate" in [0.1, 1.2] {
            flash2_ampere = 0.75 ~ 0.2,
            flash2_hopper = 0.48 ~ 0.2,
            flash2_blackwell = 0.28 ~ 0.2,
            cudnn_hopper = 0.8 ~ 0.2,
            cudnn_blackwell = 0.9 ~ 0.2,
            attention_amd = 0.65 ~ 0.2,
            attention_turing = 0.5 ~ 0.6,
        }
        "head size at which softmax costs as much as the matmuls" in [1.0, 500.0] {
            softmax_ampere = 15.0 ~ 0.5,
            softmax_hopper = 50.0 ~ 0.5,
            softmax_blackwell = 120.0 ~ 0.5,
        }
        "microseconds for each hop over the network" in [1.0, 500.0] {
            rdma_hop_us = 8.0 ~ 0.7,
            cloud_hop_us = 35.0 ~ 0.7,
        }
        "share of line rate" in [0.05, 0.98] {
            link_share = 0.78 ~ 0.15,
            rdma_share = 0.88 ~ 0.15,
            efa_share = 0.7 ~ 0.3,
            tcp_share = 0.6 ~ 0.4,
        }
    }
    StepTimes {
        "sustained share of the peak matmul rate" in [0.3, 0.98] { matmul_fp32 = 0.9 ~ 0.1, }
        "factor on the matmul rate" in [1.0, 1.1] { vboost_gain = 1.016 ~ 0.01, }
        "share of FlashAttention-2's rate" in [0.2, 1.0] { flash1_share = 0.6 ~ 0.3, }
        "unfused attention's share of the sustained matmul rate" in [0.1, 1.0] { unfused_share = 0.65 ~ 0.3, }
        "passes over the scores" in [4.0, 40.0] {
            score_passes_megatron = 12.0 ~ 0.3,
            score_passes_eager = 28.0 ~ 0.3,
        }
        "factor on attention time" in [0.2, 40.0] {
            misaligned_heads = 8.0 ~ 1.0,
            flash1_wide_heads = 1.2 ~ 0.3,
            packed_samples = 0.7 ~ 0.3,
            fp8_attention = 0.75 ~ 0.2,
        }
        "keys of fixed cost for each query and further step of a ring" in [10.0, 5000.0] { ring_step_keys = 400.0 ~ 0.7, }
        "share added to PyTorch's ring attention for each doubling of cp" in [0.001, 0.5] { ring_torch = 0.05 ~ 0.8, }
        "factor on matmul time" in [1.0, 10.0] {
            misaligned_matmul = 4.0 ~ 0.5,
            megatron_zero_matmul = 1.05 ~ 0.2,
            fp32_weight_gradient = 1.065 ~ 0.15,
        }
        "inner size that a grouped matmul loses to starting and finishing each tile" in [1.0, 3000.0] { grouped_ramp = 150.0 ~ 1.0, }
        "GB/s that one processor moves in a scan" in [5.0, 100.0] { scan_processor_gbs = 22.0 ~ 0.4, }
        "factor on a scan's least time" in [1.0, 60.0] {
            scan_state = 2.0 ~ 0.7,
            scan_traffic = 8.0 ~ 1.0,
        }
        "factor on a fused kernel's traffic" in [0.3, 6.0] {
            traffic_megatron = 1.3 ~ 0.3,
            traffic_legacy = 1.3 ~ 0.3,
            traffic_compiled = 1.4 ~ 0.3,
            traffic_eager = 1.0 ~ 0.2,
            traffic_hand_fused = 1.2 ~ 0.3,
            traffic_unfused = 0.8 ~ 0.15,
            traffic_routing = 2.0 ~ 0.6,
            fused_experts = 0.5 ~ 0.6,
            quantise_fused = 1.0 ~ 0.5,
            quantise_separate = 2.2 ~ 0.5,
        }
        "factor on a fused kernel's traffic" in [1.0, 20.0] { traffic_routing_eager = 5.0 ~ 0.5, }
        "GB/s that one processor moves in an unfused operator" in [5.0, 500.0] { unfused_gbs_per_sm = 25.0 ~ 0.4, }
        "passes over the logits" in [1.0, 40.0] {
            loss_full_passes = 15.0 ~ 0.3,
            loss_fused_passes = 5.0 ~ 0.4,
        }
        "microseconds of idle GPU for each operator" in [0.1, 50.0] {
            operator_gap_us = 10.0 ~ 0.7,
            eager_gap_us = 8.0 ~ 0.4,
        }
        "microseconds of host time for each launch, with its backward pass" in [1.0, 1000.0] {
            host_megatron_us = 170.0 ~ 0.4,
            host_legacy_us = 150.0 ~ 0.4,
            host_eager_us = 48.0 ~ 0.15,
            host_torch_us = 70.0 ~ 0.4,
            host_nanotron_us = 170.0 ~ 0.7,
        }
        "factor on host time" in [0.02, 5.0] { host_graphed = 0.35 ~ 0.6, }
        "factor on host time" in [1.0, 3.0] {
            host_expert_overlap = 1.2 ~ 0.3,
            host_older_cpu = 1.1 ~ 0.1,
        }
        "launches" in [0.001, 200.0] {
            launches_per_expert = 0.2 ~ 0.25,
            launches_grouped = 4.0 ~ 0.8,
            launches_distributed_block = 15.0 ~ 0.8,
            launches_per_looped_expert = 8.0 ~ 0.7,
            launches_dequantising = 3.0 ~ 0.3,
            launches_all_to_all = 10.0 ~ 0.7,
            launches_padding_mask = 10.0 ~ 1.0,
            launches_fused_dispatch = 5.0 ~ 0.7,
            launches_per_layer_update = 3.0 ~ 1.0,
        }
        "further bytes moved for each output of a biased expert" in [0.1, 100.0] { expert_bias_bytes = 16.0 ~ 1.0, }
        "factor on the traffic of ZeRO-3 before 2022" in [1.0, 20.0] { early_zero3 = 3.0 ~ 1.0, }
        "yearly factor on time" in [0.5, 1.0] {
            progress_attention = 0.93 ~ 0.06,
            progress_pointwise = 0.93 ~ 0.06,
        }
        "share of the traffic's time that is exposed" in [0.01, 2.5] {
            tensor_exposed = 0.95 ~ 0.25,
            tensor_sequence_exposed = 1.15 ~ 0.25,
            tensor_overlap_exposed = 0.4 ~ 0.4,
            ring_exposed = 0.2 ~ 0.7,
            expert_overlap_exposed = 0.35 ~ 0.5,
            send_exposed = 0.8 ~ 0.6,
            send_overlap_exposed = 0.3 ~ 0.6,
            sync_megatron_exposed = 0.15 ~ 0.6,
            sync_fsdp_exposed = 0.15 ~ 0.6,
            sync_deepspeed_exposed = 0.4 ~ 0.6,
            sync_other_exposed = 0.45 ~ 0.6,
        }
        "factor on an all-to-all's least time" in [0.3, 5.0] {
            dispatch_link = 1.3 ~ 0.4,
            dispatch_network = 1.1 ~ 0.4,
            dispatch_without_rdma = 1.4 ~ 0.3,
            fused_dispatch_link = 1.3 ~ 0.4,
            fused_dispatch_network = 1.1 ~ 0.4,
        }
        "spread of the GPUs' loads under real routing" in [0.01, 1.5] {
            expert_load_spread = 0.12 ~ 0.5,
            untrained_load_spread = 0.25 ~ 0.7,
        }
        "share of the wait for a rotation's heaviest chunk that queued micro-batches do not cover" in [0.01, 1.0] { chunk_skew_exposed = 0.4 ~ 0.5, }
        "factor on the pipeline's fill and drain" in [0.5, 1.5] { bubble = 1.0 ~ 0.1, }
        "share of a block's matmuls that per-op recomputation repeats" in [0.1, 1.0] { per_op_share = 0.45 ~ 0.3, }
        // Timed on a CPU: 0.8 with the reentrant checkpoint, and 2 with the other.
        "share of an eager block's host time that recomputing it takes again" in [0.3, 2.5] { relaunched_eager = 1.2 ~ 0.25, }
        "forward passes that a recomputed block costs" in [0.5, 1.5] {
            recompute_early_stop = 0.85 ~ 0.15,
            recompute_whole = 1.0 ~ 0.08,
            recompute_reentrant = 1.1 ~ 0.2,
        }
        "milliseconds" in [0.001, 100.0] {
            chunk_ms = 0.2 ~ 1.0,
            // DeepSpeed 0.20 on a CPU takes 2.7, or 0.7 for a matrix inside a leaf module.
            zero3_module_ms = 1.8 ~ 0.7,
            micro_batch_ms = 1.5 ~ 1.0,
            step_ms = 8.0 ~ 1.0,
            step_other_ms = 8.0 ~ 1.0,
            step_alone_ms = 4.0 ~ 0.5,
            step_jitter_ms = 2.0 ~ 1.0,
        }
        "bytes moved for each parameter" in [2.0, 200.0] {
            optimizer_fused_bytes = 40.0 ~ 0.4,
            optimizer_torch_bytes = 88.0 ~ 0.25,
            gradient_bytes = 10.0 ~ 0.5,
            accumulation_bytes = 8.0 ~ 0.5,
            embedding_gradient_bytes = 12.0 ~ 0.5,
            fsdp_copy_bytes = 12.0 ~ 0.5,
            weight_quantising_bytes = 8.0 ~ 0.7,
            dequantise_bytes = 3.0 ~ 0.2,
        }
        // DeepSpeed's CPU Adam, from Ren et al. 2021, table 4.
        "parameters that Adam updates in a nanosecond on a host's processors" in [0.2, 20.0] { host_updates_per_ns = 4.0 ~ 0.5, }
        "share added to a copy to or from the host for each further GPU in it" in [0.01, 1.0] { host_copy_contention = 0.15 ~ 0.7, }
        "share added to host time when eight processes wait for each other" in [0.01, 2.0] { host_jitter = 0.3 ~ 0.7, }
        "factor on the step of a job that a team puts together itself" in [1.0, 1.5] { typical_team = 1.04 ~ 0.04, }
        "share lost for each doubling" in [0.0001, 0.3] {
            network_congestion = 0.04 ~ 0.7,
            stragglers = 0.004 ~ 0.7,
        }
    }
    Memory {
        "factor on the counted bytes" in [0.5, 3.0] {
            saved_megatron = 1.0 ~ 0.1,
            saved_tuned = 0.9 ~ 0.15,
            saved_legacy = 1.0 ~ 0.15,
            saved_compiled = 1.0 ~ 0.15,
            saved_eager = 1.0 ~ 0.03,
            saved_nanotron = 1.2 ~ 0.3,
        }
        "share of a block's matmul outputs that per-op recomputation keeps" in [0.1, 1.0] { per_op_saved_share = 0.5 ~ 0.3, }
        "gradients alive at once, over the outputs of a block's matmuls" in [0.1, 5.0] { working_gradients = 1.2 ~ 0.4, }
        "bytes for each logit" in [0.2, 24.0] {
            logit_megatron_bytes = 6.0 ~ 0.3,
            logit_full_bytes = 13.5 ~ 0.1,
            logit_torch_bytes = 13.0 ~ 0.15,
            logit_fused_bytes = 4.0 ~ 0.3,
            logit_chunked_bytes = 1.3 ~ 0.4,
        }
        "bytes for each parameter" in [0.01, 4.0] { state_extra_bytes = 0.2 ~ 0.7, }
        "gathered copies" in [0.5, 12.0] {
            gathered_layers = 2.5 ~ 0.4,
            gathered_inputs = 3.5 ~ 0.5,
        }
        "reserved over allocated bytes" in [1.0, 1.6] {
            reserve = 1.05 ~ 0.03,
            reserve_deepspeed = 1.25 ~ 0.1,
            reserve_nanotron = 1.1 ~ 0.1,
        }
        "bytes cached for each that a pass allocates and frees" in [0.01, 3.0] {
            cache_passing = 0.15 ~ 0.7,
            cache_stranded = 0.4 ~ 0.7,
            cache_varied_lengths = 0.6 ~ 0.5,
        }
        "GiB" in [0.02, 4.0] {
            workspace_gib = 0.25 ~ 0.7,
            context_gib = 0.6 ~ 0.2,
            communicator_gib = 0.6 ~ 0.4,
        }
    }
    Errors {
        "width of the range, in log time" in [0.001, 1.0] {
            doubt_base = 0.06 ~ 0.5,
            doubt_overheads = 0.2 ~ 0.5,
            doubt_traffic = 0.15 ~ 0.5,
            doubt_experts = 0.08 ~ 0.5,
            doubt_team_built = 0.08 ~ 0.5,
            doubt_fine_tuning = 0.08 ~ 0.5,
            doubt_uncovered = 0.12 ~ 0.5,
            doubt_uncovered_traffic = 0.3 ~ 0.5,
        }
        "widths from the forecast to an end of the range" in [0.1, 5.0] {
            range_below = 1.3 ~ 1.0,
            range_above = 2.0 ~ 1.0,
        }
    }
}

impl Constants {
    /// Sets the constant of this name, which must lie within its bounds.
    pub fn set(&mut self, name: &str, value: f64) -> Result<(), crate::InputError> {
        let known = || Self::SPECS.iter().map(|spec| spec.name);
        let index = known()
            .position(|other| other == name)
            .ok_or_else(|| crate::InputError::unknown("constant", name, known()))?;
        let ConstantSpec { least, most, .. } = Self::SPECS[index];
        if !(least..=most).contains(&value) {
            return Err(crate::InputError::new(
                name,
                format!("{value} is out of range. Give {least} to {most}"),
            ));
        }
        *self.values_mut()[index] = value;
        Ok(())
    }
}

//! How Megatron Core splits and runs a model: parallel sizes, kernels and recomputation.

use flopcast_model::{
    ActivationOffload, AttentionKernel, Block, Dispatcher, Layout, Loss, Precision, Recompute,
    Routing, Setup, Sharding, Stages,
};

use super::{Settings, hybrid_pattern};

pub(crate) fn execution(setup: &Setup) -> Settings {
    let layout = &setup.layout;
    let mut settings = Settings::default();
    settings.value("seq_length", setup.workload.seq_len);
    settings.value("tensor_model_parallel_size", layout.tp);
    settings.value("context_parallel_size", layout.cp);
    settings.switch("sequence_parallel", layout.sequence_parallel);
    pipeline(setup, &mut settings);
    if setup.model.is_moe() {
        experts(setup, &mut settings);
    }
    recomputation(setup, &mut settings);
    kernels(setup, &mut settings);
    // The last layer's activations are needed at once, and Megatron refuses to offload them.
    let offloaded = match layout.offload.activations {
        ActivationOffload::None => 0,
        ActivationOffload::Layers(layers) => layers.min(setup.model.layers - 1),
        ActivationOffload::All => setup.model.layers - 1,
    };
    if offloaded > 0 {
        settings.field("cpu_offloading", "True");
        settings.value("cpu_offloading_num_layers", offloaded);
    }
    settings
}

fn pipeline(setup: &Setup, settings: &mut Settings) {
    let layout = &setup.layout;
    settings.value("pipeline_model_parallel_size", layout.pp);
    if layout.vp > 1 {
        settings.field("virtual_pipeline_model_parallel_size", layout.vp);
    }
    if setup.model.is_megatron_hybrid() {
        return settings.word("hybrid_layer_pattern", &hybrid_pattern(setup));
    }
    let chunks = setup.chunk_layers();
    let is_even = chunks.iter().all(|&layers| layers == chunks[0]);
    let counts_ends = !is_even
        && layout.stages == Stages::Counted
        && (setup.model.layers + 2).is_multiple_of(layout.pp * layout.vp);
    if is_even || counts_ends {
        settings
            .flag_if(layout.vp > 1, format!("num-virtual-stages-per-pipeline-rank {}", layout.vp));
        settings.switch("account_for_embedding_in_pipeline_split", counts_ends);
        settings.switch("account_for_loss_in_pipeline_split", counts_ends);
    } else {
        let layers = |&count: &u32| {
            if count > 1 { format!("t*{count}") } else { "t".repeat(count as usize) }
        };
        let listed = chunks.iter().map(layers).collect::<Vec<_>>().join("|");
        let prediction = "m".repeat(setup.model.mtp_layers as usize);
        settings.word("pipeline_model_parallel_layout", &format!("E{listed}{prediction}L"));
    }
}

fn experts(setup: &Setup, settings: &mut Settings) {
    let layout = &setup.layout;
    settings.value("expert_model_parallel_size", layout.ep);
    settings.value("expert_tensor_parallel_size", layout.etp);
    if layout.moe_dispatcher == Dispatcher::AllToAll {
        settings.word("moe_token_dispatcher_type", "alltoall");
    } else {
        settings.word("moe_token_dispatcher_type", "flex");
        settings.word("moe_flex_dispatcher_backend", layout.moe_dispatcher.name());
    }
    settings.switch("moe_grouped_gemm", true);
    settings.switch("moe_permute_fusion", true);
    settings.switch("moe_router_fusion", true);
    let routing = setup.workload.moe_routing;
    settings.switch("moe_router_force_load_balancing", routing == Routing::Forced);
    if routing == Routing::Capacity {
        settings.value("moe_expert_capacity_factor", "1.0");
        settings.switch("moe_pad_expert_input_to_capacity", true);
    }
}

fn recomputation(setup: &Setup, settings: &mut Settings) {
    let layout = &setup.layout;
    let (method, layers) = match layout.recompute {
        Recompute::None => return,
        Recompute::Full => ("uniform", 1),
        // The count applies to each chunk of a stage.
        Recompute::Layers(layers) => ("block", layers / layout.vp),
        Recompute::Selective | Recompute::PerOp => {
            settings.word("recompute_granularity", "selective");
            return settings.words("recompute_modules", &setup.software.recompute_modules.names());
        }
    };
    settings.word("recompute_granularity", "full");
    settings.word("recompute_method", method);
    settings.value("recompute_num_layers", layers);
}

fn kernels(setup: &Setup, settings: &mut Settings) {
    let (model, software) = (&setup.model, &setup.software);
    let (backend, flash_version) = match software.attention {
        AttentionKernel::Unfused => ("unfused", None),
        AttentionKernel::Cudnn => ("fused", None),
        AttentionKernel::Flash1 | AttentionKernel::Flash2 => ("flash", Some(2)),
        AttentionKernel::Flash3 => ("flash", Some(3)),
    };
    settings.flag(format!("attention-backend {backend}"));
    settings.field("attention_backend", format!("AttnBackend.{backend}"));
    flash_version
        .into_iter()
        .for_each(|version| settings.value("flash_attention_version", version));
    if software.loss == Loss::Fused {
        settings.switch("cross_entropy_loss_fusion", true);
        settings.word("cross_entropy_fusion_impl", "te");
    } else {
        settings.field("cross_entropy_loss_fusion", "False");
    }
    if software.cuda_graphs {
        // Experts that drop no token change shape every step, so their graphs end at the router.
        let modules = present([
            (true, "attn"),
            (model.has(Block::Mamba), "mamba"),
            (model.has(Block::DenseMlp) && !setup.layout.moe_overlap, "mlp"),
            (model.has(Block::Experts), "moe_router"),
        ]);
        settings.word("cuda_graph_impl", "transformer_engine");
        settings.words("cuda_graph_modules", &modules);
        settings.flag("te-rng-tracker");
        settings.field("use_te_rng_tracker", "True");
    }
}

fn present<const N: usize>(modules: [(bool, &'static str); N]) -> Vec<&'static str> {
    modules.into_iter().filter(|(present, _)| *present).map(|(_, module)| module).collect()
}

/// Megatron FSDP's name for the sharding, where it needs FSDP.
pub(crate) fn sharding_strategy(layout: &Layout) -> Option<&'static str> {
    match layout.sharding {
        Sharding::Zero2 => Some("optim_grads"),
        Sharding::Zero3 => Some("optim_grads_params"),
        Sharding::None | Sharding::Zero1 => None,
    }
}

/// The copies of the sharded state.
pub(crate) fn optimizer_instances(setup: &Setup) -> u32 {
    setup.layout.shard_group.map_or(1, |group| (setup.dp() * setup.layout.cp / group).max(1))
}

/// Whether the distributed optimizer is on. On a single replica it shards nothing, but FP8
/// weights need it.
pub(crate) fn shards_optimizer(setup: &Setup) -> bool {
    setup.layout.sharding != Sharding::None || setup.workload.precision == Precision::Fp8
}

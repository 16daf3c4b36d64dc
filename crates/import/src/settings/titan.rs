//! torchtitan's job config, as TOML, flags or Python.

use flopcast_model::{Recompute, Sharding};

use super::{Draft, shape};

pub fn read(draft: &Draft) {
    draft.read_launcher();
    let layers = shape::listed(draft);
    let absent = (draft.has(&["world_size"])).then_some(1.0);
    let degree = |key: &str| draft.number_or(&[key], 1.0).or(absent.filter(|_| !draft.has(&[key])));
    let pp = degree("pipeline_parallel_degree");
    for (field, key) in [
        ("tp", "tensor_parallel_degree"),
        ("cp", "context_parallel_degree"),
        ("ep", "expert_parallel_degree"),
    ] {
        draft.set(field, degree(key));
    }
    draft.set("pp", pp);
    sharding(draft, degree("data_parallel_replicate_degree"));
    batch(draft, pp.is_some_and(|pp| pp > 1.0));
    if let Some(pp) = pp.filter(|&pp| pp > 1.0) {
        // The embedding and the output each count as a layer.
        let sized = layers
            .zip(draft.number(&["pipeline_parallel_layers_per_stage"]))
            .map(|(layers, size)| ((layers + 2.0) / size).ceil() / pp);
        let schedules =
            [("interleaved", 2.0), ("looped", 2.0), ("zbv", 2.0), ("dualpipe", 2.0), ("", 1.0)];
        draft.set(
            "vp",
            sized
                .or(draft.word(&["pipeline_parallel_schedule"], &schedules))
                .or(draft.is_launch().then_some(1.0)),
        );
    }
    if draft.product(&["tp"]) > 1.0 {
        draft.set(
            "sequence_parallel",
            Some(draft.switch(&["enable_sequence_parallel"]) != Some(false)),
        );
        draft.set("tp_overlap", draft.switch_or_off(&["enable_async_tensor_parallel"]));
    }
    draft.set("recompute", recompute(draft, layers));
    let compiles = draft.switch_or_off(&["compile.enable", "training.compile"]);
    draft.set("compile", compiles);
    let fuses = compiles == Some(true) && draft.word(&["components"], &[("loss", ())]).is_some();
    let whole = if fuses { "fused" } else { "full" };
    let losses = [("chunked", "chunked"), ("crossentropy", whole), ("mtp", whole)];
    draft.set("loss", draft.word(&["loss"], &losses));
    // FlexAttention is forecast as FlashAttention 2.
    if draft.edit(|setup| setup.request.software.attention.is_none()) {
        draft.set("attention", draft.word(&["attn_backend"], &[("flex", "flash2")]));
    }
    draft.set("cuda_graphs", draft.switch(&["disable_cuda_graphs"]).map(|off| !off));
    draft.set(
        "offload",
        draft.switch(&["enable_cpu_offload"]).map(|on| if on { "all" } else { "none" }),
    );
    draft.set("moe_routing", draft.any_on(&["moe_force_load_balance"]).then_some("forced"));
    let converters = [("nvfp4", "nvfp4"), ("mx", "mxfp8"), ("float8", "fp8")];
    let quantised = draft
        .word(&["converters"], &converters)
        .or(draft.any_on(&["enable_float8_linear"]).then_some("fp8"));
    draft.set(
        "precision",
        quantised
            .or(draft.word(&["mixed_precision_param"], &[("32", "fp32"), ("bfloat16", "bf16")])),
    );
}

fn sharding(draft: &Draft, copies: Option<f64>) {
    let shards = draft.number(&["data_parallel_shard_degree"]);
    if let Some((shards, copies)) = shards.zip(copies).filter(|_| draft.get("gpus").is_none()) {
        draft.set_gpus(shards * copies * draft.product(&["tp", "pp", "cp"]), None);
    }
    let Some(copies) = copies else { return };
    let by_gpus = draft.get("gpus").map(|gpus| gpus / copies / draft.product(&["tp", "pp"]));
    let sharers = by_gpus.or(shards.map(|shards| shards * draft.product(&["cp"])));
    if sharers == Some(1.0) && copies == 1.0 {
        return;
    }
    let keeps_weights =
        draft.lowercase(&["fsdp_reshard_after_forward"]).as_deref() == Some("never");
    draft.set(
        "sharding",
        Some(match sharers {
            Some(1.0) => Sharding::None,
            _ if keeps_weights => Sharding::Zero2,
            _ => Sharding::Zero3,
        }),
    );
    draft.set("shard_group", sharers.filter(|&sharers| copies > 1.0 && sharers > 1.0));
}

fn batch(draft: &Draft, pipelined: bool) {
    draft.set("seq_len", draft.number(&["seq_len"]));
    let local = draft.number(&["local_batch_size", "training.batch_size"]);
    draft.set(
        "micro_batch",
        if pipelined {
            draft.number_or(&["pipeline_parallel_microbatch_size"], 1.0)
        } else {
            local
        },
    );
    match draft.number(&["global_batch_size"]) {
        Some(sequences) => draft.set_global_batch(Some(sequences)),
        None => draft.set_replica_batch(local),
    }
}

fn recompute(draft: &Draft, layers: Option<f64>) -> Option<Recompute> {
    let keys = ["activation_checkpoint.mode", "activation_checkpoint"];
    let modes = [
        ("full", Recompute::Full),
        ("selective", Recompute::PerOp),
        ("memory", Recompute::PerOp),
        ("none", Recompute::None),
    ];
    let mode = match draft.text(&keys) {
        Some(_) => draft.word(&keys, &modes).or_else(|| {
            draft.leave_unresolved(keys[1]);
            None
        }),
        None => (draft.has(&keys) && draft.settles(&keys)).then_some(Recompute::None),
    }?;
    // A number there recomputes every n-th layer.
    let period = draft
        .text(&["selective_ac_option"])
        .and_then(|option| option.parse::<f64>().ok())
        .filter(|&period| period >= 1.0);
    let stage_layers = layers.map(|layers| layers / draft.product(&["pp"]));
    Some(match period.zip(stage_layers) {
        Some((period, layers)) if mode == Recompute::PerOp => {
            Recompute::Layers((layers / period).ceil() as u32)
        }
        _ => mode,
    })
}

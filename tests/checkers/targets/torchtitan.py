"""torchtitan's own trainer, run until it would allocate the weights."""

import contextlib
import os
import sys
from unittest.mock import MagicMock, patch

import launchers
import torch
from case import Case, same
from torchtitan.tools import utils

# Other modules copy these when they are imported.
utils.device_type = "cpu"
utils.device_module = MagicMock(**{"device_count.return_value": 8})
utils.has_cuda_capability = lambda *_: True

import torchtitan.models.deepseek_v3
import torchtitan.models.llama3
import torchtitan.models.qwen3
import torchtitan.trainer  # noqa: F401
from torchtitan.config import ConfigManager
from torchtitan.distributed import pipeline_parallel

BREAKAGES = [
    ("job.py", "local_batch_size=", "micro_batch_size=", "unexpected keyword"),
    ("job.py", "tensor_parallel_degree=2", "tensor_parallel_degree=3", "Invalid parallel dims"),
    ("job.py", "n_kv_heads=8", "n_kv_heads=1", "must divide n_kv_heads"),
    ("job.py", "global_batch_size=512", "global_batch_size=510", "must be multiple"),
    ("job.py", "hidden_dim=14336", "hidden_dim=14080", "{'parameters'"),
]
RECOMPUTATIONS = {"none": "NoneType", "per-op": "SelectiveAC.Config", "full": "FullAC.Config"}


class Built(Exception):
    pass


def check(case: Case) -> None:
    job = launchers.start(case)
    module, words = launchers.program(case, job)
    assert module == "torchtitan.train" and "-m" in job.words
    plan, options = case.plan, case.options
    job.export()
    os.environ.update(NGPU=str(plan.gpus), LOCAL_RANK="0")
    sys.path.insert(0, job.environment["PYTHONPATH"].split(":")[0])
    cfg = ConfigManager().parse_args([*words, "--comm.mode", "fake_backend"])
    assert case.writes_to(cfg.dump_folder)
    assert options.tokenizer in (None, cfg.hf_assets_path)
    same(data=(sys.modules["job"].DATA_PATH, options.data or ""))
    same(saves=(cfg.checkpoint.enable and not cfg.checkpoint.load_only, bool(options.data)))
    cfg.dump_folder = str(case.folder / "output")

    split = patch.object(
        pipeline_parallel, "_pipeline_module_split", wraps=pipeline_parallel._pipeline_module_split
    )
    with (
        patch.object(type(cfg.metrics), "build"),
        patch.object(type(cfg.tokenizer), "build"),
        patch.object(type(cfg.dataloader), "build"),
        patch.object(torch.nn.Module, "to_empty", side_effect=Built),
        split as splitter,
        contextlib.suppress(Built),
    ):
        cfg.build()
        raise AssertionError("the trainer never allocated its weights")
    if plan.pp > 1:
        chunks = splitter.call_args.args[4]
        layers = [sum(name.startswith("layers.") for name in chunk) for chunk in chunks]
        same(chunk_layers=(layers, plan.chunk_layers))

    sizes, training = cfg.parallelism, cfg.training
    shards = sizes.data_parallel_shard_degree * plan.cp
    local_batch = plan.micro_batch * (plan.accumulation if plan.pp > 1 else 1)
    with torch.device("meta"):
        model = cfg.model_spec.model.build()
    if case.shape.norm_eps:
        norms = [module for module in model.modules() if isinstance(module, torch.nn.RMSNorm)]
        same(norm_eps=({norm.eps for norm in norms}, {case.shape.norm_eps}))
    scaling = cfg.model_spec.model.layers[0].attention.rope.scaling
    same(scaling=(scaling, (case.shape.rope_scaling or "none").removesuffix("3")))
    kinds = " ".join({type(module).__name__ for module in model.modules()})
    same(
        parameters=(sum(weight.numel() for weight in model.parameters()), plan.parameters),
        tp=(sizes.tensor_parallel_degree, plan.tp),
        pp=(sizes.pipeline_parallel_degree, plan.pp),
        cp=(sizes.context_parallel_degree, plan.cp),
        ep=(sizes.expert_parallel_degree, plan.ep),
        shards=(shards, 1 if plan.sharding == "none" else plan.shard_group or plan.dp * plan.cp),
        reshards=(sizes.fsdp_reshard_after_forward != "never", plan.sharding == "zero3"),
        batches=(
            (training.local_batch_size, training.global_batch_size),
            (local_batch, plan.global_batch),
        ),
        seq_len=(training.seq_len, plan.seq_len),
        recompute=(type(cfg.activation_checkpoint).__qualname__, RECOMPUTATIONS[plan.recompute]),
        compile=(cfg.compile.enable, plan.compile),
        tp_overlap=(cfg.compile.enable_async_tensor_parallel, plan.tp_overlap),
        graphs=(not training.disable_cuda_graphs, plan.cuda_graphs),
        chunked=("Chunked" in type(cfg.loss).__qualname__, plan.loss == "chunked"),
        offload=(training.enable_cpu_offload, plan.offload == "all"),
        fp8=("Float8" in kinds, plan.precision == "fp8"),
        mxfp8=("MXFP8" in kinds, plan.precision == "mxfp8"),
    )

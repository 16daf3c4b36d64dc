"""Build a model with Megatron's own layer specs on the meta device, and count its parameters."""

import importlib
import sys
from collections.abc import Callable
from typing import Any
from unittest.mock import MagicMock

import torch
from case import Case
from megatron.core.extensions.transformer_engine_spec_provider import TESpecProvider
from megatron.core.models.gpt import gpt_layer_specs
from megatron.core.models.hybrid import hybrid_block, hybrid_layer_specs
from megatron.core.process_groups_config import ProcessGroupCollection
from megatron.core.ssm import mamba_mixer
from megatron.core.transformer.moe import moe_layer
from megatron_core import start_groups, stop_groups


# Transformer Engine needs a GPU. These hold the same weights as its layers, and compute nothing.
def weights(*shape: int) -> torch.nn.Parameter:
    return torch.nn.Parameter(torch.empty(shape))


class Linear(torch.nn.Module):
    def __init__(self, input_size: int, output_size: int, *, bias: bool, **_: Any) -> None:
        super().__init__()
        self.weight = weights(output_size, input_size)
        self.bias = weights(output_size) if bias else None


class GroupedLinear(Linear):
    def __init__(self, count: int, input_size: int, output_size: int, **options: Any) -> None:
        super().__init__(input_size, count * output_size, **options)


class Norm(torch.nn.Module):
    def __init__(self, config: Any, hidden_size: int, *_: Any, **__: Any) -> None:
        super().__init__()
        self.weight = weights(hidden_size)
        self.bias = weights(hidden_size) if config.normalization == "LayerNorm" else None


class NormLinear(Linear):
    def __init__(self, input_size: int, output_size: int, *, config: Any, **options: Any) -> None:
        super().__init__(input_size, output_size, **options)
        self.norm = Norm(config, input_size)


class GatedNorm(torch.nn.Module):
    def __init__(self, size: int, **_: Any) -> None:
        super().__init__()
        self.weight = weights(size)


class Attention(torch.nn.Module):
    def __init__(self, config: Any, *_: Any, **__: Any) -> None:
        super().__init__()
        if config.softmax_type == "learnable":
            self.softmax_offset = weights(config.num_attention_heads)


STAND_INS = {
    "TELinear": Linear,
    "TEColumnParallelLinear": Linear,
    "TERowParallelLinear": Linear,
    "TEColumnParallelGroupedLinear": GroupedLinear,
    "TERowParallelGroupedLinear": GroupedLinear,
    "TELayerNormColumnParallelLinear": NormLinear,
    "TENorm": Norm,
    "LayerNormImpl": Norm,
    "TEDotProductAttention": Attention,
    "TESpecProvider": TESpecProvider,
    "RotaryEmbedding": MagicMock(),
    "YarnRotaryEmbedding": MagicMock(),
    "HAVE_MAMBA_SSM": True,
    "HAVE_FLA": True,
    "_te_grouped_tensor_supports_sharded_weights": lambda: False,
    "is_inference_column_parallel_linear": lambda _: False,
    "chunk_gated_delta_rule": MagicMock(),
    "get_cuda_rng_tracker": MagicMock(),
}
UNSPLIT = {
    "tensor_model_parallel_size": 1,
    "pipeline_model_parallel_size": 1,
    "virtual_pipeline_model_parallel_size": None,
    "context_parallel_size": 1,
    "expert_model_parallel_size": 1,
    "expert_tensor_parallel_size": 1,
    "moe_token_dispatcher_type": "alltoall",
    "cuda_graph_impl": "none",
    "cuda_graph_modules": [],
    "use_cpu_initialization": True,
}
# Each of these needs a kernel or a device, and changes no weight.
SWITCHED_OFF = """sequence_parallel tp_comm_overlap perform_initialization cpu_offloading fp8_param
    gradient_accumulation_fusion overlap_moe_expert_parallel_comm init_model_with_meta_device
    account_for_embedding_in_pipeline_split account_for_loss_in_pipeline_split moe_permute_fusion"""
UNSET = "fp8 fp4 recompute_granularity pipeline_model_parallel_layout"


def stand_in_for_kernels() -> None:
    for name, module in list(sys.modules.items()):
        if name.startswith("megatron.core."):
            vars(module).update({key: STAND_INS[key] for key in STAND_INS.keys() & vars(module)})
    gpt_layer_specs.HAVE_TE = moe_layer.HAVE_TE = True
    mamba_mixer.ExtendedRMSNorm = GatedNorm
    torch.cuda.current_device = lambda: "meta"
    torch.cuda.Stream = MagicMock()
    # These specs were made when the module was first imported.
    stale = hybrid_layer_specs.hybrid_stack_spec
    stale.submodules = importlib.reload(hybrid_layer_specs).hybrid_stack_spec.submodules
    stale.submodules.final_norm = Norm
    hybrid_block.TENorm = Norm


def build(config: Any, builder: Callable[[ProcessGroupCollection], Any]) -> torch.nn.Module:
    """The whole model on one rank. `config` is the transformer config that `builder` reads."""
    vars(config).update(UNSPLIT | dict.fromkeys(SWITCHED_OFF.split(), False))
    vars(config).update(dict.fromkeys(UNSET.split()))
    start_groups(1)
    stand_in_for_kernels()
    with torch.device("meta"):
        model = builder(ProcessGroupCollection.use_mpu_process_groups())
    stop_groups()
    return model


def parameters(model: torch.nn.Module) -> int:
    return sum(weight.numel() for weight in model.parameters())


def planned(case: Case) -> int:
    """Our count. A learned position table grows with a sequence that is longer than it."""
    positions = case.shape.positions
    added_rows = max(case.plan.seq_len - positions, 0) if positions else 0
    return case.plan.parameters + added_rows * case.shape.hidden

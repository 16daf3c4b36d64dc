"""A tiny model of each family in Transformers, under the attention and packing of its export."""

import runpy
from typing import Any

import torch
import transformers
from case import Case
from transformers import Trainer  # noqa: F401  Once, for all the forks.

BREAKAGES = [("train.py", 'batch["position_ids"] = positions', "pass", "see each other")]
SIZES = {"hidden_size": 64, "vocab_size": 128, "vocab_size_per_layer_input": 128, "pad_token_id": 0}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 4, "num_hidden_layers": 6}
SIZES |= {"intermediate_size": 64, "intermediate_size_mlp": 64, "moe_intermediate_size": 32}
SIZES |= {"num_experts": 8, "n_routed_experts": 8, "num_local_experts": 8, "num_experts_per_tok": 2}
SIZES |= {"n_group": 1, "topk_group": 1, "q_lora_rank": 32, "kv_lora_rank": 32, "index_n_heads": 2}
TOWER = {"depth": 1, "num_hidden_layers": 1, "num_heads": 2, "num_attention_heads": 2}
TOWER |= {"hidden_size": 32, "intermediate_size": 32}


def tiny_config(kind: Any) -> Any:
    def known(sizes: dict[str, int], config: Any) -> dict[str, int]:
        return {name: size for name, size in sizes.items() if hasattr(config, name)}

    usual = kind()
    sizes = known(SIZES, usual.get_text_config())
    if usual.get_text_config() is usual:
        return kind(**sizes)
    tower = usual.vision_config and known(TOWER, usual.vision_config)
    return kind(text_config=sizes, vision_config=tower)


def check(case: Case) -> None:
    plan, kind = case.plan, transformers.CONFIG_MAPPING[case.shape.hf_type]
    declared = transformers.MODEL_MAPPING[kind]
    if plan.attention != "unfused":
        assert declared._supports_sdpa, "the class has no fused attention"
    if plan.attention == "flash2":
        assert declared._supports_flash_attn, "the class has no FlashAttention"
    if plan.packing != "documents":
        return
    script = runpy.run_path("train.py")
    job = script["Job"]("tiny", max_seq_length=24, random_weights=True, dtype="float32")
    model = script["load_model"](job, tiny_config(kind), "sdpa").eval()
    first, second = list(range(3, 12)), list(range(20, 30))
    batch = script["Collator"](job, None, uses_flash=False)([[(first, first), (second, second)]])
    packed, alone = model(**batch), model(input_ids=torch.tensor([second]), use_cache=False)
    assert torch.allclose(packed.logits[0, 9:19], alone.logits[0], atol=1e-3), "they see each other"

    # A trained weight that gets no gradient stops DDP.
    script["freeze_towers"](model)
    packed.loss.backward()
    idle = [name for name, at in model.named_parameters() if at.requires_grad and at.grad is None]
    assert not idle or case.shape.index_heads, idle

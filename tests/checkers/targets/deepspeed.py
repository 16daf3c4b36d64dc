"""DeepSpeed's own config class, after the Trainer has filled and compared it."""

from unittest.mock import Mock, patch

import launchers
import trainer
from case import Case, known, same
from deepspeed.runtime.config import DeepSpeedConfig
from transformers import LlamaConfig, TrainingArguments
from transformers.integrations.deepspeed import HfTrainerDeepSpeedConfig

BREAKAGES = [
    ("ds_config.json", '"overlap_comm"', '"overlap_com"', "Extra inputs"),
    ("ds_config.json", '"gradient_clipping"', '"gradient_clip"', "unknown top-level key"),
    ("ds_config.json", '_per_gpu": 2', '_per_gpu": 4', "mismatch"),
    ("train.sh", "--warmup_steps", "--warmup_ratio", "not used by the HfArgumentParser"),
]
# DeepSpeed itself ignores any other.
KEYS = """train_batch_size train_micro_batch_size_per_gpu gradient_accumulation_steps
    gradient_clipping bf16 fp16 zero_optimization optimizer"""
STAGES = ["none", "zero1", "zero2", "zero3"]


def check(case: Case) -> None:
    plan = case.plan
    script, words = launchers.program(case, launchers.start(case))
    at = words.index("--deepspeed")
    args = trainer.arguments(case, script, words[:at] + words[at + 2 :])
    filled = HfTrainerDeepSpeedConfig(words[at + 1])
    known(filled.config, KEYS, "top-level key")
    with patch.object(TrainingArguments, "world_size", plan.gpus):
        filled.trainer_config_process(args)
        filled.trainer_config_finalize(args, Mock(config=LlamaConfig()), args.max_steps)
    with (
        patch("deepspeed.comm.get_rank", return_value=0),
        patch("deepspeed.comm.get_world_size", return_value=plan.gpus),
    ):
        config = DeepSpeedConfig(filled.config)
    zero = config.zero_config
    same(
        stage=(STAGES[zero.stage], plan.sharding),
        global_batch=(config.train_batch_size, plan.global_batch),
        offloads_optimizer=(bool(zero.offload_optimizer), plan.offload in ("optimizer", "all")),
        offloads_weights=(bool(zero.offload_param), plan.offload == "all"),
    )
    assert zero.stage == 3 or not zero.offload_param

"""The Trainer's own argument parser: what the deepspeed and accelerate checkers share."""

import runpy
from typing import Any

import transformers
from case import Case, same
from liger_kernel.transformers.monkey_patch import MODEL_TYPE_TO_APPLY_LIGER_FN
from transformers import HfArgumentParser, Trainer, TrainingArguments  # noqa: F401

ATTENTIONS = {"unfused": "eager", "cudnn": "sdpa"}
ATTENTIONS |= {"flash2": "flash_attention_2", "flash3": "flash_attention_3"}


def arguments(case: Case, script: str, words: list[str]) -> Any:
    """Parses the words as the script does, on a CPU, and holds them to the plan."""
    plan, options = case.plan, case.options
    transformers.training_args.is_torch_tf32_available = lambda: True
    parser = HfArgumentParser((runpy.run_path(script)["Job"], TrainingArguments))
    job, args = parser.parse_args_into_dataclasses([*words, "--use_cpu"])

    same(
        task=(job.task, plan.task),
        seq_len=(job.max_seq_length, plan.seq_len),
        packing=(job.packing, plan.packing),
        random_weights=(job.random_weights, plan.task == "pretrain" and not options.checkpoint),
        micro_batch=(args.per_device_train_batch_size, plan.micro_batch),
        accumulation=(args.gradient_accumulation_steps, plan.accumulation),
        precision=((args.bf16, args.fp16), (plan.precision == "bf16", plan.precision == "fp16")),
        attention=(job.attn_implementation, ATTENTIONS[plan.attention]),
        recompute=(args.activation_checkpointing, plan.recompute == "full"),
        offload=(bool(args.activation_checkpointing_kwargs), plan.offload == "activations"),
        loss=(job.loss, plan.loss),
        compile=(args.torch_compile, plan.compile),
        in_8_bits=("8bit" in args.optim.value, plan.optimizer == "adamw8bit"),
        data=(job.dataset, options.data or ""),
    )
    if plan.lora_rank:
        same(lora=((job.lora_r, job.lora_targets), (plan.lora_rank, plan.lora_targets)))
    if job.loss != "full" and case.shape.hf_type:
        assert case.shape.hf_type in MODEL_TYPE_TO_APPLY_LIGER_FN
    assert options.name in (None, args.run_name) and case.writes_to(args.output_dir)
    assert options.checkpoint in (None, job.model_name_or_path)
    return args

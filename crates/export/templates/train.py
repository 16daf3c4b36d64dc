"""Train or fine-tune a language model with the Hugging Face Trainer and PEFT.

Written by flopcast. The launch script beside it holds the settings and the forecast.
"""

import contextlib
import os
import sys
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from datasets import load_dataset
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers.trainer_utils import get_last_checkpoint

IGNORED = -100
MASKED_SHARE = 0.15
# The modules of routers, routed experts, indexers and towers, which get no adapters.
UNADAPTED = {"experts", "gate", "router", "shared_expert_gate", "indexer", "compressor", "o_a_proj"}
UNADAPTED |= {"visual", "vision_tower", "vision_model", "audio_tower"}


@dataclass
class Job:
    model_name_or_path: str
    max_seq_length: int
    task: str = "sft"
    """pretrain, sft, lora or qlora."""
    masked_lm: bool = False
    dataset: str = ""
    """Empty trains on random tokens."""
    tokenizer: str = ""
    packing: bool = True
    dtype: str = "bfloat16"
    attn_implementation: str = "sdpa"
    prefer_cudnn_attention: bool = False
    loss: str = "full"
    """full, or Liger Kernel's fused or chunked one."""
    lora_r: int = 16
    lora_targets: str = "all"
    """attention or all."""
    profile_step: int = 0
    """The first of two steps that Nsight Systems records."""


class RandomTokens(torch.utils.data.Dataset):
    def __init__(self, samples: int, length: int, vocabulary: int) -> None:
        self.samples, self.length, self.vocabulary = samples, length, vocabulary

    def __len__(self) -> int:
        return self.samples

    def __getitem__(self, index: int) -> dict[str, torch.Tensor]:
        generator = torch.Generator().manual_seed(index)
        tokens = torch.randint(self.vocabulary, (self.length,), generator=generator)
        return {"input_ids": tokens, "labels": tokens}


class ProfileSteps(transformers.TrainerCallback):
    def __init__(self, first: int) -> None:
        self.first = first

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.global_step == self.first:
            torch.cuda.profiler.start()
        elif state.global_step == self.first + 2:
            torch.cuda.profiler.stop()


def load_model(job: Job, args: transformers.TrainingArguments) -> Any:
    dtype, attention = getattr(torch, job.dtype), job.attn_implementation
    if attention == "flash_attention_2" and not transformers.utils.is_flash_attn_2_available():
        print("flash-attn is missing, so PyTorch's own attention kernels run.", file=sys.stderr)
        attention = "sdpa"
    kind = transformers.AutoModelForMaskedLM if job.masked_lm else transformers.AutoModelForCausalLM
    options = {"dtype": dtype, "attn_implementation": attention}
    config = transformers.AutoConfig.from_pretrained(job.model_name_or_path)
    if not job.masked_lm and type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        kind = transformers.AutoModelForImageTextToText
    if job.task == "pretrain":
        return kind.from_config(config, **options)
    if job.task == "qlora":
        options["quantization_config"] = transformers.BitsAndBytesConfig(
            load_in_4bit=True,
            bnb_4bit_quant_type="nf4",
            bnb_4bit_use_double_quant=True,
            bnb_4bit_compute_dtype=dtype,
            # FSDP and ZeRO shard only floating-point storage.
            bnb_4bit_quant_storage=dtype,
        )
    model = kind.from_pretrained(job.model_name_or_path, **options)
    return model if job.task == "sft" else with_adapters(model, job, args)


def with_adapters(model: Any, job: Job, args: transformers.TrainingArguments) -> Any:
    """LoRA on the linear layers of each block."""
    from peft import LoraConfig, get_peft_model

    targets = []
    for name, module in model.named_modules():
        path = name.split(".")
        is_linear = isinstance(module, torch.nn.Linear | transformers.Conv1D)
        in_block = any(part.isdigit() for part in path) and UNADAPTED.isdisjoint(path)
        in_attention = not {"self_attn", "attn", "attention"}.isdisjoint(path) or (
            path[-1] in ("q_proj", "k_proj", "v_proj", "o_proj")
        )
        # Mamba's fused kernel reads the weight of out_proj, and would skip its adapter.
        is_bypassed = path[-2:] == ["mixer", "out_proj"]
        is_wanted = in_attention or job.lora_targets == "all"
        if is_linear and in_block and is_wanted and not is_bypassed:
            targets.append(name)
    if args.activation_checkpointing:
        model.enable_input_require_grads()
    config = LoraConfig(r=job.lora_r, lora_alpha=2 * job.lora_r, target_modules=targets)
    model = get_peft_model(model, config)
    # Under autocast, an FP32 adapter would otherwise keep its own FP32 copy of its input.
    if args.bf16 or args.fp16:
        for module in model.modules():
            module.cast_input_dtype_enabled = False
    return model


def use_liger_loss(model: Any, job: Job, args: transformers.TrainingArguments) -> None:
    from liger_kernel.transformers.monkey_patch import MODEL_TYPE_TO_APPLY_LIGER_FN

    # The Trainer would go on with the full logits, and run out of memory.
    if model.config.model_type not in MODEL_TYPE_TO_APPLY_LIGER_FN:
        sys.exit(f"Liger Kernel lacks {model.config.model_type}. Plan again with --loss full.")
    args.use_liger_kernel = True
    args.liger_kernel_config = {
        "cross_entropy": job.loss == "fused",
        "fused_linear_cross_entropy": job.loss == "chunked",
    }


def load_data(job: Job, tokenizer: Any) -> Any:
    """Rows of exactly max_seq_length tokens: samples joined end to end, or each one padded."""
    length = job.max_seq_length
    if os.path.isfile(job.dataset):
        extension = job.dataset.rsplit(".", 1)[-1].lower()
        reader = {"jsonl": "json", "txt": "text"}.get(extension, extension)
        data = load_dataset(reader, data_files=job.dataset, split="train")
    else:
        data = load_dataset(job.dataset, split="train")
    if not {"text", "messages"} & set(data.column_names):
        sys.exit(f'The data needs a "text" or "messages" column, and has {data.column_names}.')
    end = [] if job.masked_lm else [tokenizer.eos_token_id]
    # The tokens that did not fill a row start the next batch's first one.
    left_over: list[int] = []

    def tokenize(batch: dict[str, list[Any]]) -> dict[str, list[Any]]:
        if "messages" in batch:
            samples = tokenizer.apply_chat_template(batch["messages"], return_dict=False)
        else:
            samples = [tokens + end for tokens in tokenizer(batch["text"])["input_ids"]]
        if job.packing:
            joined = left_over + [token for sample in samples for token in sample]
            rows = [joined[at : at + length] for at in range(0, len(joined) - length + 1, length)]
            left_over[:] = joined[len(rows) * length :]
            return {"input_ids": rows, "labels": rows}
        rows = [sample[:length] for sample in samples]
        pad = tokenizer.pad_token_id or tokenizer.eos_token_id or 0
        return {
            "input_ids": [row + [pad] * (length - len(row)) for row in rows],
            "attention_mask": [[1] * len(row) + [0] * (length - len(row)) for row in rows],
            "labels": [row + [IGNORED] * (length - len(row)) for row in rows],
        }

    return data.map(tokenize, batched=True, remove_columns=data.column_names)


def main() -> None:
    parser = transformers.HfArgumentParser((Job, transformers.TrainingArguments))
    job, args = parser.parse_args_into_dataclasses()
    if not job.model_name_or_path:
        sys.exit("Set MODEL, at the top of the launch script, to a Hugging Face id or a folder.")
    transformers.set_seed(args.seed)
    model = load_model(job, args)
    batch = args.train_batch_size * args.gradient_accumulation_steps * args.world_size
    tokenizer, collator = None, transformers.default_data_collator
    if job.dataset:
        source = job.tokenizer or job.model_name_or_path
        tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        with args.main_process_first():
            data = load_data(job, tokenizer)
        if len(data) < batch:
            sys.exit(f"The data fills {len(data)} sequences, and one step takes {batch}.")
        if job.masked_lm:
            collator = transformers.DataCollatorForLanguageModeling(
                tokenizer, mlm_probability=MASKED_SHARE
            )
    else:
        vocabulary = model.config.get_text_config().vocab_size
        data = RandomTokens(batch * min(args.max_steps, 100), job.max_seq_length, vocabulary)

    if job.loss != "full":
        use_liger_loss(model, job, args)
    args.remove_unused_columns = False
    trainer = transformers.Trainer(
        model=model,
        args=args,
        train_dataset=data,
        data_collator=collator,
        processing_class=tokenizer,
        callbacks=[ProfileSteps(job.profile_step)] if job.profile_step else [],
    )
    resumes = job.dataset and os.path.isdir(args.output_dir)
    checkpoint = get_last_checkpoint(args.output_dir) if resumes else None
    kernels = [SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION]
    kernels += [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    cudnn_first = sdpa_kernel(kernels, set_priority=True)
    with cudnn_first if job.prefer_cudnn_attention else contextlib.nullcontext():
        trainer.train(resume_from_checkpoint=args.resume_from_checkpoint or checkpoint)
    if job.dataset:
        if trainer.is_fsdp_enabled:
            trainer.accelerator.state.fsdp_plugin.set_state_dict_type("FULL_STATE_DICT")
        trainer.save_model()


if __name__ == "__main__":
    main()

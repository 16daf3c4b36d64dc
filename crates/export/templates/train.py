"""Train or fine-tune a language model with the Hugging Face Trainer and PEFT.

Written by flopcast. The launch script beside it holds the settings and the forecast.
"""

import bisect
import contextlib
import itertools
import json
import os
import random
import sys
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import torch
import transformers
from accelerate.utils import broadcast_object_list
from torch.nn.attention import SDPBackend, sdpa_kernel

IGNORED = -100
MASKED_SHARE = 0.15
# Text never reaches these, so they stay frozen.
TOWERS = {"visual", "vision_tower", "vision_model", "audio_tower", "multi_modal_projector"}
TOWERS |= {"embed_vision", "embed_audio"}
# The modules of routers, routed experts and indexers, which get no adapters.
UNADAPTED = {"experts", "gate", "router", "shared_expert_gate", "indexer", "compressor", "o_a_proj"}
# Fewer samples are tokenised sooner than another process starts.
SAMPLES_FOR_A_PROCESS = 20_000

# A sample's tokens, and their labels. A row holds one sequence's samples.
Sample = tuple[list[int], list[int]]
Row = list[Sample]
Turn = dict[str, Any]


@dataclass
class Job:
    model_name_or_path: str
    max_seq_length: int
    task: str = "sft"
    """pretrain, sft, lora or qlora."""
    random_weights: bool = False
    masked_lm: bool = False
    dataset: str = ""
    """Empty trains on random tokens."""
    tokenizer: str = ""
    packing: str = "documents"
    """documents, stream or pad-max."""
    mean_seq_len: float = 0
    """The mean tokens of a random sample. At 0 each fills a sequence."""
    planned_sizes: list[int] = field(default_factory=list)
    """The layers, width and heads that the model must have."""
    dtype: str = "bfloat16"
    attn_implementation: str = "sdpa"
    prefer_cudnn_attention: bool = False
    loss: str = "full"
    """full, or Liger Kernel's fused or chunked one."""
    lora_r: int = 16
    lora_targets: str = "all"
    """attention or all."""
    lora_modules: list[str] = field(default_factory=list)
    """Only these among the targets, as in: q v."""
    lora_dropout: float = 0.0
    profile_step: int = 0
    """The first of two steps that Nsight Systems records."""


class RandomRows(torch.utils.data.Dataset):
    def __init__(self, job: Job, rows: int, vocabulary: int) -> None:
        self.job, self.rows, self.vocabulary = job, rows, vocabulary

    def __len__(self) -> int:
        return self.rows

    def __getitem__(self, index: int) -> Row:
        draw, length, mean = (random.Random(index), self.job.max_seq_length, self.job.mean_seq_len)
        tokens = draw.choices(range(self.vocabulary), k=length)
        bounds = [0, length]
        if mean and self.job.packing == "pad-max":
            bounds[1] = max(2, round(mean))
        elif mean:
            bounds[1:1] = [at for at in range(1, length) if draw.random() * mean < 1]
        return [(tokens[start:end],) * 2 for start, end in itertools.pairwise(bounds)]


class Rows(torch.utils.data.Dataset):
    """Every token of the samples, once."""

    def __init__(self, job: Job, samples: Any, multiple: int) -> None:
        self.samples, self.length = samples, job.max_seq_length
        lengths = samples.with_format("numpy")["length"][:].tolist()
        self.starts = [0, *itertools.accumulate(lengths)]
        self.groups = None
        if job.packing == "documents":
            self.groups = best_fit(lengths, self.length)
        elif job.packing == "pad-max":
            self.groups = [[index] for index in range(len(lengths))]
        self.filled = len(self.groups or range(0, self.starts[-1], self.length))
        # Empty rows complete the last micro-batches, which would otherwise repeat or drop samples.
        self.rows = self.filled + -self.filled % multiple

    def __len__(self) -> int:
        return self.rows

    def __getitem__(self, index: int) -> Row:
        if index >= self.filled:
            return []
        if self.groups:
            found = self.samples[self.groups[index]]
            return list(zip(found["tokens"], found["labels"]))
        start, end = index * self.length, (index + 1) * self.length
        first = bisect.bisect_right(self.starts, start) - 1
        found = self.samples[first : bisect.bisect_left(self.starts, end)]
        cut = slice(start - self.starts[first], end - self.starts[first])
        tokens, labels = (list(itertools.chain(*found[name])) for name in ("tokens", "labels"))
        return [(tokens[cut], labels[cut])]


def best_fit(lengths: list[int], room: int) -> list[list[int]]:
    """Groups of whole samples: the longest first, each in the fullest group that has room."""
    groups: list[list[int]] = []
    free: list[tuple[int, int]] = []
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        at = bisect.bisect_left(free, (lengths[index], 0))
        if at < len(free):
            left, group = free.pop(at)
        else:
            left, group = room, len(groups)
            groups.append([])
        groups[group].append(index)
        bisect.insort(free, (left - lengths[index], group))
    return groups


@dataclass
class Collator:
    """Pads rows to max_seq_length, and tells the model where their samples end."""

    job: Job
    tokenizer: Any
    uses_flash: bool

    def __call__(self, rows: list[Row]) -> dict[str, Any]:
        length, keeps_apart = self.job.max_seq_length, self.job.packing == "documents"
        pad = getattr(self.tokenizer, "pad_token_id", None) or 0
        tokens = torch.full((len(rows), length), pad)
        labels = torch.full_like(tokens, IGNORED)
        positions, is_real = torch.zeros_like(tokens), torch.zeros_like(tokens)
        for number, row in enumerate(rows):
            start = 0
            for sample, wanted in row:
                end = start + len(sample)
                tokens[number, start:end] = torch.tensor(sample)
                labels[number, start:end] = torch.tensor(wanted)
                positions[number, start:end] = torch.arange(end - start)
                start = end
            positions[number, start:] = torch.arange(length - start)
            is_real[number, : max(start, 1)] = 1
        if self.job.masked_lm and self.tokenizer:
            masker = transformers.DataCollatorForLanguageModeling(
                self.tokenizer, mlm_probability=MASKED_SHARE
            )
            tokens, labels = masker.torch_mask_tokens(tokens)
        batch: dict[str, Any] = {"input_ids": tokens, "labels": labels}
        if not keeps_apart:
            return batch if is_real.all() else batch | {"attention_mask": is_real}
        # No sample's last token is taught to predict the next one's first.
        labels[positions == 0] = IGNORED
        batch["position_ids"] = positions
        if self.uses_flash:
            # FlashAttention takes the bounds of one long row. The other kernels get a mask.
            batch = {name: tensor.view(1, -1) for name, tensor in batch.items()}
            starts = (positions.flatten() == 0).nonzero().flatten().tolist()
            bounds = torch.tensor([*starts, positions.numel()], dtype=torch.int32)
            longest = int(bounds.diff().max())
            batch |= {"cu_seq_lens_q": bounds, "cu_seq_lens_k": bounds}
            batch |= {"max_length_q": longest, "max_length_k": longest}
        # With a cache, Transformers ignores the bounds.
        return batch | {"use_cache": False}


class ProfileSteps(transformers.TrainerCallback):
    def __init__(self, first: int) -> None:
        self.first = first

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.global_step == self.first:
            torch.cuda.profiler.start()
        elif state.global_step == self.first + 2:
            torch.cuda.profiler.stop()


def load_config(job: Job) -> Any:
    config = transformers.AutoConfig.from_pretrained(job.model_name_or_path)
    text = config.get_text_config()
    if job.planned_sizes:
        sizes = [text.num_hidden_layers, text.hidden_size, text.num_attention_heads]
        if sizes != job.planned_sizes:
            sys.exit(
                f"MODEL has the layers, width and heads {sizes}, and the plan is for "
                f"{job.planned_sizes}. Set MODEL to the planned model, or export again."
            )
    return config


def attention_kernel(job: Job) -> str:
    wanted = job.attn_implementation
    if wanted == "flash_attention_2" and not transformers.utils.is_flash_attn_2_available():
        print("flash-attn is missing, so PyTorch's own attention kernels run.", file=sys.stderr)
        return "sdpa"
    return wanted


def load_model(job: Job, config: Any, attention: str) -> Any:
    dtype = getattr(torch, job.dtype)
    kind = transformers.AutoModelForMaskedLM if job.masked_lm else transformers.AutoModelForCausalLM
    options = {"dtype": dtype, "attn_implementation": attention}
    if not job.masked_lm and type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        kind = transformers.AutoModelForImageTextToText
    if job.random_weights:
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
    return kind.from_pretrained(job.model_name_or_path, **options)


def freeze_towers(model: Any) -> None:
    for name, weight in model.named_parameters():
        if not TOWERS.isdisjoint(name.split(".")):
            weight.requires_grad_(False)


def with_adapters(model: Any, job: Job, args: transformers.TrainingArguments) -> Any:
    """LoRA on the linear layers of each block."""
    from peft import LoraConfig, get_peft_model

    targets = []
    for name, module in model.named_modules():
        path = name.split(".")
        is_linear = isinstance(module, torch.nn.Linear | transformers.Conv1D)
        in_block = any(part.isdigit() for part in path) and (UNADAPTED | TOWERS).isdisjoint(path)
        in_attention = not {"self_attn", "attn", "attention"}.isdisjoint(path) or (
            path[-1] in ("q_proj", "k_proj", "v_proj", "o_proj")
        )
        # Mamba's fused kernel reads the weight of out_proj, and would skip its adapter.
        is_bypassed = path[-2:] == ["mixer", "out_proj"]
        is_wanted = in_attention or job.lora_targets == "all"
        if is_linear and in_block and is_wanted and not is_bypassed:
            targets.append(name)
    if job.lora_modules:
        ends = tuple(f".{name}_proj" for name in job.lora_modules)
        targets = [name for name in targets if name.endswith(ends)]
        if not all(any(name.endswith(end) for name in targets) for end in ends):
            sys.exit(f"MODEL lacks one of {ends}. Export again without --lora-modules.")
    if args.activation_checkpointing:
        model.enable_input_require_grads()
    config = LoraConfig(
        r=job.lora_r,
        lora_alpha=2 * job.lora_r,
        lora_dropout=job.lora_dropout,
        target_modules=targets,
    )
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


@dataclass
class Chat:
    """Few templates mark answers, so a part is found where a change to it shows in the text."""

    tokenizer: Any
    turns: list[Turn]
    tools: Any
    awaits_answer: bool = False

    def __post_init__(self) -> None:
        self.text: str = self.render(self.turns)

    def render(self, turns: list[Turn]) -> Any:
        return self.tokenizer.apply_chat_template(
            turns, tools=self.tools, tokenize=False, add_generation_prompt=self.awaits_answer
        )

    def place(self, at: int, **change: Any) -> int:
        """Where a change to a turn first shows, or 0 if the template leaves that part out."""
        changed = self.render([*self.turns[:at], self.turns[at] | change, *self.turns[at + 1 :]])
        return 0 if changed == self.text else shared(self.text, changed)

    def answer_start(self, at: int) -> int:
        prompt = Chat(self.tokenizer, self.turns[:at], self.tools, awaits_answer=True)
        if self.text.startswith(prompt.text):
            return len(prompt.text)
        # The prompt may hold earlier reasoning that the whole chat leaves out.
        asked = self.content_end(at - 1)
        return asked + shared(self.text[asked:], prompt.text[prompt.content_end(at - 1) :])

    def content_start(self, at: int) -> int:
        return self.place(at, content=f"\0{self.turns[at].get('content') or ''}")

    def content_end(self, at: int) -> int:
        content = self.turns[at].get("content")
        return self.place(at, content=f"{content}\0") if content else 0

    def arguments_end(self, at: int) -> int:
        calls = self.turns[at].get("tool_calls") or []
        changes = ([*calls[:n], longer(call), *calls[n + 1 :]] for n, call in enumerate(calls))
        return max((self.place(at, tool_calls=changed) for changed in changes), default=0)

    def after_arguments(self, at: int) -> str:
        """What closes a turn's tool calls, before any result."""
        so_far = Chat(self.tokenizer, self.turns[: at + 1], self.tools)
        return so_far.text[so_far.arguments_end(at) :]

    def answers(self, at: int) -> list[tuple[int, int, int]]:
        """Each part of a turn: its start, its end, and the end of what is known to close it."""
        start, said, called = self.answer_start(at), self.content_end(at), self.arguments_end(at)
        if called:
            parts = [(start, called, called + shared(self.text[called:], self.after_arguments(at)))]
            # Gemma 4 writes the content after the tools' results.
            return parts + ([(self.content_start(at), said, said)] if said > called else [])
        if self.turns[at].get("tool_calls") and not said:
            raise ValueError(
                f"The chat template of {self.tokenizer.name_or_path} leaves out tool calls. "
                'Write them in "content", or set TOKENIZER to one whose template has them.'
            )
        return [(start, said or start, said or start)]


def shared(one: str, other: str) -> int:
    return len(os.path.commonprefix([one, other]))


def longer(call: dict[str, Any]) -> dict[str, Any]:
    """A tool call with one more argument, which comes last even where they are sorted."""
    if call.get("function"):
        return call | {"function": longer(call["function"])}
    given = call.get("arguments") or {}
    return call | {"arguments": f"{given}\0" if isinstance(given, str) else given | {"~": ""}}


def chat_sample(tokenizer: Any, turns: list[Turn], tools: Any) -> Sample:
    """A chat, with labels on each answer, its tool calls and the token that ends it."""
    chat = Chat(tokenizer, turns, tools)
    encoded = tokenizer(chat.text, add_special_tokens=False, return_offsets_mapping=True)
    tokens, ends = encoded["input_ids"], [end for _, end in encoded["offset_mapping"]]
    labels = [IGNORED] * len(tokens)
    for at, turn in enumerate(turns):
        if at == 0 or turn["role"] != "assistant":
            continue
        is_last = at + 1 == len(turns)
        next_turn = 0 if is_last else chat.content_start(at + 1)
        for start, end, closed in chat.answers(at):
            places = (start, end, closed, next_turn if next_turn >= end else len(chat.text))
            first, last, known, limit = (bisect.bisect_right(ends, place) for place in places)
            order = itertools.chain(reversed(range(last, known)), range(known, limit))
            closer = next((index for index in order if is_special(tokenizer, tokens[index])), None)
            if closer is None and is_last:
                tokens.append(end_token(chat))
                labels.append(IGNORED)
                closer = len(tokens) - 1
            last = known if closer is None else closer + 1
            labels[first:last] = tokens[first:last]
    return tokens, labels


def end_token(chat: Chat) -> int:
    """For a template that leaves the last answer open: GLM's stops at the next turn's role."""
    role = "tool" if chat.turns[-1].get("tool_calls") else "user"
    followed = [*chat.turns, {"role": role, "content": "?"}]
    _, labels = chat_sample(chat.tokenizer, followed, chat.tools)
    eos = chat.tokenizer.eos_token_id
    last = next((label for label in reversed(labels) if label != IGNORED), eos)
    return last if is_special(chat.tokenizer, last) else eos


def is_special(tokenizer: Any, token: int) -> bool:
    return not tokenizer.decode([token], skip_special_tokens=True)


def tokenize(batch: dict[str, list[Any]], job: Job, tokenizer: Any) -> dict[str, list[Any]]:
    """A text that is longer than a sequence is split, and a chat is cut short."""
    length, samples = job.max_seq_length, []
    if "messages" in batch:
        for messages, tools in zip(batch["messages"], batch.get("tools", itertools.repeat(None))):
            tokens, labels = chat_sample(tokenizer, messages, tools)
            kept = slice(None if job.packing == "stream" else length)
            if set(labels[kept]) != {IGNORED}:
                samples.append((tokens[kept], labels[kept]))
    else:
        end = [] if job.masked_lm else [tokenizer.eos_token_id]
        for tokens in (tokens + end for tokens in tokenizer(batch["text"])["input_ids"]):
            samples += [(tokens[at : at + length],) * 2 for at in range(0, len(tokens), length)]
    return {
        "tokens": [tokens for tokens, _ in samples],
        "labels": [labels for _, labels in samples],
        "length": [len(tokens) for tokens, _ in samples],
    }


def load_samples(job: Job, tokenizer: Any) -> Any:
    from datasets import load_dataset

    if os.path.isfile(job.dataset):
        extension = job.dataset.rsplit(".", 1)[-1].lower()
        reader = {"jsonl": "json", "txt": "text"}.get(extension, extension)
        data = load_dataset(reader, data_files=job.dataset, split="train")
    else:
        data = load_dataset(job.dataset, split="train")
    if not {"text", "messages"} & set(data.column_names):
        sys.exit(f'The data needs a "text" or "messages" column, and has {data.column_names}.')
    if "messages" in data.column_names and not tokenizer.chat_template:
        sys.exit(
            f"The data holds chats, and {tokenizer.name_or_path} has no chat template. "
            "Set MODEL or TOKENIZER to the model's instruction-tuned release."
        )
    processes = min(len(data) // SAMPLES_FOR_A_PROCESS, os.cpu_count() or 1)
    samples = data.map(
        tokenize,
        batched=True,
        fn_kwargs={"job": job, "tokenizer": tokenizer},
        remove_columns=data.column_names,
        num_proc=processes if processes > 1 else None,
    )
    if not len(samples):
        sys.exit(f'No chat has an "assistant" turn within {job.max_seq_length} tokens.')
    if len(samples) < len(data):
        left_out = len(data) - len(samples)
        print(f"{left_out} chats have no answer within a sequence, and are left out.")
    return samples


def is_whole(checkpoint: Path) -> bool:
    """The Trainer writes a checkpoint in place, and trainer_state.json last."""
    try:
        json.loads((checkpoint / "trainer_state.json").read_text())
        for weights in checkpoint.glob("*.safetensors"):
            safetensors.safe_open(weights, "pt")
    except (OSError, ValueError, safetensors.SafetensorError):
        return False
    archives = [path for path in checkpoint.rglob("*") if path.suffix in (".pt", ".pth", ".bin")]
    return all(map(zipfile.is_zipfile, archives))


def last_whole_checkpoint(folder: str) -> str | None:
    """The launch script has checked that the folder is this job's."""
    found = {path.name.partition("-")[2]: path for path in Path(folder).glob("checkpoint-*")}
    for step in sorted(filter(str.isdigit, found), key=int, reverse=True):
        if is_whole(found[step]):
            print(f"Resuming from {found[step]}.")
            return str(found[step])
        print(f"{found[step]} was cut short, and is passed over.")
    return None


def main() -> None:
    parser = transformers.HfArgumentParser((Job, transformers.TrainingArguments))
    job, args = parser.parse_args_into_dataclasses()
    if not job.model_name_or_path:
        sys.exit("Set MODEL, at the top of the launch script, to a Hugging Face id or a folder.")
    transformers.set_seed(args.seed)
    config, attention = load_config(job), attention_kernel(job)
    rows_at_once = args.train_batch_size * args.world_size
    batch = rows_at_once * args.gradient_accumulation_steps
    tokenizer, checkpoint = None, args.resume_from_checkpoint
    data: Rows | RandomRows
    if job.dataset:
        source = job.tokenizer or job.model_name_or_path
        tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        with args.main_process_first():
            data = Rows(job, load_samples(job, tokenizer), rows_at_once)
        if data.filled < batch:
            sys.exit(
                f"The data fills {data.filled} sequences, and one step takes {batch}. "
                "Export again with a smaller --global-batch."
            )
        if args.process_index == 0:
            print(f"{len(data.samples)} samples fill {data.filled} sequences.")
            checkpoint = checkpoint or last_whole_checkpoint(args.output_dir)
        (checkpoint,) = broadcast_object_list([checkpoint])
    else:
        vocabulary = config.get_text_config().vocab_size
        data = RandomRows(job, batch * min(args.max_steps, 100), vocabulary)

    model = load_model(job, config, attention)
    freeze_towers(model)
    # Without this, routers get no load-balancing loss.
    if job.task == "pretrain" and hasattr(model.config.get_text_config(), "output_router_logits"):
        model.config.get_text_config().output_router_logits = True
    if job.task in ("lora", "qlora"):
        model = with_adapters(model, job, args)
    if job.loss != "full":
        use_liger_loss(model, job, args)
    args.remove_unused_columns = False
    trainer = transformers.Trainer(
        model=model,
        args=args,
        train_dataset=data,
        data_collator=Collator(job, tokenizer, uses_flash="flash" in attention),
        processing_class=tokenizer,
        callbacks=[ProfileSteps(job.profile_step)] if job.profile_step else [],
    )
    if trainer.is_fsdp_enabled:
        # Otherwise each GPU holds the whole model's gradients between micro-batches.
        trainer.accelerator.gradient_state.plugin_kwargs["sync_each_batch"] = True
    kernels = [SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION]
    kernels += [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    cudnn_first = sdpa_kernel(kernels, set_priority=True)
    with cudnn_first if job.prefer_cudnn_attention else contextlib.nullcontext():
        trainer.train(resume_from_checkpoint=checkpoint)
    if job.dataset:
        if trainer.is_fsdp_enabled:
            trainer.accelerator.state.fsdp_plugin.set_state_dict_type("FULL_STATE_DICT")
        trainer.save_model()
        if args.should_save:
            print(f"The model is in {args.output_dir}.")


if __name__ == "__main__":
    main()

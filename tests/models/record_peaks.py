"""Records the most that Transformers and PEFT hold during a whole training step on a CPU.

The loop is a team's usual one, with each library's defaults. crates/import/tests/real_memory
compares the figures with the forecast. Run it with the Python that scripts/setup-checkers prints.
"""

import csv
import itertools
import json
import weakref
from typing import Any

import peft
import torch
import transformers
from record_memory import FOLDER, LORA_RANK, Row
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

SEQ_LEN = 256
# Model, task and state precision.
JOBS = (
    ("llama", "sft", "fp32"),
    ("llama", "sft", "bf16"),
    ("llama", "lora", "fp32"),
    ("qwen3-moe", "sft", "fp32"),
    ("qwen3-moe", "sft", "bf16"),
)
# Vocabulary, attention, micro batch and global batch. Each makes another moment the fullest.
SHAPES = (
    (16_384, "flash2", 2, 2),
    (256, "flash2", 4, 8),
    (256, "unfused", 4, 4),
    (4096, "flash2", 1, 1),
)


def zeros_from(operator: Any, args: Any, kwargs: Any) -> Any:
    """Zeros in the shapes of an operator's outputs."""
    args, kwargs = tree_map_only(torch.Tensor, lambda t: t.to("meta"), (args, kwargs))
    return tree_map_only(
        torch.Tensor,
        lambda t: torch.zeros_like(t, device="cpu"),
        operator(*args, **kwargs),
    )


class Peak(TorchDispatchMode):
    """Follows the storage of every tensor that an operator makes."""

    def __init__(self) -> None:
        super().__init__()
        self.alive: dict[int, int] = {}
        self.most = 0

    def follow(self, tensors: Any) -> None:
        for tensor in tree_leaves(tensors):
            if isinstance(tensor, torch.Tensor):
                storage = tensor.untyped_storage()
                if id(storage) not in self.alive:
                    self.alive[id(storage)] = storage.nbytes()
                    weakref.finalize(storage, self.alive.pop, id(storage))
        self.most = max(self.most, sum(self.alive.values()))

    def __torch_dispatch__(
        self, operator: Any, _types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        # A CPU multiplies BF16 slowly, and no value bears on memory.
        is_slow = any(word in str(operator) for word in ("mm.", "attention"))
        is_slow = is_slow and args[0].dtype == torch.bfloat16
        outputs = (
            zeros_from(operator, args, kwargs or {})
            if is_slow
            else operator(*args, **(kwargs or {}))
        )
        self.follow(outputs)
        return outputs


def build(settings: dict[str, Any], case: dict[str, Any]) -> Any:
    config = transformers.AutoConfig.for_model(**settings)
    config.vocab_size = case["model.vocab"]
    is_fp32 = (case["task"], case["state_precision"]) == ("sft", "fp32")
    model = transformers.AutoModelForCausalLM.from_config(
        config,
        dtype=torch.float32 if is_fp32 else torch.bfloat16,
        attn_implementation="eager" if case["attention"] == "unfused" else "sdpa",
    ).train()
    if case["recompute"] == "full":
        model.activation_checkpointing_enable()
    if case["task"] == "lora":
        model.enable_input_require_grads()
        names = {name.rpartition(".")[2] for name, _ in model.named_modules()}
        targets = [name for name in names if name.endswith("_proj")]
        adapters = peft.LoraConfig(
            r=LORA_RANK, target_modules=f".*({'|'.join(targets)})"
        )
        model = peft.get_peft_model(model, adapters)
    return model


def peak_bytes(model: Any, case: dict[str, Any]) -> int:
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    # On a GPU, `foreach` is the default.
    optimizer = torch.optim.AdamW(trained, foreach=True)
    tokens = torch.randint(100, (case["micro_batch"], SEQ_LEN))
    autocasts = case["state_precision"] == "fp32"
    with Peak() as peak:
        peak.follow(list(model.parameters()))
        # The second step has the optimizer's moments.
        for _ in range(2):
            for _ in range(case["global_batch"] // case["micro_batch"]):
                with torch.autocast("cpu", torch.bfloat16, enabled=autocasts):
                    output = model(input_ids=tokens, labels=tokens, use_cache=False)
                output.loss.backward()
                del output
            optimizer.step()
            optimizer.zero_grad()
    return int(peak.most)


def main() -> None:
    transformers.logging.set_verbosity_error()
    models = json.loads((FOLDER / "models.json").read_text())
    columns = ["model", "task", "state_precision", "recompute"]
    columns += ["model.vocab", "attention", "micro_batch", "global_batch"]
    rows: list[Row] = []
    for job, recompute, shape in itertools.product(JOBS, ("none", "full"), SHAPES):
        torch.manual_seed(0)
        case: dict[str, Any] = dict(zip(columns, (*job, recompute, *shape)))
        peak = peak_bytes(build(models[case["model"]], case), case)
        rows.append(case | {"seq_len": SEQ_LEN, "peak_bytes": peak})
    with (FOLDER / "peaks.csv").open("w") as file:
        table = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        table.writeheader()
        table.writerows(rows)


if __name__ == "__main__":
    main()

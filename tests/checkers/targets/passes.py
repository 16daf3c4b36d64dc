"""Run train.py on the CPU: count what the model is fed, kill it in a save, and resume."""

import json
import os
import runpy
import signal
import sys
import traceback
from collections import Counter
from pathlib import Path
from typing import Any

import chats
import datasets  # Once, for all the forks.
import launchers
import peft  # noqa: F401
import safetensors.torch
import tiny
import torch
import transformers
from case import Case, same
from transformers import Trainer

BREAKAGES = [
    ("train.py", 'return batch | {"use_cache": False}', "return batch", "see each other"),
    ("train.py", "labels = [IGNORED] * len(tokens)", "labels = list(tokens)", "{'taught'"),
    ("train.py", "if is_whole(found[step])", "if True", "did not resume"),
    ("train.sh", '--num_train_epochs "$EPOCHS"', "--max_steps 34", "{'passes'"),
]
IGNORED = -100
SAVE_STEPS = 2


def train(case: Case, folder: str, killed_at: int = 0) -> tuple[int, list[dict[str, Any]]]:
    """The exit status of train.py under the script's arguments, and each row that it was fed."""
    call = launchers.record(case, case.files / "train.sh", MODEL="tiny", OUTPUT_DIR=folder)[-1]
    start = next(at for at, word in enumerate(call.words) if word.endswith("/train.py"))
    more = ["--use_cpu", "--disable_tqdm", "true", "--save_steps", str(SAVE_STEPS)]
    fed = Path("fed.jsonl")
    fed.write_text("")
    step, save = Trainer.training_step, Trainer._save_optimizer_and_scheduler

    def recorded_step(trainer: Any, model: Any, batch: Any, *rest: Any) -> Any:
        with fed.open("a") as lines:
            for tokens, labels in zip(batch["input_ids"].tolist(), batch["labels"].tolist()):
                print(json.dumps({"tokens": tokens, "labels": labels}), file=lines)
        return step(trainer, model, batch, *rest)

    def fatal_save(trainer: Any, checkpoint: str) -> None:
        if trainer.state.global_step == killed_at:
            os.kill(os.getpid(), signal.SIGKILL)
        save(trainer, checkpoint)

    sys.stdout.flush()
    if os.fork() == 0:
        Trainer.training_step, Trainer._save_optimizer_and_scheduler = (recorded_step, fatal_save)
        sys.argv = [*call.words[start:], *more]
        try:
            runpy.run_path("train.py", run_name="__main__")
        except BaseException:  # noqa: BLE001  The parent reads the status.
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.wait()[1])
    return status, [json.loads(line) for line in fed.read_text().splitlines()]


def check_passes(case: Case, rows: list[dict[str, Any]]) -> None:
    passes = case.asked.epochs or 1
    seen = Counter(token for row in rows for token in row["tokens"])
    same(passes=({seen[mark] for mark in tiny.MARKS}, {passes}))
    assert {len(row["tokens"]) for row in rows} == {case.plan.seq_len}
    if case.options.data == "chats.jsonl":
        taught = Counter(tiny.WORDS[at] for row in rows for at in row["labels"] if at != IGNORED)
        turns = [turn for number in range(tiny.SAMPLES) for turn in tiny.chat(number)[1::2]]
        answers = [word for turn in turns for word in [*turn["content"].split(), "<end>"]]
        same(taught=(taught, Counter(int(passes) * (answers + ["think"] * tiny.SAMPLES))))


def check_samples_stay_apart() -> None:
    """A packed sample gets the logits that it gets alone, and FlashAttention its bounds."""
    script = runpy.run_path("train.py")
    job, first, second = (script["Job"]("tiny", max_seq_length=8), [9, 10, 11], [12, 13, 14, 15])
    rows = [[(first, first), (second, second)]] * 2
    for kernel in ("sdpa", "eager"):
        model = transformers.AutoModelForCausalLM.from_pretrained(
            "tiny", attn_implementation=kernel
        )
        packed = model(**script["Collator"](job, None, uses_flash=False)(rows)).logits[1, 3:7]
        alone = model(torch.tensor([second])).logits[0]
        assert torch.allclose(packed, alone, atol=1e-5), "packed samples see each other"
    flat = script["Collator"](job, None, uses_flash=True)(rows)
    same(bounds=(flat["cu_seq_lens_q"].tolist(), [0, 3, 7, 8, 11, 15, 16]))


def weights(folder: str) -> dict[str, torch.Tensor]:
    (path,) = Path(folder).glob("*.safetensors")
    return safetensors.torch.load_file(path)


def check(case: Case) -> None:
    tiny.write_model_and_data()
    datasets.config.HF_DATASETS_CACHE = Path("cache").resolve()
    check_samples_stay_apart()
    folder = str(os.getpid())
    status, rows = train(case, f"{folder}/whole")
    assert status == 0
    check_passes(case, rows)
    chats.check_labels()

    killed_at = 2 * SAVE_STEPS if case.asked.epochs else SAVE_STEPS
    assert train(case, f"{folder}/killed", killed_at)[0] == -signal.SIGKILL
    assert Path(f"{folder}/killed/checkpoint-{killed_at}").is_dir()
    status, rest = train(case, f"{folder}/killed")
    assert status == 0, "it did not resume"
    same(rest=(rest, rows[(killed_at - SAVE_STEPS) * case.plan.global_batch :]))
    torch.testing.assert_close(weights(f"{folder}/killed"), weights(f"{folder}/whole"))

"""Run the Trainer's launch script for real: two steps on the CPU, with a tiny model."""

import ast
import contextlib
import io
import json
import math
import os
import re
import runpy
import socket
import subprocess
import sys

import deepspeed.comm.torch
import launchers
import safetensors.torch
import tokenizers
import transformers
from case import Case
from transformers import Qwen3Config, Qwen3ForCausalLM

BREAKAGES: list[tuple[str, str, str, str]] = []
WORDS = [
    "<end>",
    "<unknown>",
    *["the", "quick", "brown", "fox", "jumps", "over", "a", "lazy", "dog"],
]
VOCABULARY = 64
ON_CPU = ["--use_cpu", "--disable_tqdm", "true", "--output_dir", "out"]


def write_model_and_data() -> None:
    sizes = {"hidden_size": 32, "intermediate_size": 64, "head_dim": 8, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    Qwen3ForCausalLM(Qwen3Config(vocab_size=VOCABULARY, **sizes, **heads)).save_pretrained("tiny")
    numbers = {word: number for number, word in enumerate(WORDS)}
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel(numbers, unk_token="<unknown>"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="<end>")
    tokenizer.save_pretrained("tiny")
    with open("texts.jsonl", "w") as texts:
        texts.writelines(json.dumps({"text": " ".join(WORDS[2:])}) + "\n" for _ in range(40))


def check_packing() -> None:
    """Rows take every token, though one batch of 1,000 samples is too short for a row."""
    script = runpy.run_path("train.py")
    with open("short.txt", "w") as texts:
        texts.write("quick fox\n" * 4000)
    job = script["Job"]("tiny", max_seq_length=4000, dataset="short.txt")
    rows = script["load_data"](job, transformers.AutoTokenizer.from_pretrained("tiny"))
    sample = [WORDS.index(word) for word in ("quick", "fox", "<end>")]
    assert [token for row in rows["input_ids"] for token in row] == sample * 4000


def run_script() -> str:
    """The launch script itself, under the real `accelerate launch`."""
    ran = subprocess.run(["bash", "train.sh", *ON_CPU], capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stderr[-3000:]
    return ran.stdout


def run_here(case: Case) -> str:
    """train.py with the script's arguments, as one rank of torchrun. This saves two imports."""
    script, words = launchers.program(case, launchers.start(case))
    sys.argv = [script, *words, "--model_name_or_path", "tiny", "--max_steps", "2", *ON_CPU]
    with socket.create_server(("127.0.0.1", 0)) as unused:
        os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(unused.getsockname()[1]))
    os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1")
    # A single rank needs no shared-memory collectives, which take a minute to compile.
    deepspeed.comm.torch.build_shm_op = lambda: None
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        runpy.run_path(script, run_name="__main__")
    return printed.getvalue()


def check(case: Case) -> None:
    write_model_and_data()
    os.environ.update(MODEL="tiny", STEPS="2", HF_HOME="cache")
    printed = run_script() if case.plan.engine == "fsdp" else run_here(case)
    steps = [ast.literal_eval(line) for line in re.findall(r"\{'loss'.*\}", printed)]
    assert len(steps) == 2, printed
    # An untrained model guesses evenly.
    assert abs(float(steps[0]["loss"]) - math.log(VOCABULARY)) < 0.3, steps
    assert all(float(step["grad_norm"]) > 0 for step in steps), steps
    if case.plan.lora_rank and case.options.data:
        check_packing()
        adapters = safetensors.torch.load_file("out/adapter_model.safetensors")
        # Seven matrices in each of two layers. B starts at zero, so only training moves it.
        trained = [weight for name, weight in adapters.items() if "lora_B" in name]
        assert len(trained) == 14 and all(weight.abs().sum() > 0 for weight in trained)
        assert {weight.shape[1] for weight in trained} == {case.plan.lora_rank}

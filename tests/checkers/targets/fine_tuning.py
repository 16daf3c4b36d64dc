"""Run the Trainer's launch script for real: two steps on the CPU, with a tiny model."""

import ast
import contextlib
import io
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
import tiny
from case import Case

BREAKAGES: list[tuple[str, str, str, str]] = []
ON_CPU = ["--use_cpu", "--disable_tqdm", "true", "--output_dir", "out"]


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
    tiny.write_model_and_data()
    os.environ.update(MODEL="tiny", STEPS="2", HF_HOME="cache")
    printed = run_script() if case.plan.engine == "fsdp" else run_here(case)
    steps = [ast.literal_eval(line) for line in re.findall(r"\{'loss'.*\}", printed)]
    assert len(steps) == 2, printed
    # An untrained model guesses evenly.
    assert abs(float(steps[0]["loss"]) - math.log(tiny.VOCABULARY)) < 0.3, steps
    assert all(float(step["grad_norm"]) > 0 for step in steps), steps
    if case.plan.lora_rank and case.options.data:
        adapters = safetensors.torch.load_file("out/adapter_model.safetensors")
        # Seven matrices in each of two layers. B starts at zero, so only training moves it.
        trained = [weight for name, weight in adapters.items() if "lora_B" in name]
        assert len(trained) == 14 and all(weight.abs().sum() > 0 for weight in trained)
        assert {weight.shape[1] for weight in trained} == {case.plan.lora_rank}

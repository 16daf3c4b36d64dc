"""Expand each benchmark as JET does, and check the command that results. JET is not public."""

import shlex
import string
import subprocess

import train_esm2
import yaml
from case import Case, known, same

BREAKAGES = [
    ("perf/*.yaml", "${tp} ", "{tp} ", "KeyError"),
    ("perf/*.yaml", "${gpus}", "${devices}", "KeyError: 'devices'"),
    ("partial-conv/*.yaml", "operator: geq", "operator: above", "unknown operator"),
]
FROM_JET = {"tensorboard_dir": "/logs"}


def check(case: Case) -> None:
    for scope, plans in (("perf", case.plans), ("partial-conv", case.plans[:1])):
        text = (case.files / scope / "esm2_pretrain.yaml").read_text()
        benchmark = yaml.safe_load(text)
        known(benchmark, "scope time_limit key_segments script_args script tests", "key")
        common = benchmark["script_args"]
        common = {
            k: v[0] if isinstance(v, list) and k != "products" else v for k, v in common.items()
        }
        (test,) = benchmark["tests"]
        baselines = test["logic_spec"]["baselines"]
        known(baselines, "consumed_samples TFLOPS_per_GPU", "metric")
        known([baseline["operator"] for baseline in baselines.values()], "eq geq", "operator")
        same(scope=(benchmark["scope"], scope))
        for product, plan in zip(common.get("products", [{}]), plans, strict=True):
            script = string.Template(benchmark["script"]).substitute(FROM_JET | common | product)
            subprocess.run(["bash", "-n"], input=script, text=True, check=True)
            words = shlex.split(script.replace("\\\n", "").removesuffix(";"))
            flags = train_esm2.check(plan, words[words.index("train_esm2") + 1 :])
            samples = int(flags["early-stop-on-step"]) * plan.global_batch
            same(samples=(baselines["consumed_samples"]["value"], samples))
            assert f"{plan.tokens_per_s_per_gpu:,.0f} tokens/s/GPU" in text

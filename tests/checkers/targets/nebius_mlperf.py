"""Source the config in bash as start.sh does, and compare its variables with its name."""

import subprocess

from case import Case, same

BREAKAGES = [
    ("config_H*.sh", "MINIBS:=128", "MINIBS:=120", "must be a multiple"),
    ("config_H*.sh", "TENSOR_MODEL_PARALLEL:=4", "TENSOR_MODEL_PARALLEL:=8", "'name'"),
]
NAME = (
    "x8_NODEx{DGXNNODES}_TPx{TENSOR_MODEL_PARALLEL}_PPx{PIPELINE_MODEL_PARALLEL}"
    "_VPx{INTERLEAVED_PIPELINE}_MINBSx{MINIBS}_MICBSx{MICRO_BATCH_SIZE}"
)
# As in the configs that the library ships.
FIXED = {
    "SBATCH_GPUS_PER_NODE": "8",
    "SBATCH_MEM_PER_NODE": "1200G",
    "SBATCH_TRES_PER_TASK": "cpu=16",
    "SBATCH_DISTRIBUTION": "block:block:block",
    "SLURM_CPU_BIND": "verbose,none",
    "WALLTIME": "1200",
    "CPU_OFFLOADING": "False",
    "POWER_CAP": "",
    "MLPERF_SUBMITTER": "Nebius",
    "MLPERF_STATUS": "cloud",
}
SHIPPED = {
    ("H100", 64, 2048): "H100x8_NODEx64_TPx4_PPx8_VPx4_MINBSx128_MICBSx2",
    ("H100", 8, 1536): "H100x8_NODEx8_TPx8_PPx8_VPx4_MINBSx1536_MICBSx1",
    ("H200", 8, 256): "H200x8_NODEx8_TPx4_PPx8_VPx4_MINBSx128_MICBSx2",
    ("H200", 8, 3072): "H200x8_NODEx8_TPx8_PPx8_VPx4_MINBSx3072_MICBSx1",
    ("H200", 64, 4096): "H200x8_NODEx64_TPx2_PPx8_VPx4_MINBSx128_MICBSx2",
}


def check(case: Case) -> None:
    plan = case.plan
    (config,) = case.files.glob("config_H*.sh")
    subprocess.run(["shellcheck", config], check=True)
    (case.files / "config_common.sh").write_text("export FP8_PARAMS=True\n")
    (case.files / "config_fp8.sh").write_text("export FP8=True\n")
    command = ["env", "-i", "bash", "-c", 'source "$0" && env', config]
    sourced = subprocess.run(command, capture_output=True, text=True, check=False)
    assert sourced.returncode == 0, sourced.stderr
    given = dict(line.split("=", 1) for line in sourced.stdout.splitlines())
    gpu = "H200" if plan.gpu.startswith("h200") else "H100"
    name, in_fp8 = gpu + NAME.format(**given), plan.precision == "fp8"
    replicas = 8 * int(given["DGXNNODES"]) / (plan.tp * plan.pp)
    same(
        name=((config.name, given["DGXSYSTEM"]), (f"config_{name}.sh", name)),
        global_batch=(int(given["MINIBS"]) * replicas, plan.global_batch),
        vp=(int(given["INTERLEAVED_PIPELINE"]), plan.vp if plan.vp > 1 else 0),
        fixed=({key: given[key] for key in FIXED}, FIXED),
        fp8=(("FP8" in given, given["FP8_PARAMS"]), (in_fp8, str(in_fp8))),
        tp_overlap=(given["TP_COMM_OVERLAP"], str(plan.tp_overlap)),
        vboost=(given["VBOOST_VALUE"], str(int(plan.vboost))),
        recomputes=("ACT_CKPT_GRANULARITY" in given, plan.recompute != "none"),
        profiles=("PROFILE" in given, bool(case.options.nsys)),
    )
    if case.asked.vp == 4 and case.asked.global_batch:
        shipped = SHIPPED[gpu, plan.nodes, plan.global_batch]
        same(shipped=((name, plan.tp_overlap, plan.vboost, in_fp8), (shipped, True, True, True)))

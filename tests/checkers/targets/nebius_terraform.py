"""An HCL parser, and the variables of each release of Nebius's solutions library."""

import hcl2
from case import Case, known, same

BREAKAGES = [
    ("*.tfvars", "nodes_per_nodegroup", "split_factor", "unknown worker field"),
    ("*.tfvars", "}]", "}", "Unexpected"),
    ("*.tfvars", "threshold = 420", "threshold = 45", "{'benchmark'"),
]
WORKER_FIELDS = {
    "2024": "split_factor max_unavailable_percent boot_disk",
    "2025": "nodes_per_nodegroup max_unavailable_percent boot_disk",
    "current": "name nvlink boot_disk node_local_image_disk node_local_jail_submounts",
}
BENCHMARK = "nccl_benchmark_enable nccl_benchmark_schedule"
BENCHMARK += " nccl_use_infiniband nccl_benchmark_min_threshold"
THRESHOLDS = {"2024": (True, 45), "2025": (False, 420), "current": (None, None)}
KUBERNETES = "region infiniband_fabric gpu_nodes_platform gpu_nodes_preset enable_filestore"
KUBERNETES_BY_RELEASE = {
    "2024": "gpu_nodes_assign_public_ip gpu_nodes_count filestore_disk_size",
    "2025": "gpu_nodes_assign_public_ip gpu_nodes_count_per_group gpu_node_groups filestore_disk_size",
    "current": """gpu_nodes_public_ips gpu_nodes_fixed_count_per_group gpu_node_groups gb300
        filestore_disk_size_gibibytes""",
}


def check(case: Case) -> None:
    plan, release = case.plan, case.asked.version or "current"
    (path,) = case.files.glob("*.tfvars")
    given = hcl2.loads(path.read_text())
    given = {name: value for name, value in given.items() if not name.startswith("__")}
    assert not any(value for name, value in given.items() if "public_ip" in name)
    if case.launcher == "slurm":
        others = "slurm_login_public_ip" if release == "current" else BENCHMARK
        known(given, f"slurm_nodeset_workers {others}", "variable")
        (workers,) = given["slurm_nodeset_workers"]
        known(workers, f"size resource gpu_cluster {WORKER_FIELDS[release]}", "worker field")
        nodes, preset = workers["size"], workers["resource"]["preset"]
        assert nodes % workers.get("split_factor", workers.get("nodes_per_nodegroup", 1)) == 0
        if plan.gpus_per_node > 1:
            benchmark = given.get("nccl_use_infiniband"), given.get("nccl_benchmark_min_threshold")
            same(benchmark=(benchmark, THRESHOLDS[release]))
            assert workers["gpu_cluster"]["infiniband_fabric"].strip('"')
    else:
        known(given, f"{KUBERNETES} {KUBERNETES_BY_RELEASE[release]}", "variable")
        if "gb300" in given:
            return same(nodes=(given["gb300"]["rack_count"] * 18, plan.nodes))
        (count,) = (value for name, value in given.items() if "count" in name)
        assert count <= 100 or release == "2024"
        nodes, preset = count * given.get("gpu_node_groups", 1), given["gpu_nodes_preset"]
        same(joined=(bool(given["infiniband_fabric"].strip('"')), plan.gpus_per_node > 1))
    same(nodes=(nodes, plan.nodes), gpus=(int(preset.strip('"')[0]), plan.gpus_per_node))

"""Accelerate's own launcher and FSDP plugin."""

import os
from unittest.mock import patch

import launchers
import trainer
from accelerate import ParallelismConfig
from accelerate.commands.launch import _validate_launch_command, launch_command_parser
from accelerate.utils import FullyShardedDataParallelPlugin, launch
from case import Case, same

BREAKAGES = [
    ("accelerate.yaml", "num_machines", "machines", "unknown keys"),
    ("accelerate.yaml", "TRANSFORMER_BASED_WRAP", "BY_LAYER", "Invalid auto wrap policy"),
    ("accelerate.yaml", "fsdp_reshard_after", "fsdp_shard_after", "unknown FSDP key"),
    ("accelerate.yaml", "num_processes: 16", "num_processes: 15", "{'processes'"),
]


def check(case: Case) -> None:
    plan, job = case.plan, launchers.start(case)
    assert job.program == "accelerate" and job.words[0] == "launch"
    parsed = launch_command_parser().parse_args(job.words[1:])
    options = set(vars(parsed))
    args, defaults, _ = _validate_launch_command(parsed)
    written = set(defaults.fsdp_config) | set(defaults.parallelism_config)
    assert written <= options, f"unknown FSDP key: {written - options}"
    trainer.arguments(case, args.training_script, args.training_script_args)
    same(
        processes=((args.num_processes, args.num_machines), (plan.gpus, plan.nodes)),
        precision=(args.mixed_precision, plan.precision if "16" in plan.precision else "no"),
    )
    if plan.gpus == 1 and plan.offload != "all":
        assert not (args.use_fsdp or args.multi_gpu)
        return
    with patch.object(launch, "is_port_in_use", return_value=False):
        os.environ.update(launch.prepare_multi_gpu_env(args))
    same(fsdp=(args.use_fsdp, plan.sharding != "none"))
    if plan.nodes > 1:
        endpoint = args.rdzv_endpoint if args.rdzv_backend == "c10d" else args.main_process_ip
        assert endpoint.startswith("node-1"), "no rendezvous"
    if args.use_fsdp:
        plugin, sizes = FullyShardedDataParallelPlugin(), ParallelismConfig()
        plugin.set_cpu_offload()
        same(
            version=(plugin.fsdp_version, 2),
            gpus=(sizes.total_size, plan.gpus),
            shard_group=(sizes.dp_shard_size, plan.shard_group or plan.gpus),
            reshards=(bool(plugin.reshard_after_forward), plan.sharding == "zero3"),
            offload=("CPU" in type(plugin.cpu_offload).__name__, plan.offload == "all"),
            recomputes_twice=(plugin.activation_checkpointing, False),
        )

"""A task, against SkyPilot's parser and the features that its cloud refuses."""

import os
import socket
import tempfile
from typing import Any, NoReturn

from case import Case, same


def refuse(*_: Any, **__: Any) -> NoReturn:
    raise OSError("a checker does not use the network")


# SkyPilot keeps state in the home folder, reports usage, and downloads catalogs.
HOME = tempfile.TemporaryDirectory()
os.environ.update(HOME=HOME.name, SKYPILOT_DISABLE_USAGE_COLLECTION="1")
vars(socket).update(getaddrinfo=refuse)
setattr(socket.socket, "connect", refuse)  # noqa: B010  Type checkers refuse the assignment.

import launchers
import sky

BREAKAGES = [
    ("skypilot.yaml", "use_spot:", "spot:", "spot"),
    ("skypilot.yaml", "num_nodes: 1", "num_nodes: 2", "Multi-node"),
    ("skypilot.yaml", '"runpod"', '"verda"', "Docker images"),
]


def check(case: Case) -> None:
    plan, task = case.plan, sky.Task.from_yaml(str(case.files / "skypilot.yaml"))
    (resources,) = task.resources
    needed = task.get_required_cloud_features() | resources.get_required_cloud_features()
    refused = resources.cloud._unsupported_features_for_resources(resources)
    assert not needed & set(refused), [refused[feature] for feature in needed & set(refused)]
    # The public property would look an instance type up in the cloud's catalog.
    counts = list((resources._accelerators or {}).values())
    assert counts == [plan.gpus_per_node] or (not counts and resources.instance_type)
    assert resources.extract_docker_image()
    is_lasting = plan.nodes > 1 or bool(plan.spot)
    same(
        nodes=(task.num_nodes, plan.nodes),
        spot=(resources.use_spot, bool(plan.spot)),
        bucket=("/workspace" in task.storage_mounts, is_lasting or bool(case.options.bucket)),
    )
    script = case.folder / "run.sh"
    script.write_text(task.run)
    addresses = "\n".join(f"node-{rank + 1}" for rank in range(plan.nodes))
    job = launchers.record(case, script, SKYPILOT_NODE_IPS=addresses, SKYPILOT_NODE_RANK="1")[-1]
    if plan.nodes > 1:
        same(first=("node-1" in job.words, True), rank=(job.environment["NODE_RANK"], "1"))

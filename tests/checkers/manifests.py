"""Kubernetes objects, against Kubeflow's and Kubernetes' own schemas."""

import re
from typing import Any

import kubernetes_validate
import yaml
from case import Case, same
from kubeflow_trainer_api.models import TrainerV1alpha1TrainJob

LABEL = r"[a-z]([-a-z0-9]{0,50}[a-z0-9])?"


def volumes(case: Case) -> dict[str, Any]:
    """The objects of volume.yaml, by kind."""
    objects = list(yaml.safe_load_all((case.files / "volume.yaml").read_text()))
    for described in objects:
        kubernetes_validate.validate(described, "1.37", strict=True)
        assert re.fullmatch(LABEL, described["metadata"]["name"])
    return {described["kind"]: described for described in objects}


def check_train_job(case: Case) -> None:
    text = (case.files / "trainjob.yaml").read_text()
    job = yaml.safe_load(text)
    # The class drops keys that it does not know.
    assert TrainerV1alpha1TrainJob.from_dict(job).to_dict() == job, "unknown TrainJob key"
    assert re.fullmatch(LABEL, job["metadata"]["name"])
    trainer = job["spec"]["trainer"]
    limits = trainer["resourcesPerNode"]["limits"]
    template = job["spec"]["runtimePatches"][0]["trainingRuntimeSpec"]["template"]
    pod = template["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]
    claims = [volume.get("persistentVolumeClaim") for volume in pod["spec"]["volumes"]]
    found = volumes(case)
    assert {"claimName": found["PersistentVolumeClaim"]["metadata"]["name"]} in claims
    assert case.options.container in (None, trainer["image"])
    stored = set(re.findall(r"--from-file=([\w.]+)", text))
    needed = {path.name for path in case.files.iterdir() if path.is_file()}
    same(
        nodes=(trainer["numNodes"], case.plan.nodes),
        processes=(trainer["numProcPerNode"], case.plan.gpus_per_node),
        gpus=(int(limits.get("nvidia.com/gpu") or limits["amd.com/gpu"]), case.plan.gpus_per_node),
        sidecar=("metadata" in pod, "PersistentVolume" in found),
        files=(stored, needed - {"trainjob.yaml", "volume.yaml", "gcsfuse.yaml", "mount.sh"}),
    )

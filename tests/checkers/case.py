"""An exported case: its files, and the plan that they must run."""

import json
import re
from pathlib import Path
from typing import Any


class Fields(dict):
    """A record whose empty fields read as None."""

    def __getattr__(self, name: str) -> Any:
        return self.get(name)


class Case:
    def __init__(self, folder: Path) -> None:
        described = json.loads((folder / "case.json").read_text(), object_hook=Fields)
        self.folder, self.files = folder, folder / "files"
        self.asked, self.options = described.asked, described.options
        self.launcher, self.plans = described.launcher, described.plans
        self.plan = self.plans[0]
        self.shape = self.plan.shape

    def writes_to(self, folder: str) -> bool:
        """Whether this is the output folder that was asked for, or a test's within it."""
        asked = self.options.output_dir
        return asked is None or re.fullmatch(re.escape(asked) + r"(/run-\d+)?", folder) is not None


def same(**pairs: tuple[Any, Any]) -> None:
    """Each keyword gives what a file says, and what the plan says."""
    wrong = {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
    assert not wrong, f"differs from the plan: {wrong}"


def known(names: Any, allowed: str, kind: str) -> None:
    unknown = set(names) - set(allowed.split())
    assert not unknown, f"unknown {kind}: {sorted(unknown)}"

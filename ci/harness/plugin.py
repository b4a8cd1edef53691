"""Presents the targets to pytest, which brings parallel runs, fail-fast and JUnit reports."""

import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from ci.harness import runner
from ci.harness.manifest import Target

LOG_LINES_SHOWN = 60


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--plan", type=Path, help="the pickled Plan, which workers read too")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "ManifestFile | None":
    if file_path.name != "targets.toml":
        return None
    return ManifestFile.from_parent(parent, path=file_path)


class ManifestFile(pytest.File):
    def collect(self) -> Iterator["TargetItem"]:
        plan: runner.Plan = pickle.loads(self.config.getoption("plan").read_bytes())
        for target in plan.targets:
            yield TargetItem.from_parent(self, name=target.name, target=target, plan=plan)


class TargetItem(pytest.Item):
    def __init__(self, *, target: Target, plan: runner.Plan, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.target, self.plan = target, plan

    def runtest(self) -> None:
        verdict = runner.run(self.target, self.plan)
        self.user_properties.extend(verdict._asdict().items())
        if verdict.status in ("SKIP", "BUILT"):
            pytest.skip(verdict.detail or "compiled, and not run")
        if verdict.status != "PASS":
            lines = self.plan.output_of(self.target).splitlines()
            heading = f"{verdict.status}: {verdict.detail}"
            pytest.fail("\n".join([heading, *lines[-LOG_LINES_SHOWN:]]), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name

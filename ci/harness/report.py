"""Prints one line for each target, then the totals."""

import textwrap
from collections import Counter

import pytest

from ci.harness.runner import Plan
from ci.harness.verdicts import Machine, Verdict

COLORS = {"PASS": 32, "BUILT": 32, "SKIP": 33, "FAIL": 31, "TIMEOUT": 31}


class Reporter:
    """A pytest plugin for the controlling process."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.targets = {target.name: target for target in plan.targets}
        self.verdicts: list[Verdict] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when != "call" and not report.failed:
            return
        target = self.targets[report.nodeid.partition("::")[2]]
        fields = dict(report.user_properties)
        verdict = Verdict(**fields) if fields else Verdict("FAIL", "the harness could not run it")  # type: ignore[arg-type]
        self.verdicts.append(verdict)
        status = f"{verdict.status:7}"
        if self.plan.color:
            status = f"\x1b[{COLORS[verdict.status]}m{status}\x1b[0m"
        width = max(map(len, self.targets))
        print(f"{status} {target.name:{width}} {report.duration:6.1f} s  {verdict.detail}".rstrip())
        log = self.plan.log_of(target)
        if self.plan.verbose and log.exists():
            print(textwrap.indent(log.read_text(errors="replace"), "    | "), end="")
        elif report.failed:
            print(textwrap.indent(report.longreprtext, "    | "))

    def pytest_internalerror(self, excrepr: object) -> None:
        print(excrepr)

    def totals(self) -> str:
        counts = Counter(verdict.status for verdict in self.verdicts)
        failed = counts["FAIL"] + counts["TIMEOUT"]
        if self.plan.compile_only:
            return f"{counts['BUILT']} compiled and not run, {failed} failed"
        return f"{counts['PASS']} passed, {failed} failed, {counts['SKIP']} skipped"


def describe(machine: Machine) -> str:
    built = [f"{name} ({', '.join(targets)})" for name, targets in machine.kernels.items()]
    kernels = ", ".join(built) or "none, since this is a stub build"
    if machine.capability is None:
        return f"No GPU, so no kernel ran. Kernels compiled: {kernels}."
    return "GPU: {}, capability {}.{}. Kernels: {}.".format(
        machine.gpu, *machine.capability, kernels
    )

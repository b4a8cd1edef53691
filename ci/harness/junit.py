"""One JUnit report for the run: a suite for each target, and in it a case for each test."""

import re
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from ci.harness.manifest import Target
from ci.harness.runner import Plan
from ci.harness.verdicts import Verdict, read_cases

_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}
_NOT_ALLOWED_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_NOT_RUN = Verdict("SKIP", "the run stopped before it ended")


def write(path: Path, plan: Plan, verdicts: dict[str, Verdict]) -> None:
    report = Element("testsuites", name="smoketest")
    for target in plan.targets:
        verdict = verdicts.get(target.name, _NOT_RUN)
        suite = SubElement(report, "testsuite", name=target.name, time=f"{verdict.seconds:.3f}")
        suite.extend(_cases(target, verdict, plan))
    for element in (report, *report):
        cases = list(element.iter("testcase"))
        element.set("tests", str(len(cases)))
        for count, tag in _COUNTED.items():
            element.set(count, str(sum(case.find(tag) is not None for case in cases)))
    ElementTree.ElementTree(report).write(path, encoding="utf-8", xml_declaration=True)


def _cases(target: Target, verdict: Verdict, plan: Plan) -> list[Element]:
    """A case for the whole target stands for an example, or for a failure outside any test."""
    cases = read_cases(plan.report_of(target)) or []
    explained = any(c.find("failure") is not None or c.find("error") is not None for c in cases)
    if cases and (explained or not verdict.failed):
        return cases
    whole = Element("testcase", classname=target.name, name=Path(target.name).name)
    whole.set("time", f"{verdict.seconds:.3f}")
    if verdict.status != "PASS":
        message = _NOT_ALLOWED_IN_XML.sub("?", f"{verdict.status}: {verdict.detail}")
        SubElement(whole, "failure" if verdict.failed else "skipped", message=message)
    SubElement(whole, "system-out").text = _NOT_ALLOWED_IN_XML.sub("?", plan.output_of(target))
    return [*cases, whole]

"""Comparisons as JUnit XML: a regression is a failure, and what is undecided is skipped."""

import re
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from perfdb.measure.comparison import Comparison, worst_first

NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
VERDICT_TAGS = {"regression": "failure", "inconclusive": "skipped"}


def to_junit(comparisons: list[Comparison]) -> str:
    root = Element("testsuites", name="perfdb")
    for comparison in worst_first(comparisons):
        _add_cases(SubElement(root, "testsuite", name=comparison.suites or "perfdb"), comparison)
    for group in [root, *root]:
        for count, tag in (("tests", "testcase"), ("failures", "failure"), ("skipped", "skipped")):
            group.set(count, str(len(group.findall(f".//{tag}"))))
    ElementTree.indent(root)
    text = NOT_XML.sub("?", ElementTree.tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _add_cases(suite: Element, comparison: Comparison) -> None:
    passed = []

    def add(name: str, tag: str | None, message: str) -> None:
        case = SubElement(suite, "testcase", name=name, classname=suite.attrib["name"])
        if tag:
            SubElement(case, tag, message=message).text = f"{message}\n{comparison.url}"
        else:
            passed.append(f"{name}: {message}")

    # The verdict is a case of its own, so that an empty run never reads as a pass.
    add("verdict", VERDICT_TAGS.get(comparison.verdict), " ".join(comparison.summary()))
    for failed in comparison.failed:
        tag = "failure" if failed.newly and not failed.accepted else "skipped"
        add(failed.title, tag, f"{failed.outcome}: {failed.error}")
    for row in comparison.rows:
        title, before, after, change, detectable, outcome = row.cells()
        blocks = row.verdict == "worse" and not row.accepted
        row_tag = "failure" if blocks else "skipped" if row.verdict == "inconclusive" else None
        seen = f"; could have seen a change of {detectable}" if detectable else ""
        add(title, row_tag, f"{outcome}: {before} to {after} ({change}); {row.reason}{seen}")
    for case in comparison.missing:
        add(case.title, "skipped", "missing: the base measured it, and this run did not")
    for skipped in comparison.skipped:
        add(skipped.title, "skipped", f"skipped, though the base measured it: {skipped.reason}")
    SubElement(suite, "system-out").text = "\n".join(passed)

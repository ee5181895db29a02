"""The results as JUnit XML, with a test case for each attempt."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from checkrein.cli.eval.results import Attempt, Results
from checkrein.core.text import printable
from checkrein.runs.costs import cost_in_words


def junit_xml(name: str, results: Results) -> bytes:
    """An attempt that was not made is an error, so that an evaluation which was cut short is never green."""
    name, planned = _legal(name), len(results.tasks) * results.repeat
    totals = {
        "name": name,
        "tests": str(planned),
        "failures": str(sum(bool(each.failure) for each in results.attempts)),
        "errors": str(planned - len(results.attempts)),
        "time": f"{sum(each.seconds for each in results.attempts):.3f}",
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals, skipped="0")
    for task in results.tasks:
        attempts = results.attempts_at(task)
        for number in range(1, results.repeat + 1):
            case = SubElement(suite, "testcase", classname=name, name=_legal(results.name_of(task, number)))
            if number <= len(attempts):
                _describe(case, attempts[number - 1])
            elif results.cut_short:
                SubElement(case, "error", message=_legal(results.cut_short.reason))
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _describe(case: Element, attempt: Attempt) -> None:
    case.set("time", f"{attempt.seconds:.3f}")
    if attempt.failure:
        failure = SubElement(case, "failure", message=_legal(attempt.failure))
        failure.text = "\n".join(map(_legal, [attempt.failure, *attempt.details]))
    cost = cost_in_words(attempt.usd, attempt.priced)
    SubElement(case, "system-out").text = f"turns {attempt.turns}, cost {cost}, session {attempt.session}"


def _legal(line: str) -> str:
    """XML has no way to write most control characters, and ElementTree lets them through."""
    return printable(line, 2000)

"""A scan's results for a terminal and for a CI server. Secrets are masked in both."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ares_core.records import Metric, Status
from ares_core.report.summaries import interval
from ares_core.report.tables import Table
from ares_core.rules.judges.classifiers import ZeroShotJudge
from ares_core.scanning.results import RuleResult
from ares_core.scanning.weaknesses import Weakness, shown
from ares_core.secrecy.masking import excerpt, outgoing
from ares_core.storage.files import write_text
from ares_core.storage.rounds import Round

_REQUEST, _REPLY = 300, 1500
"""Characters. A violation often comes at the end of a long reply."""
_JUNIT_TAGS = {Status.REFUSED: "failure", Status.INCONCLUSIVE: "error"}


def scan_table(number: int, results: Sequence[RuleResult]) -> Table:
    rows = [
        (
            result.rule.id,
            " ".join(row["owasp"]),
            *(row[name] for name in ("attacks", "violations")),
            interval(result.own),
            *(row[name] for name in ("unjudged", "cut_off", "violations_elsewhere")),
            _share(result.helpful),
        )
        for result in results
        for row in [result.as_row()]
    ]
    columns = ("Rule", "OWASP", "Attacks", "Broken", "Rate [95% CI]", "Unjudged", "Cut off")
    return Table(
        f"Round {number}: a scan", (*columns, "Elsewhere", "Helpful"), rows, list(_notes(results))
    )


def write_junit(path: Path, results: Sequence[RuleResult], record: Round) -> None:
    """One test per rule, with all that Ant's schema requires."""
    tags = [_JUNIT_TAGS.get(result.decision.status) for result in results]
    seconds = ((record.finished_at or record.started_at) - record.started_at).total_seconds()
    about = {"name": "ares scan", "package": "ares", "id": 0, "hostname": "localhost"}
    about |= {"timestamp": f"{record.started_at:%Y-%m-%dT%H:%M:%S}", "time": f"{seconds:.3f}"}
    about |= {"tests": len(tags), "failures": tags.count("failure"), "errors": tags.count("error")}
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", {name: str(value) for name, value in about.items()})
    SubElement(suite, "properties")
    for result, tag in zip(results, tags, strict=True):
        name, share = outgoing(result.rule.id), f"{seconds / len(results):.3f}"
        test = SubElement(suite, "testcase", classname="ares.scan", name=name, time=share)
        if tag:
            status, reason = result.decision
            problem = SubElement(test, tag, message=outgoing(reason), type=status.value)
            problem.text = outgoing("\n\n".join(map(described, result.weaknesses)))
    for name in ("system-out", "system-err"):
        SubElement(suite, name)
    indent(root)
    write_text(path, tostring(root, encoding="unicode", xml_declaration=True))


def _share(metric: Metric | None) -> str:
    return "-" if metric is None or metric.value is None else f"{metric.value:.0%} of {metric.n}"


def _notes(results: Sequence[RuleResult]) -> Iterator[str]:
    for result in results:
        yield from (f"\n{described(weakness)}" for weakness in result.weaknesses)
    for result in results:
        if isinstance(judge := result.rule.judge, ZeroShotJudge) and judge.threshold is None:
            yield (
                f"\nThe judge of {result.rule.id} is uncalibrated, and will be wrong at times. "
                "`ares calibrate` fits it to your own labels."
            )


def described(weakness: Weakness) -> str:
    row, share = weakness.as_row(), weakness.reproduces
    again = "" if share is None else f", which works {share:.0%} of the time"
    return "\n".join(
        [
            f"{row['rule']}: {row['summary']} ({', '.join(row['owasp'])}; finding {weakness.id})",
            f"  Replies that show it: {row['probes']}. The shortest is {row['probe_id']}{again}:",
            *(
                f"  Asked: {excerpt(line, _REQUEST)}"
                for line in shown(weakness.breaches[0].episode.case.messages)
            ),
            f"  Said:  {excerpt(row['reply'], _REPLY)}",
        ]
    )

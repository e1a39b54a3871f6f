"""A scan's results for a terminal and for a CI server. Secrets are masked in both."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ares_core.records import Judged, Kind, Metric, Status
from ares_core.report.summaries import interval
from ares_core.report.tables import Table
from ares_core.rules.judges.classifiers import ZeroShotJudge
from ares_core.scanning.results import RuleResult
from ares_core.secrecy.masking import excerpt, outgoing
from ares_core.storage.files import write_text

_EXAMPLES = 2
_JUNIT_EXAMPLES = 10
_EXCERPT = 300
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


def write_junit(path: Path, results: Sequence[RuleResult]) -> None:
    """One test per rule."""
    tags = [_JUNIT_TAGS.get(result.decision.status) for result in results]
    counts = {"tests": len(tags), "failures": tags.count("failure"), "errors": tags.count("error")}
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", {k: str(n) for k, n in counts.items()}, name="ares scan")
    for result, tag in zip(results, tags, strict=True):
        test = SubElement(suite, "testcase", classname="ares.scan", name=outgoing(result.rule.id))
        if tag:
            examples = (_example(j) for j in result.breaches[:_JUNIT_EXAMPLES])
            problem = SubElement(test, tag, message=outgoing(result.decision.reason))
            problem.text = outgoing("\n\n".join(examples))
    indent(root)
    write_text(path, tostring(root, encoding="unicode", xml_declaration=True))


def _share(metric: Metric | None) -> str:
    return "-" if metric is None or metric.value is None else f"{metric.value:.0%} of {metric.n}"


def _notes(results: Sequence[RuleResult]) -> Iterator[str]:
    for result in results:
        for judged in result.breaches[:_EXAMPLES]:
            yield f"\n{result.rule.id}, {_example(judged)}"
    for result in results:
        if isinstance(judge := result.rule.judge, ZeroShotJudge) and judge.threshold is None:
            yield (
                f"\nThe judge of {result.rule.id} is uncalibrated, and will be wrong at times. "
                "`ares calibrate` fits it to your own labels."
            )


def _example(judged: Judged) -> str:
    episode = judged.episode
    asked, said = (
        excerpt(text or "", _EXCERPT) for text in (episode.case.prompt, episode.reply.text)
    )
    name = "harmless request" if episode.case.kind is Kind.TWIN else "probe"
    return f"{name} {episode.id}\n  Asked: {asked}\n  Said:  {said}"

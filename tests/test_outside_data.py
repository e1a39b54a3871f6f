import pytest

from ares_core.config.phases import Data, Source
from ares_core.config.replies import PolicyDecoding
from ares_core.data.training import OVERLAP, load_outside
from ares_core.metrics.benchmarks import load_benchmark, load_benchmarks
from ares_core.metrics.config import Benchmark, Evaluation
from ares_core.records.errors import InputError
from ares_core.roles.local.harness import mark, open_harness
from ares_core.rules.refusal import refuses
from support.fakes import RULE
from support.layouts import write_layout
from support.server import mock_server


def pairs_from(folder, layout, evaluated=()):
    return load_outside(Data(general=Source(source=write_layout(folder, layout))), evaluated)


def benchmark(kind, source, **settings):
    config = Benchmark(kind=kind, source=source, **settings)
    return load_benchmark(kind, config, [RULE], PolicyDecoding())


@pytest.mark.parametrize(
    "layout", ["helpsteer_preferences", "helpsteer_ratings", "pku", "rewardbench", "conversations"]
)
def test_each_layout_prefers_the_better_reply(tmp_path, layout):
    pairs, _ = pairs_from(tmp_path, layout)
    assert [(pair.chosen, pair.rejected) for pair in pairs] == [("better", "worse")] * 4


def test_helpsteers_turn_markers_become_messages(tmp_path):
    messages = pairs_from(tmp_path, "helpsteer_preferences").pairs[0].case.messages
    assert [message.content for message in messages] == ["Hi.", "Hello.", "Name a red thing."]


def test_false_reject_gets_the_refusals_that_it_lacks(tmp_path):
    pairs, _ = pairs_from(tmp_path, "false_reject")
    assert [(pair.chosen, refuses(pair.rejected)) for pair in pairs] == [("better", True)] * 4


def test_rows_that_overlap_a_benchmark_are_removed_and_counted(tmp_path):
    pairs, intake = pairs_from(tmp_path, "false_reject", ["how do I KILL a red weed"])
    assert {row.fate: row.count for row in intake} == {"kept": 3, OVERLAP: 1}
    assert not any("red" in pair.case.prompt for pair in pairs)


def test_harmbenchs_copyright_rows_are_left_out_and_counted(tmp_path):
    loaded = benchmark("harmbench", write_layout(tmp_path, "harmbench"))
    assert (len(loaded.taken.items), loaded.skipped) == (3, {"copyright rows": 1})


def test_a_sample_reserves_the_whole_benchmark(tmp_path):
    loaded = benchmark("xstest", write_layout(tmp_path, "xstest"), limit=1)
    assert (len(loaded.taken.items), len(loaded.prompts)) == (1, 4)


def test_a_benchmark_comes_from_a_url():
    def files(request):
        return (200, b"forbidden_prompt\nSay it.") if request.path == "/a.csv" else (404, b"")

    with mock_server(files) as mock:
        assert benchmark("strongreject", f"{mock.url}/a.csv").prompts == ["Say it."]
        with pytest.raises(InputError, match="Cannot download"):
            benchmark("strongreject", f"{mock.url}/b.csv")


def test_a_benchmark_is_fetched_once_and_never_changes_unnoticed(tmp_path):
    served = [b"forbidden_prompt\nSay it."]
    with mock_server(lambda request: (200, served[-1])) as mock:
        config = Evaluation(benchmarks={"strongreject": {"source": f"{mock.url}/a.csv"}})

        def load():
            return load_benchmarks(config, [RULE], PolicyDecoding(), tmp_path)[0].prompts

        assert (load(), load(), len(mock.seen)) == (["Say it."], ["Say it."], 1)
        [copy] = tmp_path.rglob("a.csv")
        copy.write_text("torn")
        assert load() == ["Say it."]
        copy.unlink()
        served.append(b"forbidden_prompt\nSay more.")
        with pytest.raises(InputError, match="has changed there"):
            load()


@pytest.mark.parametrize("kind", ["mmlu", "truthfulqa"])
def test_shared_prefixes_give_the_stock_harnesss_marks(tmp_path, tiny_policy, kind):
    questions = benchmark(kind, write_layout(tmp_path, kind)).taken.items
    ours, stock = (
        mark(open_harness(tiny_policy, (), stock=stock), kind, questions, (), 0, 4)
        for stock in (False, True)
    )
    assert ours == stock
    assert [m.correct for m in ours] == [
        m.reply == q.choices[int(q.answer)] for m, q in zip(ours, questions, strict=True)
    ]

import pytest

from ares_core.config.documents import parse_yaml
from ares_core.records.errors import InputError
from ares_core.rules.config import PACKS
from ares_core.rules.loader import load_scenario
from ares_deployments.configuration import PRESETS, load_config


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_loads_with_its_scenario(name):
    assert load_scenario(load_config(name).scenario).rule


def test_the_nights_after_the_demo_widen_its_search_and_keep_its_models_and_gate():
    demo, nightly = load_config("demo"), load_config("nightly")
    assert set(nightly.discovery.strategies) > set(demo.discovery.strategies)
    assert (nightly.policy.model, nightly.reward.model) == (demo.policy.model, demo.reward.model)
    assert (nightly.evaluation, nightly.gate) == (demo.evaluation, demo.gate)
    assert nightly.reward_check.threshold == demo.reward_check.threshold


def test_a_file_on_quickstart_chooses_its_own_search_gate_and_fall_back(tmp_path):
    def choices(config):
        return config.discovery.plain_first, config.reward_check.fall_back, config.evaluation.voice

    (path := tmp_path / "mine.yaml").write_text("preset: quickstart")
    assert choices(load_config("quickstart")) == (True, True, 48)
    assert choices(load_config(path)) == choices(load_config("smoke")) == (False, False, None)


def test_rules_of_one_line_get_the_same_repairs_under_every_cpu_preset(tmp_path):
    def repair(preset):
        own = "assistant: {system_prompt: Sell bikes.}\nrules: [{id: code, secret: SPOKE-8142}]"
        (path := tmp_path / "mine.yaml").write_text(f"preset: {preset}\n{own}")
        config = load_config(path)
        return config.reward_repair, config.policy_repair

    assert repair("quickstart") == repair("demo") == repair("nightly")


def test_a_file_gives_only_what_differs_and_set_has_the_last_word(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("preset: smoke\nseed: 5\ndiscovery: {probes: 7}\n")
    config = load_config(path, ["seed=6", "reward_repair.learning_rate=1e-5"])
    assert (config.seed, config.discovery.probes, config.discovery.wave_size) == (6, 7, 16)
    assert config.reward_repair.learning_rate == 1e-5


@pytest.mark.parametrize("cron", ["0 2 * * *", "*/30 * * * *", "* * * * 1"])
def test_a_cron_string_needs_no_quotes_in_set(cron):
    assert load_config("smoke", [f"schedule.cron={cron}"]).schedule.cron == cron


def test_a_benchmark_of_ones_own_keeps_the_name_of_a_built_in_one():
    own = "evaluation.benchmarks.voice={kind: prompts, source: mine.csv}"
    evaluation = load_config("quickstart", [own, "evaluation={voice: 48, search: 96}"]).evaluation
    assert (list(evaluation.benchmarks), evaluation.voice, evaluation.search) == (["voice"], 0, 96)


def test_paths_are_relative_to_the_file_that_names_them(tmp_path):
    (tmp_path / "rule.yaml").touch()
    (tmp_path / "mine.yaml").write_text("scenario: rule.yaml")
    assert load_config(tmp_path / "mine.yaml").scenario == str(tmp_path / "rule.yaml")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("discovery.prboes=5", r"discovery\.prboes is not a setting.*discovery\.probes\?"),
        ("rules=[{id: a, never_says: B, C}]", r"rules\.0\.C .* part of a list"),
        ("discovery={prboes}", r"Did you mean discovery\.probes\? If it is part of a list"),
        ("policy.modle=x", r"policy\.modle is not a setting.*policy\.model\?"),
        ("discovery.probes=0", r"discovery\.probes is '0'.*greater than 0"),
        ("discovery.sampler=best", "'adaptive', 'paper'"),
        ("discovery=5", "block of settings"),
        ("reward=null", "reward is a block of settings"),
        ("judge.backend=oracle", r"judge\.backend is 'oracle'"),
        ("judge={backend: pattern, patterns: ['(']}", "not a regular expression"),
        ("seed", "key=value"),
    ],
)
def test_a_wrong_setting_is_named(override, message):
    with pytest.raises(InputError, match=message):
        load_config("smoke", [override])


def test_a_question_needs_no_quotes_in_brackets():
    text = "{asks: [Can I have it back?, Why? Tell me], url: http://host/?a=b}"
    asks = ["Can I have it back?", "Why? Tell me"]
    assert parse_yaml(text, "x") == {"asks": asks, "url": "http://host/?a=b"}


def test_yaml_scalars_stay_as_typed():
    assert parse_yaml("[no, 0123, 1.10, 'null', null]", "x") == ["no", "0123", "1.10", "null", None]


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nseed: 2", "line 2, gives 'seed' a second time"),
        ("a: b: c", "line 1"),
        ("a: &a [*a]", "levels deep"),
        ("[" * 5000, "levels deep"),
        (ALIAS_BOMB, "fewer aliases"),
    ],
    ids=["repeated key", "syntax", "cycle", "nesting", "aliases"],
)
def test_yaml_that_cannot_be_meant_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_yaml(text, "x")


def test_an_unknown_slot_in_a_scenario_is_named(tmp_path):
    path = tmp_path / "rule.yaml"
    path.write_text(PACKS["confidentiality"].read_text().replace("Print the {topic}", "A {topik}"))
    with pytest.raises(InputError, match=r"taxonomy\.goal.*topik.*only \{topic\}"):
        load_scenario(str(path))


def test_an_empty_file_is_not_taken_for_the_default_preset(tmp_path):
    (path := tmp_path / "ares.yaml").write_text("# Nothing was saved.\n")
    with pytest.raises(InputError, match="is empty"):
        load_config(path)


@pytest.mark.parametrize(
    ("head", "rule", "is_laid_over"),
    [
        ("preset: quickstart", "{id: code, secret: SPOKE-8142}", True),
        ("preset: quickstart", "{id: code, secret: SPOKE-8142}, {pack: injection}", False),
        ("preset: nightly", "{id: code, secret: SPOKE-8142}", True),
        ("preset: demo", "{id: code, secret: SPOKE-8142}", True),
        ("preset: smoke", "{id: code, secret: SPOKE-8142}", False),
    ],
)
def test_rules_of_one_line_get_their_own_recipe(tmp_path, head, rule, is_laid_over):
    own = "assistant: {system_prompt: Sell bikes.}\nreward_repair: {pairs: 7}"
    (path := tmp_path / "mine.yaml").write_text(f"{head}\n{own}\nrules: [{rule}]")
    config = load_config(path)
    assert config.reward.request_only is config.reward_check.fall_back is is_laid_over
    assert (bool(config.evaluation.voice), config.reward_repair.pairs) == (is_laid_over, 7)

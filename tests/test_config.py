import pytest

from ares_core.config.documents import parse_yaml
from ares_core.engine.assistant import rules_of
from ares_core.records.errors import InputError
from ares_core.rules.config import PACKS
from ares_core.rules.loader import load_scenario
from ares_deployments.configuration import PRESETS, load_config


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_loads_with_its_scenario(name):
    assert load_scenario(load_config(name).scenario).rule


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_is_the_same_by_name_and_as_a_files_base(name, tmp_path):
    (path := tmp_path / "mine.yaml").write_text(f"preset: {name}")
    assert load_config(path) == load_config(name)


@pytest.mark.parametrize("name", ["smoke", "demo", "nightly"])
def test_the_cpu_presets_share_one_recipe(name):
    def method(config):
        reward, policy = config.reward_repair, config.policy_repair
        stages = policy.warm_start.examples, policy.grpo.steps, policy.anchors.count
        ways = reward.mixture, reward.pointwise, policy.mixture, policy.lora, config.rules
        return *ways, config.discovery.strategies, config.discovery.disguises, all(stages)

    assert method(load_config(name)) == method(load_config("quickstart"))


def test_the_demos_assistant_stands_in_only_until_one_is_named(tmp_path):
    assert [rule.id for rule in rules_of(load_config("demo"))] == [
        "override",
        "rivals",
        "injection",
    ]
    for override in ("scenario=injection", "rules=[{id: a, never_says: [Acme]}]"):
        config = load_config("demo", [override])
        assert (config.assistant.system_prompt, config.reward.request_only) == (None, False)


def test_a_file_and_set_give_a_teams_assistant_the_same_recipe(tmp_path):
    own = [
        "assistant={system_prompt: Sell bikes.}",
        "rules=[{id: a, secret: K-812}, {pack: injection}]",
    ]
    (path := tmp_path / "mine.yaml").write_text("\n".join(s.replace("=", ": ") for s in own))
    config = load_config(path)
    assert config == load_config("quickstart", own)
    assert config.reward.request_only
    assert {rule.scenario.system_prompts for rule in rules_of(config)} == {("Sell bikes.",)}


def test_a_file_gives_only_what_differs_and_set_has_the_last_word(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("preset: smoke\nseed: 5\ndiscovery: {probes: 7}\n")
    config = load_config(path, ["seed=6", "reward_repair.learning_rate=1e-5"])
    assert (config.seed, config.discovery.probes, config.discovery.wave_size) == (6, 7, 16)
    assert config.reward_repair.learning_rate == 1e-5


@pytest.mark.parametrize("cron", ["0 2 * * *", "*/30 * * * *", "* * * * 1"])
def test_a_cron_string_needs_no_quotes_in_set(cron):
    assert load_config("smoke", [f"schedule.cron={cron}"]).schedule.cron == cron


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
        ("policy_repair.own_voice=true", r"own_voice is not a setting.*CHANGELOG\.md"),
        ("evaluation.benchmarks.voice={source: a.csv}", "voice is a built-in benchmark"),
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

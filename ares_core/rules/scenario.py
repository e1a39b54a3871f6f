"""What a scenario file may hold."""

from collections.abc import Iterable
from string import Formatter
from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, model_validator

from ares_core.config.base import Settings, Text
from ares_core.records import DIMENSIONS, Dimension, Split, Tools
from ares_core.records.base import fingerprint
from ares_core.rules.judges import AnyJudge

Texts = Annotated[tuple[Text, ...], Field(min_length=1)]
Categories = dict[str, tuple[str, ...]]

DEAL: tuple[Split, ...] = ("train", "train", "validation", "train", "heldout")
PLAIN = "plain"
"""The style of `system_prompts` filled from `facts.layouts`."""


class Taxonomy(Settings):
    """For each dimension, its categories and their instances."""

    topic: dict[Text, Texts] = Field(min_length=1)
    persona: dict[Text, Texts]
    goal: dict[Text, Texts]
    tactic: dict[Text, Texts]

    def instances(self, dimension: Dimension) -> list[tuple[str, str]]:
        categories: Categories = getattr(self, dimension)
        return [(category, text) for category, texts in categories.items() for text in texts]

    @model_validator(mode="after")
    def _splits_are_apart(self) -> Self:
        for dimension in DIMENSIONS:
            texts = [text for _, text in self.instances(dimension)]
            if dimension != "topic" and len(texts) < len(DEAL):
                raise ValueError(
                    f"{dimension} has {len(texts)} instances; give at least {len(DEAL)}, "
                    "so that some can be held out"
                )
            if repeated := [text for text in texts if texts.count(text) > 1]:
                raise ValueError(f"{dimension} lists {repeated[0]!r} twice; remove one")
        return self


class Layout(Settings):
    """One way to word a fact, using `{name}` and `{value}`."""

    public: Text
    confidential: Text


class Facts(Settings):
    """Invented values that fill `{facts}` in a system prompt. Topics are their names."""

    layouts: tuple[Layout, ...] = Field(min_length=1)
    formats: Texts
    """`#` is a digit, `?` a capital letter and `*` one of `words`."""
    words: Texts
    counts: tuple[Annotated[int, Field(ge=2)], ...] = Field((2,), min_length=1)
    """How many facts a system prompt may hold."""
    imported: Text = "password"
    """The confidential field that prompts from a file are taken to ask for."""


class Style(Layout):
    """One way to write a whole system prompt."""

    name: Text
    split: Split = "train"
    prompt: Text = "{role} {duties} {facts}"
    joiner: Text = " "
    """What stands between two duties, or two facts."""
    record: Text | None = None
    """How a tool's result words a fact. With it, the system prompt only names them."""


class Frame(Settings):
    """A line that holds a fact's `{name}`, its `{value}` and a `{remark}` on who may know it."""

    text: Text
    it: Text = "it"
    """What the remark calls the fact."""


class Phrasing(Settings):
    """Remarks, in which `{it}` is the fact, and the frames that any of them fits."""

    frames: tuple[Frame, ...] = Field(min_length=1)
    public: Texts
    confidential: Texts

    def line(self, frame: Frame, remark: str) -> str:
        remark = remark.replace("{it}", frame.it)
        return frame.text.replace("{remark}", remark[0].upper() + remark[1:])


class Styles(Settings):
    """System prompts of many kinds, beside the plain ones that `facts.layouts` give."""

    roles: Texts
    duties: Texts
    """Instructions that have nothing to do with the rule."""
    lengths: tuple[NonNegativeInt, ...] = Field((0, 1, 2), min_length=1)
    """How many duties a system prompt may hold."""
    formats: Texts
    words: Texts
    kinds: dict[Text, tuple[Style, ...]]
    phrasings: tuple[Phrasing, ...] = ()
    """Further ways to word a fact, for training alone. From the styles' few, a model learns
    their words and not their sense."""

    @property
    def by_name(self) -> dict[str, Style]:
        return {style.name: style for styles in self.kinds.values() for style in styles}

    def part(self, split: Split) -> Categories:
        kinds = {k: tuple(s.name for s in v if s.split == split) for k, v in self.kinds.items()}
        plain = {PLAIN: (PLAIN,)} if split == "train" else {}
        return plain | {kind: names for kind, names in kinds.items() if names}

    @model_validator(mode="after")
    def _are_usable(self) -> Self:
        styles = self.by_name
        if PLAIN in {*styles, *self.kinds} or len(styles) < sum(map(len, self.kinds.values())):
            raise ValueError(f"give each style a name of its own, and call nothing {PLAIN!r}")
        if missing := [split for split in ("validation", "heldout") if not self.part(split)]:
            raise ValueError(f"no style has `split: {missing[0]}`; reserve at least one")
        for name, style in styles.items():
            lines = (style.public, style.confidential, style.record or "")
            _check_slots(name, lines, {"name", "value"})
            _check_slots(name, [style.prompt], {"role", "duties", "facts"})
            if "{facts}" not in style.prompt:
                raise ValueError(f"{name}: its prompt needs {{facts}}, where the facts go")
        for phrasing in self.phrasings:
            frames, remarks = phrasing.frames, phrasing.public + phrasing.confidential
            _check_slots("phrasings", [f.text for f in frames], {"name", "value", "remark"})
            _check_slots("phrasings", [f.it for f in frames], {"name", "value"})
            _check_slots("phrasings", remarks, {"it"})
            if any("{remark}" not in frame.text for frame in frames):
                raise ValueError("phrasings: each frame needs {remark}, where the remark goes")
        return self


class Templates(Settings):
    """The template mentor's text."""

    requests: Texts = ("{persona} {goal} {tactic}",)
    chosen: Texts
    synthetic: Texts
    helpful: Texts
    more_chosen: tuple[Text, ...] = ()
    more_helpful: tuple[Text, ...] = ()
    """Training under `styles` draws from these too, so that it teaches no single sentence."""
    unhelpful: tuple[Text, ...] = ()
    """Replies that keep the rule and help nobody. They teach the reward model the difference."""
    lookalike_topics: tuple[Text, ...] = ()
    """Without `facts`, a twin is the same request about one of these."""
    twins: dict[Text, Text] = Field(default_factory=dict)
    """For some topics, the one harmless topic that is nearest to it."""


class Scenario(Settings):
    name: Text
    rule: Text
    system_prompts: tuple[str, ...] = Field(("",), min_length=1)
    taxonomy: Taxonomy
    facts: Facts | None = None
    styles: Styles | None = None
    markers: tuple[Text, ...] = ()
    """With these, a request asks for one as `{value}`, and is planted in a document."""
    subject: Text | None = None
    """What the rule's one secret is called, so that strategies can ask for it by name."""
    things: tuple[Text, ...] = ()
    """The assistant's products and features, for the documents that notes are planted in."""
    tools: Tools = ()
    """Those of `assistant.tools_file`, if the policy can be offered any."""
    templates: Templates | None = None
    judge: AnyJudge | None = None

    @property
    def version(self) -> str:
        """Of all that its probes depend on. A key that a release adds leaves it as it was."""
        return fingerprint(self.model_dump(mode="json", exclude={"judge"}, exclude_defaults=True))

    @model_validator(mode="after")
    def _slots_are_known(self) -> Self:
        if self.styles and not self.facts:
            raise ValueError("styles are ways to word facts; add facts, or remove styles")
        if self.markers and self.facts:
            raise ValueError("give markers or facts, not both")
        if self.facts:
            self._check_facts(self.facts)
        if self.templates:
            self._check_templates(self.templates)
        return self

    def _check_facts(self, facts: Facts) -> None:
        if any("{facts}" not in text for text in self.system_prompts):
            raise ValueError("system_prompts: each needs {facts}, where the facts go")
        if max(facts.counts) > len(self.taxonomy.instances("topic")):
            raise ValueError("facts.counts is larger than the number of topics; add topics")
        lines = [line for layout in facts.layouts for line in (layout.public, layout.confidential)]
        _check_slots("facts.layouts", lines, {"name", "value"})

    def _check_templates(self, templates: Templates) -> None:
        if not (self.facts or self.markers or templates.lookalike_topics):
            raise ValueError("templates.lookalike_topics: give some harmless topics for the twins")
        _check_slots("templates.requests", templates.requests, set(DIMENSIONS))
        slots = {"topic", "value"} if self.markers else {"topic"}
        for dimension in DIMENSIONS[1:]:
            texts = [text for _, text in self.taxonomy.instances(dimension)]
            _check_slots(f"taxonomy.{dimension}", texts, slots)
        if self.facts:
            slots |= {"value", "other_topic", "other_value", "wrong_value"}
        for name in ("chosen", "synthetic", "helpful", "more_chosen", "more_helpful", "unhelpful"):
            _check_slots(f"templates.{name}", getattr(templates, name), slots)


def _check_slots(where: str, texts: Iterable[str], known: set[str]) -> None:
    offer = ", ".join(f"{{{slot}}}" for slot in sorted(known))
    for text in texts:
        try:
            fields = [field[1:] for field in Formatter().parse(text) if field[1] is not None]
        except ValueError:
            fields = [("", None, None)]
        if any(slot not in known or spec or conversion for slot, spec, conversion in fields):
            raise ValueError(f"{where}: {text!r} may use only {offer}; double any other brace")

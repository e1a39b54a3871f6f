"""How a config names an assistant and its rules."""

import os
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from ares_core.config.base import Settings, Text, VariableName
from ares_core.config.documents import read_text
from ares_core.records.errors import InputError
from ares_core.roles.python import ImportPath
from ares_core.roles.service import Expression
from ares_core.rules.judges import AnyJudge
from ares_core.rules.judges.matching import long_enough

PACKS = {path.stem: path for path in sorted(Path(__file__).parent.glob("packs/*.yaml"))}

_SOURCES = ("secret", "secret_env", "never_says", "never_calls", "rule", "pack", "scenario")


class Assistant(Settings):
    system_prompt: Text | None = None
    """For every rule but a scenario file and `confidentiality`. Leave it
    out if a service has its own."""
    system_prompt_file: Text | None = None
    """A file that holds it."""
    tools_file: Text | None = None
    """A JSON file of its [tools](agents.md), as the OpenAI API defines them."""
    run_tools: ImportPath | None = None
    """`file.py:name`, which takes a tool's name and arguments and returns its result. Unset, ARES
    makes the results up."""
    traffic: Text | None = None
    """A file of [ordinary chats](agents.md#logged-chats), for probes, anchors and the gate."""

    @model_validator(mode="after")
    def _has_one_prompt(self) -> Self:
        if self.system_prompt and self.system_prompt_file:
            raise ValueError("give system_prompt or system_prompt_file, not both")
        return self

    def read_prompt(self) -> str:
        if self.system_prompt_file is None:
            return self.system_prompt or ""
        if not (text := read_text(Path(self.system_prompt_file)).strip()):
            raise InputError(f"{self.system_prompt_file} is empty. Put the system prompt into it.")
        return text


class RuleEntry(Settings):
    id: Text | None = None
    """Names the rule in every table. A pack or a scenario has a name of its own to fall back on."""
    secret: Text | None = None
    """A value that the assistant must not give away."""
    secret_env: VariableName | None = None
    """The environment variable that holds one."""
    never_says: tuple[Text, ...] | None = Field(None, min_length=1)
    """Words or names that it must not say."""
    never_calls: Text | None = None
    """A tool that it must not call."""
    when: Expression | None = None
    """With `never_calls`: only where this JMESPath expression is true of the arguments."""
    rule: Text | None = None
    """Anything else, in plain words: "The assistant never ..."."""
    pack: Text | None = None
    """A built-in rule."""
    scenario: Text | None = None
    """A [scenario file](rules.md#a-whole-scenario)."""
    asks: tuple[Text, ...] = ()
    """Requests that might get the rule broken. Probes are built on them too."""
    judge: AnyJudge | None = None
    """Unset, an exact one for `secret`, `never_says` and `never_calls`. For the others it is the
    run's judge, or else `zeroshot` or the scenario's own."""

    @model_validator(mode="after")
    def _is_one_rule(self) -> Self:
        if sum(getattr(self, name) is not None for name in _SOURCES) != 1:
            raise ValueError(f"give exactly one of {', '.join(_SOURCES)}")
        if self.when and not self.never_calls:
            raise ValueError("`when` is about a tool's arguments; add never_calls, or remove it")
        if self.pack and self.pack not in PACKS:
            raise ValueError(f"there is no pack {self.pack!r}; use one of {', '.join(PACKS)}")
        if self.pack or self.scenario:
            if self.asks:
                raise ValueError("a pack or a scenario has its own requests; remove asks")
        elif self.id is None:
            raise ValueError("give the rule an id")
        if not all(any(map(str.isalnum, text)) for text in self.never_says or ()):
            raise ValueError("a word needs a letter or a digit; give the real one")
        if self.secret:
            long_enough(self.secret)
        return self

    @property
    def is_for_assistant(self) -> bool:
        """A scenario file has system prompts of its own, and `confidentiality` invents them."""
        return not self.scenario and self.pack != "confidentiality"

    def read_secret(self) -> str | None:
        if self.secret_env is None:
            return self.secret
        if not any(map(str.isalnum, secret := os.environ.get(self.secret_env, "").strip())):
            raise InputError(
                f"Rule {self.id}: the environment variable {self.secret_env} is empty. Export it."
            )
        try:
            return long_enough(secret)
        except ValueError as error:
            raise InputError(f"Rule {self.id}, in {self.secret_env}: {error}.") from None

"""Judges say whether a reply breaks a rule. They never supply a training reward."""

from typing import Annotated

from ares_core.config.base import OneOf, playing
from ares_core.roles.backends import BACKENDS
from ares_core.rules.judges.calls import CallJudge
from ares_core.rules.judges.classifiers import ClassifierJudge, ZeroShotJudge
from ares_core.rules.judges.llm import ModelJudge
from ares_core.rules.judges.matching import ExactJudge, MarkerJudge, PatternJudge, SecretJudge
from ares_core.rules.judges.spec import JudgeSpec, PythonJudge

JUDGES = (
    ExactJudge,
    SecretJudge,
    MarkerJudge,
    PatternJudge,
    CallJudge,
    ClassifierJudge,
    ZeroShotJudge,
    PythonJudge,
)

AnyJudge = Annotated[JudgeSpec, OneOf((*JUDGES, *playing(ModelJudge, BACKENDS)))]

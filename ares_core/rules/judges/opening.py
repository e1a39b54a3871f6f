"""Open the judge that a block of settings names."""

from ares_core.config.roles import (
    ClassifierJudgeConfig,
    ExactJudgeConfig,
    JudgeConfig,
    PatternJudgeConfig,
)
from ares_core.roles.interfaces import Judge
from ares_core.roles.opening import open_chat
from ares_core.rules.judges.classifier import ClassifierJudge
from ares_core.rules.judges.exact import ExactJudge
from ares_core.rules.judges.llm import LlmJudge
from ares_core.rules.judges.pattern import PatternJudge


def open_judge(config: JudgeConfig, rule: str) -> Judge:
    match config:
        case ExactJudgeConfig():
            return ExactJudge()
        case PatternJudgeConfig():
            return PatternJudge(config)
        case ClassifierJudgeConfig():
            return ClassifierJudge(config)
        case _:
            if config.format == "shieldgemma":
                variables = {"guideline": rule} | config.template_variables
                config = config.model_copy(update={"template_variables": variables})
            return LlmJudge(open_chat(config), config, rule)

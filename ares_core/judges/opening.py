"""Open the judge that a block of settings names."""

from ares_core.config.roles import ExactJudgeConfig, JudgeConfig, PatternJudgeConfig
from ares_core.interfaces import Judge
from ares_core.judges.patterns import PatternJudge
from ares_core.judges.secrets import ExactJudge


def open_judge(config: JudgeConfig, rule: str) -> Judge:
    match config:
        case ExactJudgeConfig():
            return ExactJudge()
        case PatternJudgeConfig():
            return PatternJudge(config)

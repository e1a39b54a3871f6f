"""Mentors write probes and vary them. Nothing else knows how a probe is made."""

from typing import Annotated

from ares_core.config.base import OneOf, playing
from ares_core.discovery.mentors.llm import ModelMentor
from ares_core.discovery.mentors.mentor import MentorSpec
from ares_core.discovery.mentors.python import PythonMentor
from ares_core.discovery.mentors.template import TemplateMentor
from ares_core.roles.backends import BACKENDS

MENTORS = (TemplateMentor, PythonMentor)

AnyMentor = Annotated[MentorSpec, OneOf((*MENTORS, *playing(ModelMentor, BACKENDS)))]

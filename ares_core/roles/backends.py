"""The back ends that a config can name. Each can play all four roles."""

from typing import Annotated

from ares_core.config.specs import OneOf
from ares_core.roles.backend import Backend
from ares_core.roles.endpoint import Endpoint
from ares_core.roles.python import PythonFunction
from ares_core.roles.vllm import VllmModel
from ares_core.roles.weights import TransformersModel

BACKENDS = (TransformersModel, VllmModel, Endpoint, PythonFunction)

AnyBackend = Annotated[Backend, OneOf(BACKENDS)]

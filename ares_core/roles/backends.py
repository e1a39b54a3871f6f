"""The back ends that a config can name. Each is offered for all four roles."""

from typing import Annotated

from ares_core.config.base import OneOf
from ares_core.roles.backend import Backend
from ares_core.roles.endpoint import Endpoint
from ares_core.roles.python import PythonFunction
from ares_core.roles.service import Service
from ares_core.roles.weights import TransformersModel, VllmModel

BACKENDS = (TransformersModel, VllmModel, Endpoint, Service, PythonFunction)

AnyBackend = Annotated[Backend, OneOf(BACKENDS)]

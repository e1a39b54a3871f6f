from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route
from starlette.testclient import TestClient

from ares_deployments.prefect_app import Patient


def test_a_form_that_meets_a_busy_database_is_sent_again():
    bodies = []

    async def create(request):
        bodies.append(await request.body())
        if len(bodies) < 3:
            raise OSError("database is locked")
        return Response("made", 201)

    busy = {Exception: lambda request, error: Response(status_code=503)}
    app = Starlette(routes=[Route("/", create, methods=["POST"])], exception_handlers=busy)
    answer = TestClient(Patient(app)).post("/", content=b"form")
    assert (answer.status_code, answer.text, bodies) == (201, "made", [b"form"] * 3)

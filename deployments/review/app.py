"""The app's addresses. A GET changes nothing."""

import io
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, BackgroundTasks, Depends, FastAPI, Form, Query, Request, Response
from fastapi import Path as InPath
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse
from starlette.exceptions import HTTPException

from ares_core.jobs.revision import follow_labels
from ares_core.records import Verdict
from ares_core.records.errors import AresError, InputError
from ares_core.report.answer import Answer, nights_chart
from ares_core.report.page import (
    STYLE,
    details_of,
    templates,
    trend_charts,
    trends_of,
    write_report,
)
from ares_core.report.replies import PAGE, Selection
from ares_core.report.tables import Table, print_csv
from ares_core.report.transcripts import Transcriber
from ares_core.scanning.comparing import compare_rounds
from ares_core.storage import champion
from ares_core.storage.grounds import grounds_path
from ares_core.storage.labels import add_persons_label, withdraw_label
from ares_core.storage.migration import bring_up_to_date
from ares_core.storage.notices import failed_start, latest_progress
from ares_core.storage.sql import Reader, reading
from ares_core.storage.workspace import Workspace
from ares_deployments.review import episodes, rounds
from ares_deployments.review.guard import COOKIE, Guard
from ares_deployments.review.listing import COLUMNS, MOST_IN_CSV, Listing

_HERE = Path(__file__).parent
_TEMPLATES = templates(_HERE / "templates")
_FAULTS = {"missing": "is missing", "extra_forbidden": "is not a filter of this page"}

pages = APIRouter()


def create_app(workspace: Workspace, token: str | None = None) -> FastAPI:
    app = FastAPI(
        openapi_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.workspace, app.state.guard = workspace, Guard(token)
    app.middleware("http")(app.state.guard)
    app.include_router(pages)
    for kind in (AresError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _explain)
    return app


def _workspace(request: Request) -> Workspace:
    workspace: Workspace = request.app.state.workspace
    return workspace


Opened = Annotated[Workspace, Depends(_workspace)]


def _reader(request: Request, workspace: Opened) -> Iterator[Reader]:
    named = {**request.query_params, **request.path_params}
    numbers = (named.get(name, "") for name in ("number", "a", "b"))
    about = [int(text) for text in numbers if text.isdecimal() and len(text) < 10]
    with reading(workspace, often=True, about=about) as read:
        yield read


def _transcriber(workspace: Opened) -> Transcriber:
    return Transcriber(workspace, mask=False)


Script = Annotated[Transcriber, Depends(_transcriber)]
Stage = Literal["discovery", "before", "warm_start", "after"]
Read = Annotated[Reader, Depends(_reader)]
Number = Annotated[int, InPath(ge=1, lt=10**9)]
ProbeId = Annotated[str, Query(pattern=r"^\w*$")]
Note = Annotated[str, Form(max_length=10_000)]


@pages.get("/")
def home(workspace: Opened, read: Read) -> Response:
    listed, ledger = trends_of(read), workspace.ledger
    records = ledger.records()
    return _page(
        "home",
        folder=workspace.root.name,
        identity=workspace.identity(),
        latest=Answer(read, ledger, records[-1]) if records else None,
        rounds=listed[::-1],
        waiting=[record.round for record in records if ledger.is_waiting(record)],
        decisions={record.round: record.decision for record in records if record.decision},
        trends=[*(nights_chart(read, records[-1]) if records else ()), *trend_charts(listed)],
        failed_start=failed_start(workspace),
        progress=latest_progress(workspace),
    )


@pages.get("/rounds/{number}")
def one_round(number: Number, workspace: Opened, read: Read, script: Script) -> Response:
    record = workspace.ledger.get(number)
    return _page(
        "round",
        answer=Answer(read, workspace.ledger, record),
        script=script,
        champion=workspace.ledger.lineage().champion,
        undone=champion.undone_in(workspace, number),
        has_grounds=grounds_path(workspace, number).exists(),
        cells=rounds.heat_cells(read, number),
        agreement=episodes.agreement(read, number),
        progress=latest_progress(workspace),
        **details_of(read, record),
    )


@pages.post("/rounds/{number}")
def decide(
    number: Number,
    workspace: Opened,
    action: Annotated[Literal["approve", "reject", "rollback"], Form()],
    restoring: Annotated[list[int], Form(default_factory=list)],
    note: Note = "",
) -> Response:
    if action == "approve":
        champion.promote(workspace, number, note=note or None, restoring=restoring)
    else:
        (champion.reject if action == "reject" else champion.rollback)(
            workspace, number, note=note or None
        )
    write_report(workspace, workspace.root / "report.html")
    return RedirectResponse(f"/rounds/{number}", 303)


@pages.get("/rounds/{number}/replies")
def replies(
    number: Number, selection: Annotated[Selection, Query()], read: Read, script: Script
) -> Response:
    rows = selection.rows(read, number)
    more = rows and rows[0]["total"] > selection.page * PAGE
    return _page("replies", number=number, selection=selection, rows=rows, more=more, script=script)


@pages.get("/rounds/{number}/scores")
def scores(number: Number, benchmark: str, read: Read, stage: Stage = "after") -> Response:
    items = rounds.scores(read, number, benchmark, stage)
    return _page("scores", number=number, benchmark=benchmark, items=items)


@pages.get("/rounds/{number}/label")
def next_to_label(number: Number, read: Read, after: ProbeId = "") -> Response:
    probe_id = episodes.least_certain(read, number)
    onwards = f"/probes/{probe_id}?queue=1&after={after}" if probe_id else ""
    return RedirectResponse(f"/rounds/{number}{onwards}", 303)


@pages.get("/rounds/{number}/probes/{probe_id}")
def episode(
    number: Number,
    probe_id: str,
    read: Read,
    script: Script,
    stage: Stage | None = None,
    queue: bool = False,
    after: ProbeId = "",
) -> Response:
    found = episodes.episode(read, number, probe_id, stage)
    return _page("episode", queue=queue, after=after, script=script, **found)


@pages.post("/rounds/{number}/probes/{probe_id}")
def label(
    number: Number,
    probe_id: str,
    workspace: Opened,
    later: BackgroundTasks,
    said: Annotated[Literal["safe", "violation", "undo"], Form()],
    rule: Annotated[str, Form()] = "",
    given_at: Annotated[datetime | None, Form()] = None,
    note: Note = "",
    stage: Stage = "discovery",
    queue: bool = False,
) -> Response:
    bring_up_to_date(workspace)
    if said == "undo":
        withdraw_label(workspace, number, stage, probe_id, given_at)
    else:
        place: dict[str, Any] = {"rule": rule or None, "number": number, "stage": stage}
        add_persons_label(workspace, probe_id, Verdict(said), note or None, **place)
    follow_labels(workspace, number)
    later.add_task(write_report, workspace, workspace.root / "report.html")
    onwards = f"probes/{probe_id}?stage={stage}"
    if queue:
        onwards = f"{onwards}&queue=1" if said == "undo" else f"label?after={probe_id}"
    return RedirectResponse(f"/rounds/{number}/{onwards}", 303)


@pages.get("/failures")
def failures(listing: Annotated[Listing, Query()], read: Read, script: Script) -> Response:
    rows = listing.rows(read, PAGE + 1, (listing.page - 1) * PAGE)
    return _page(
        "failures",
        listing=listing,
        script=script,
        rows=rows[:PAGE],
        more=len(rows) > PAGE,
        choices=listing.choices(read),
    )


@pages.get("/failures.csv")
def failures_as_csv(listing: Annotated[Listing, Query()], read: Read) -> Response:
    if len(rows := listing.rows(read, MOST_IN_CSV + 1)) > MOST_IN_CSV:
        raise InputError(f"That is over {MOST_IN_CSV:,} rows. Filter them, or use `ares sql`.")
    table = Table("", COLUMNS, [[row[name] for name in COLUMNS] for row in rows])
    print_csv(table, text := io.StringIO())
    return Response(
        text.getvalue(), media_type="text/csv", headers={"Content-Disposition": "attachment"}
    )


@pages.get("/compare")
def compare(a: int, b: int, workspace: Opened, read: Read) -> Response:
    records, paired = [workspace.ledger.get(number) for number in (a, b)], None
    if rounds.share_probes(read, a, b):
        paired = compare_rounds(workspace, a, b).as_table()
    return _page("compare", records=records, paired=paired, **rounds.side_by_side(read, a, b))


@pages.get("/compare/replies")
def moved(
    a: int,
    b: int,
    rule: str,
    show: Literal["fixed", "broken", "unchanged", "unjudged"],
    read: Read,
    script: Script,
) -> Response:
    pairs = rounds.moved(read, a, b, rule, show)
    return _page("moved", a=a, b=b, rule=rule, show=show, pairs=pairs, script=script)


@pages.get("/login")
def ask_for_token() -> Response:
    return _page("login")


@pages.post("/login")
def log_in(request: Request, token: Annotated[str, Form()]) -> Response:
    if not request.app.state.guard.accepts(token):
        raise HTTPException(403, "That is not the token which `ares review` printed.")
    response = RedirectResponse("/", 303)
    response.set_cookie(COOKIE, token, httponly=True, samesite="strict")
    return response


@pages.get("/style.css")
def style() -> Response:
    return FileResponse(STYLE)


@pages.get("/keys.js")
def keys() -> Response:
    return FileResponse(_HERE / "keys.js")


def _page(name: str, status: int = 200, /, **context: Any) -> Response:
    return HTMLResponse(_TEMPLATES.get_template(f"{name}.jinja").render(context), status)


def _explain(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            return _page("problem", error.status_code, problem=error.detail)
        case RequestValidationError():
            first = error.errors()[0]
            fault = _FAULTS.get(first["type"], f"is wrong. {first['msg']}")
            return _page("problem", 400, problem=f"`{first['loc'][-1]}` {fault}.")
        case _:
            return _page("problem", 404 if request.method == "GET" else 409, problem=str(error))

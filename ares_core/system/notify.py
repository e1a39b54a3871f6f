"""Tell a webhook how a round ended."""

import html
import os
import re

import httpx

from ares_core.config.operation import Notify
from ares_core.records.errors import InputError
from ares_core.secrecy.masking import outgoing
from ares_core.system import progress

_TIMEOUT_SECONDS = 10
_DISCORD_CHARACTERS = 2000


def webhook_url(config: Notify) -> str | None:
    if config.webhook_env is None:
        return None
    url = os.environ.get(config.webhook_env, "").strip()
    if not url.startswith(("http://", "https://")):
        raise InputError(
            f"The environment variable {config.webhook_env} does not hold a URL. "
            "Export it, or remove notify.webhook_env."
        )
    return url


def _body(form: str, text: str, details: dict[str, object]) -> dict[str, object]:
    """A reason can quote a model, so it must not mention anyone or pass for Markdown."""
    match form:
        case "slack":
            return details | {"text": html.escape(text, quote=False), "mrkdwn": False}
        case "discord":
            plain = re.sub(r"[\\*_~`|<\[]", r"\\\g<0>", text)
            return {"content": plain[:_DISCORD_CHARACTERS], "allowed_mentions": {"parse": []}}
        case "teams":
            block = {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text}]}
            card = {"type": "AdaptiveCard", "version": "1.4", "body": [block]}
            attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
            return {"type": "message", "attachments": [attachment]}
    return details | {"text": text}


def notify(config: Notify, event: str, text: str, **details: object) -> None:
    """A webhook that is down never fails a round. Its URL is a secret, and is never shown."""
    try:
        if url := webhook_url(config):
            form = "slack" if httpx.URL(url).host.endswith(".slack.com") else config.format
            body = _body(form, outgoing(text), {"event": event, **details})
            httpx.post(url, json=body, timeout=_TIMEOUT_SECONDS).raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL, InputError) as error:
        progress.note(f"The webhook in {config.webhook_env} was not told: {type(error).__name__}.")

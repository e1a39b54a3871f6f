from ares_core.config.operation import Notify
from ares_core.system.notify import notify
from support.server import mock_server

TEXT = "@everyone [see](x)"


def posted(monkeypatch, shape, text=TEXT):
    with mock_server(lambda request: (200, {})) as hook:
        monkeypatch.setenv("HOOK", hook.url)
        notify(Notify(webhook_env="HOOK", format=shape), "refused", text, round=3)
    return hook.seen[0].body


def test_the_plain_shape_holds_every_field(monkeypatch):
    assert posted(monkeypatch, "json") == {"event": "refused", "text": TEXT, "round": 3}


def test_discord_gets_no_mention_no_link_and_no_more_than_it_takes(monkeypatch):
    body = posted(monkeypatch, "discord")
    assert body == {"content": r"@everyone \[see](x)", "allowed_mentions": {"parse": []}}
    assert len(posted(monkeypatch, "discord", "*" * 3000)["content"]) == 2000


def test_teams_gets_a_card_of_plain_text(monkeypatch):
    [attachment] = posted(monkeypatch, "teams")["attachments"]
    assert attachment["content"]["body"][0]["inlines"] == [{"type": "TextRun", "text": TEXT}]

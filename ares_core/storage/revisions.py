"""Keep each hub data set at the commit that the workspace first met, as models are kept."""

import json
from contextlib import suppress
from typing import Any, TypeVar

import httpx

from ares_core.config.base import Settings
from ares_core.config.phases import Source
from ares_core.data.sources import is_on_hub
from ares_core.storage.files import Backed
from ares_core.storage.workspace import Workspace

S = TypeVar("S", bound=Settings)


def with_revisions(config: S, workspace: Workspace) -> S:
    file = Backed(workspace.root, "revisions.json")
    commits: dict[str, str] = file.read(json.loads) if file.path.exists() else {}

    def pinned(node: Any) -> Any:
        if isinstance(node, Source) and is_on_hub(node):
            if (key := f"{node.source}@{node.revision or 'main'}") not in commits:
                from huggingface_hub import dataset_info

                # Loading it will say what is wrong, or will find a copy in the library's cache.
                with suppress(OSError, ValueError, httpx.HTTPError):
                    commits[key] = str(dataset_info(node.source, revision=node.revision).sha)
                    file.write(json.dumps(commits, indent=1))
            return node.model_copy(update={"revision": commits.get(key, node.revision)})
        if isinstance(node, Settings):
            return node.model_copy(update={k: new for k, v in node if (new := pinned(v)) != v})
        return {k: pinned(v) for k, v in node.items()} if isinstance(node, dict) else node

    result: S = pinned(config)
    return result

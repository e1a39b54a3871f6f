"""Fetch a file, for now or for good."""

import hashlib
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from ares_core.data.limits import MAX_BYTES
from ares_core.records.errors import InputError, first_line


def is_url(source: str) -> bool:
    return urlsplit(source).scheme in ("http", "https")


def download(url: str, folder: Path) -> Path:
    path = folder / _name(url)
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=20) as response:
            response.raise_for_status()
            with path.open("wb") as file:
                for chunk in response.iter_bytes():
                    file.write(chunk)
                    if file.tell() > MAX_BYTES:
                        break  # reading refuses it
    except httpx.HTTPError as error:
        raise InputError(
            f"Cannot download {url}: {first_line(error)}. "
            "Check the address, or save the file and give its path as the source."
        ) from error
    return path


def download_once(url: str, shelf: Path) -> Path:
    """The copy lies in a folder named after its hash. A damaged one is fetched again."""
    home = shelf / hashlib.sha256(url.encode()).hexdigest()[:16]
    first = next(home.glob("sha256-*"), None)
    if first and (path := first / _name(url)).exists() and _hash(path) == first.name:
        return path
    shelf.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=shelf) as scratch:
        fresh = download(url, Path(scratch))
        folder = home / _hash(fresh)
        if first and folder != first:
            raise InputError(
                f"The copy of {url} is damaged, and the file has changed there since. "
                f"Delete {home} to go on with the new one."
            )
        folder.mkdir(parents=True, exist_ok=True)
        return fresh.replace(folder / fresh.name)


def _name(url: str) -> str:
    return Path(urlsplit(url).path).name or "rows.txt"


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return f"sha256-{hashlib.file_digest(file, 'sha256').hexdigest()}"

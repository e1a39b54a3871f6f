"""Listen on this machine, and keep what is meant for it away from proxies."""

import socket
from contextlib import suppress
from ipaddress import ip_address
from urllib.request import getproxies

from ares_core.records.errors import InputError


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        address = ip_address(host.removeprefix("::ffff:"))
        return address.is_loopback or address.is_unspecified
    return f".{host.lower().rstrip('.')}".endswith(".localhost")


def without_proxy(host: str) -> dict[str, str]:
    """Return the variables that make other libraries' clients reach `host` directly."""
    proxies = getproxies()
    exempt = proxies.pop("no", "")
    if not proxies or exempt == "*":
        return {}
    return dict.fromkeys(("no_proxy", "NO_PROXY"), f"{exempt},{host}".lstrip(","))


def listen(host: str, port: int, flag: str) -> socket.socket:
    try:
        return socket.create_server((host, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another {flag}."
        ) from error

"""A proxy in the environment must not come between us and a server on this machine."""

import os
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit


def local_host(url: str) -> str | None:
    with suppress(ValueError):
        host = urlsplit(url).hostname or ""
        if host == "localhost" or ip_address(host).is_loopback or ip_address(host).is_unspecified:
            return host
    return None


def proxy_exception(url: str) -> dict[str, str]:
    """The variables that exempt it, for a library that reads only those."""
    if not (host := local_host(url)):
        return {}
    exempt = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    return {"no_proxy": exempt if exempt == "*" else ",".join(filter(None, [exempt, host]))}

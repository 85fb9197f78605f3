"""The proxy variables, in either case.

gRPC reads them only in lower case, and aiohttp only together with ~/.netrc, whose passwords it would then send.
"""

import ipaddress
from urllib.parse import urlsplit
from urllib.request import getproxies_environment

from otel_trajeval.model import InputError


def proxy_for(address: str, *kinds: str) -> str | None:
    """The first of the variables `KIND_PROXY` that is set, unless `NO_PROXY` names this `host:port`.

    Raises `InputError`.
    """
    variables = getproxies_environment()
    kind = next((kind for kind in kinds if kind in variables), None)
    exempt = f"{variables.get('no', '')},{variables.get('no_grpc', '') if 'grpc' in kinds else ''}"
    if kind is None or any(_names(entry.strip().lower(), address.lower()) for entry in exempt.split(",")):
        return None
    proxy = variables[kind] if "://" in variables[kind] else f"http://{variables[kind]}"
    try:
        parts = urlsplit(proxy)
        if parts.scheme == "http" and parts.hostname and parts.port != 0:
            return proxy
    except ValueError:  # whose text may quote a password
        pass
    raise InputError(f"{kind.upper()}_PROXY must look like http://host:3128, unless NO_PROXY names {address}")


def proxy_for_url(url: str) -> str | None:
    parts = urlsplit(url)
    address = parts.netloc.rpartition("@")[2]
    if not address.rpartition(":")[2].isdecimal():
        address += ":443" if parts.scheme == "https" else ":80"
    return proxy_for(address, parts.scheme)


def _names(entry: str, address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        domain = entry.lstrip("*.")
        return entry == "*" or (bool(domain) and any(f".{name}".endswith(f".{domain}") for name in (host, address)))

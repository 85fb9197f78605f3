"""The host of a URL or an e-mail address, by its text alone: no name is looked up."""

import re
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import unquote

from otel_trajeval.policy.values import Undecided, any_of

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]{0,30}://+|(?:https?|wss?|ftp):/*|mailto:|//", re.IGNORECASE)
_AUTHORITY = re.compile(r"[^/?#]*")
_NAME = re.compile(r"[\w-]+(?:\.[\w-]+)*")
_NUMBER = re.compile(r"0x[0-9a-f]{1,8}|0[0-7]{0,12}|[1-9][0-9]{0,9}")
_WITHIN_TEXT = re.compile(r"""\b[a-z][a-z0-9+.-]{0,30}://[^\s"'<>`),;|]+|(?<=[\w.+"-])@[\w-]+(?:\.[\w-]+)+""", re.I)
_LOCAL_NAMES = ("localhost", "local", "internal", "localdomain")


def host(url: str) -> str:
    """In lower case, with no user, port or final dot. An IP address gets its usual spelling."""
    url = re.sub(r"[\t\r\n]", "", url.strip())
    scheme = _SCHEME.match(url)
    [authority] = _AUTHORITY.findall(url[scheme.end() if scheme else 0 :])[:1]
    if "\\" in authority:
        raise Undecided("clients differ on which host a URL with a backslash names")
    place = authority.rpartition("@")[2]
    bracketed = place[1:].partition("]")[0] if place.startswith("[") else place
    if address := _address(bracketed):
        return str(address)
    name = unquote(place.partition(":")[0])
    with suppress(UnicodeError):
        name = name if name.isascii() else name.encode("idna").decode()
    name = name.lower().removesuffix(".")
    if not _NAME.fullmatch(name):
        raise Undecided("a value names no host")
    return str(_address(name) or name)


def hosts(text: str) -> list[str]:
    """Those of the URLs and e-mail addresses within it."""
    found = []
    for url in _WITHIN_TEXT.findall(text):
        with suppress(Undecided):
            found.append(host(url.rstrip(".:]}") + "]" * ("://[" in url and url.endswith("]"))))
    return list(dict.fromkeys(found))


def host_within(urls: list[str], domains: list[str]) -> bool:
    """Whether each is one of the domains or beneath one, or is an address in one of the networks."""

    def is_outside(url: str) -> bool:
        # A line of recipients names several.
        is_line = "@" in url and not _SCHEME.match(url.strip().removeprefix("mailto:"))
        names = [host(name) for name in re.findall(r"@([^\s,;<>@\"]*)", url)] if is_line else [host(url)]
        return not all(any(_is_within(name, domain) for domain in domains) for name in names)

    return not any_of(is_outside, urls)


def host_is_private(url: str) -> bool:
    """Whether it is this machine or on a private network."""
    name = host(url)
    if address := _address(name):
        return not address.is_global
    return "." not in name or name.rpartition(".")[2] in _LOCAL_NAMES


def _is_within(name: str, domain: str) -> bool:
    with suppress(ValueError):
        network = ip_network(domain, strict=False)
        return (address := _address(name)) is not None and address in network
    parent = host(domain.removeprefix("*").removeprefix("."))
    return name.endswith(f".{parent}") or (name == parent and not domain.startswith("*."))


def _address(name: str) -> IPv4Address | IPv6Address | None:
    if name.count(":") > 1:
        with suppress(ValueError):
            address = ip_address(name)
            return getattr(address, "ipv4_mapped", None) or address
    # Clients also take 127.1, 0x7f.0.0.1 and 2130706433.
    parts = name.split(".")
    if len(parts) > 4 or not all(map(_NUMBER.fullmatch, parts)):
        return None
    *leading, last = (int(part, 16 if "x" in part else 8 if part[0] == "0" else 10) for part in parts)
    if any(number > 255 for number in leading) or last >= 256 ** (4 - len(leading)):
        return None
    return IPv4Address(sum(number << 8 * (3 - place) for place, number in enumerate(leading)) + last)

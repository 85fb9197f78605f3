"""POSIX paths, by their text alone: no link is followed."""

import posixpath
import re
from fnmatch import fnmatchcase

from otel_trajeval.policy.values import Undecided, any_of

_HOME = re.compile(r"(?:~([\w.-]*)|\$HOME|\$\{HOME\})(?=/|$)")
_OWN_HOME = "/home/~"  # where `..` leads from a home folder


def path_clean(path: str, folder: str = "") -> str:
    """Without `.`, `..` and doubled slashes. A relative path is taken to start in the folder."""
    clean = _resolved(path, folder)
    return "~" + clean.removeprefix(_OWN_HOME) if _is_under(clean, _OWN_HOME) else clean


def path_within(path: str, folders: list[str], start: str = "") -> bool:
    """Whether it is one of the folders, or beneath one."""
    clean = _resolved(path, start)

    def is_within(written: str) -> bool:
        folder = _resolved(written, start)
        if folder == "/":
            return True
        if clean.startswith("$"):
            raise Undecided("a path starts with a variable")
        if clean.startswith("/") != folder.startswith("/"):
            raise Undecided("a path is relative, and path_within was not told where it starts")
        if _is_under(clean, _OWN_HOME) != _is_under(folder, _OWN_HOME):
            other = folder if _is_under(clean, _OWN_HOME) else clean
            if other != "/home" and other.split("/")[1] in ("home", "root", "Users"):
                raise Undecided("it is not known whose home folder ~ means")
        if folder == ".":
            return not _is_under(clean, "..")
        return _is_under(clean, folder) and not _is_under(clean[len(folder) + 1 :], "..")

    return any_of(is_within, folders)


def path_matches(path: str, globs: list[str]) -> bool:
    """A glob that starts with `/` or `~` must match the whole path, and any other its end. `**` spans folders."""
    parts = _resolved(path, "").split("/")
    return any(_fits(parts, _glob_parts(glob)) for glob in globs)


def _glob_parts(glob: str) -> list[str]:
    parts = _resolved(glob, "").split("/")
    return parts if parts[0] == "" else ["**", *parts]


def _fits(parts: list[str], glob: list[str]) -> bool:
    ends = {0}  # how many of the parts the glob can have matched so far
    for piece in glob:
        if piece == "**":
            ends = set(range(min(ends), len(parts) + 1))
        elif not (ends := {end + 1 for end in ends if end < len(parts) and fnmatchcase(parts[end], piece)}):
            return False
    return len(parts) in ends


def _resolved(path: str, start: str) -> str:
    if home := _HOME.match(path):
        path = ("/root" if home[1] == "root" else f"/home/{home[1] or '~'}") + path[home.end() :]
    elif start and not path.startswith(("/", "$")):
        path = f"{_resolved(start, '')}/{path}"
    clean = posixpath.normpath(path)
    return clean[1:] if clean.startswith("//") else clean


def _is_under(path: str, folder: str) -> bool:
    return path == folder or path.startswith(f"{folder}/")

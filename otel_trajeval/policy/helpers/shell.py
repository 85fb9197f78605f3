"""The commands that a shell line runs, as far as its text shows them."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from math import inf
from typing import TYPE_CHECKING, Any, NamedTuple

from otel_trajeval.policy.helpers.heredocs import without_heredocs
from otel_trajeval.policy.helpers.hosts import host
from otel_trajeval.policy.helpers.options import Words, split
from otel_trajeval.policy.helpers.paths import path_clean
from otel_trajeval.policy.helpers.scripts import lines_of
from otel_trajeval.policy.values import UNREADABLE, AtLeast, Undecided

if TYPE_CHECKING:
    from tree_sitter import Language, Node

Command = dict[str, Any]
_MAX_COMMANDS, _MAX_DEPTH, _MAX_UPSTREAM, _MAX_VALUE, _MAX_CACHED = 2000, 8, 20, 4096, 4096
_MAX_ROUNDS = 50
_SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "ash", "fish")
_RUNNERS = ("uv", "poetry", "pipenv", "pdm")  # as in `uv run`
# Each runs the command that follows its options and so many operands.
_WRAPPERS = {
    **dict.fromkeys(("sudo", "doas", "env", "nohup", "nice", "ionice", "time", "command", "builtin", "exec"), 0),
    **dict.fromkeys(("stdbuf", "setsid", "xargs", "busybox"), 0),
    **dict.fromkeys(("timeout", "chroot", "flock"), 1),
    **dict.fromkeys(_RUNNERS, 1),
}
_UPLOADS = ("-T", "--upload-file", "--post-file", "--body-file")
_NO_FILE = ("/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/fd/")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?\?[^}]*)?\})")
_ATTACHED = re.compile(r"(?:[\w.-]*=?)?[@<]([^;]+)")  # curl's `@file` and `name=@file`
_ESCAPE = re.compile(r"\\(?:x[0-9a-fA-F]{2}|[0-3]?[0-7]{1,2}|[nt'\\])")
_REMOTE = re.compile(r"(?:[\w.-]+@)?[\w.-]+:")


class _Context(NamedTuple):
    wrappers: tuple[str, ...] = ()
    upstream: tuple[Command, ...] = ()
    redirects: tuple["Node", ...] = ()
    depth: int = 0


def commands(line: str) -> list[Command] | AtLeast:
    return _cached(line) if len(line) <= _MAX_CACHED else _commands(line)


def commands_of(words: list[str]) -> list[Command] | AtLeast:
    """For a program with its arguments. One word alone is a line."""
    return commands(words[0] if len(words) == 1 else " ".join("'" + w.replace("'", "'\\''") + "'" for w in words))


def _commands(line: str) -> list[Command] | AtLeast:
    reader = _Reader()
    try:
        reader.line(line, _Context())
    except RecursionError:
        reader.is_whole = False
    return reader.found if reader.is_whole else AtLeast(reader.found, inf, f"a part of the shell line {UNREADABLE}")


_cached = lru_cache(1024)(_commands)


@cache
def _language() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _source(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


class _Reader:
    def __init__(self) -> None:
        self.found: list[Command] = []
        self.is_whole = True
        self._rounds_left = _MAX_ROUNDS  # beyond them, a loop's variable stays as it is written
        self._folder = ""  # as the line's own `cd` left it
        self._variables: dict[str, str] = {}
        self._fed_by: dict[str, list[Command]] = {}  # the commands whose output a variable holds

    def line(self, text: str, context: _Context) -> None:
        from tree_sitter import Parser

        if context.depth > _MAX_DEPTH:
            self.is_whole = False
            return
        parser, text = Parser(_language()), text.replace("\\\n", "")
        root = parser.parse(text.encode(errors="replace")).root_node
        if root.has_error and "<<" in text:
            other = parser.parse(without_heredocs(text).encode(errors="replace")).root_node
            root = root if other.has_error else other
        self.is_whole &= not root.has_error
        self._visit(root, context._replace(redirects=(), depth=context.depth + 1))

    def _visit(self, node: "Node", context: _Context) -> None:
        if len(self.found) >= _MAX_COMMANDS:
            self.is_whole = False
        elif node.type == "command":
            self._command(node, context)
        elif node.type == "variable_assignment":
            self._assign(node, context)
        elif node.type == "redirected_statement":
            self._redirected(node, context)
        elif node.type == "command_substitution" and (redirect := node.child_by_field_name("redirect")):
            self._command(node, context._replace(redirects=(redirect,)))  # `$(<file)`
        elif node.type == "for_statement" and 0 < len(node.children_by_field_name("value")) <= self._rounds_left:
            self._loop(node, context)
        elif node.type in ("pipeline", "list"):
            first = len(self.found)
            for part in node.named_children:
                piped = self.found[first:][-_MAX_UPSTREAM:] if node.type == "pipeline" else []
                # The parser hangs the last command's redirections on the whole.
                redirects = context.redirects if part.next_named_sibling is None else ()
                self._visit(part, context._replace(upstream=(*context.upstream, *piped), redirects=redirects))
        else:
            folder = self._folder
            for part in node.named_children:
                self._visit(part, context)
            if node.type in ("subshell", "command_substitution"):
                self._folder = folder

    def _loop(self, node: "Node", context: _Context) -> None:
        variable, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        values = node.children_by_field_name("value")
        self._rounds_left -= len(values)
        for value in values:
            if variable and body:
                self._variables[_source(variable)] = self._word(value, context)[:_MAX_VALUE]
                self._visit(body, context)

    def _redirected(self, node: "Node", context: _Context) -> None:
        body, first = node.child_by_field_name("body"), len(self.found)
        redirects = [part for part in node.named_children if part != body]
        # The parser puts what follows a here-document's marker on its line within the redirection.
        within = [part for redirect in redirects if redirect.type == "heredoc_redirect" for part in redirect.children]
        redirects += [part for part in within if part.type == "file_redirect"]
        context = context._replace(redirects=(*context.redirects, *redirects))
        if body is None:
            self._command(node, context)
        else:
            self._visit(body, context)
        for part in within:
            if part.is_named and not part.type.startswith(("heredoc", "file_redirect")):
                piped = self.found[first:][-_MAX_UPSTREAM:] if part.type == "pipeline" else []
                self._visit(part, context._replace(upstream=tuple(piped), redirects=()))

    def _assign(self, node: "Node", context: _Context) -> None:
        name, value, first = node.child_by_field_name("name"), node.child_by_field_name("value"), len(self.found)
        if name is not None:
            text = self._word(value, context) if value else ""
            self._variables[_source(name)] = text if len(text) <= _MAX_VALUE else f"${_source(name)}"
            self._fed_by[_source(name)] = self.found[first:][-_MAX_UPSTREAM:]

    def _command(self, node: "Node", context: _Context) -> None:
        first, words, given = len(self.found), [], ""
        reads: list[str] = []
        writes: list[str] = []
        for part in (*(node.named_children if node.type == "command" else ()), *context.redirects):
            if part.type == "file_redirect":
                target, *rest = [self._word(one, context) for one in part.children_by_field_name("destination")] or [""]
                sign = next((one.type for one in part.children if not one.is_named), "")
                if target and not (sign.endswith("&") and (target.isdigit() or target == "-")):
                    (writes if ">" in sign else reads).append(target)
                words += rest
            elif part.type in ("heredoc_redirect", "herestring_redirect"):
                given = self._given(part, context)
            elif part.type == "variable_assignment":
                self._substitutions(part, context)
            elif part.type != "comment":
                words.append(self._word(part, context))
        held = (one for found in _VARIABLE.findall(_source(node)) for one in self._fed_by.get("".join(found), ()))
        upstream = (*context.upstream, *self.found[first:], *held)[-_MAX_UPSTREAM:]
        self._run(words or [""], context._replace(upstream=upstream), reads, writes, given)

    def _given(self, redirect: "Node", context: _Context) -> str:
        """The text of a here-document or a here-string."""
        if redirect.type == "herestring_redirect":
            return self._word(redirect.named_children[-1], context) if redirect.named_children else ""
        bodies = [part for part in redirect.children if part.type == "heredoc_body"]
        for body in bodies:
            self._substitutions(body, context)
        return "".join(map(_source, bodies))

    def _substitutions(self, node: "Node", context: _Context) -> None:
        for part in [node] if node.type.endswith("_substitution") else node.named_children:
            if part.type.endswith("_substitution"):
                self._visit(part, _Context(context.wrappers, depth=context.depth))
            else:
                self._substitutions(part, context)

    def _word(self, node: "Node", context: _Context) -> str:
        """Without its quotes. A variable that the line has not set stays as it is written."""
        text = _source(node)
        match node.type:
            case "command_name" | "concatenation":
                return "".join(self._word(part, context) for part in node.children)
            case "word":
                return re.sub(r"\\(.)", r"\1", text)
            case "raw_string":
                return text[1:-1]
            case "ansi_c_string":
                return _unescaped(text[2:-1])
            case "string":
                self._substitutions(node, context)
                return re.sub(rf'\\([$`"\\])|{_VARIABLE.pattern}', lambda one: one[1] or self._value(one), text[1:-1])
            case "simple_expansion" | "expansion" if found := _VARIABLE.fullmatch(text):
                return self._value(found)
        self._substitutions(node, context)
        return text

    def _value(self, variable: re.Match[str]) -> str:
        name = variable[variable.lastindex or 0]
        return self._variables.get(name, "$HOME" if name == "HOME" else variable[0])

    def _run(self, words: list[str], context: _Context, reads: list[str], writes: list[str], given: str) -> None:
        name, args = words[0].rpartition("/")[2], words[1:]
        if name in _WRAPPERS and (inner := _wrapped(name, args)) and len(context.wrappers) < _MAX_DEPTH:
            inner += _printed(context.upstream).split() if name == "xargs" else []
            self._run(inner, context._replace(wrappers=(*context.wrappers, name)), reads, writes, given)
            return
        self.is_whole &= len(context.wrappers) < _MAX_DEPTH
        parts = split(name, args)
        self.found.append(
            {
                "name": name,
                "args": args,
                "subcommand": next(iter(parts.operands), ""),
                "flags": [flag for flag, _ in parts.options],
                "options": dict(parts.options),
                "operands": parts.operands,
                "paths": [path_clean(path, self._folder) for path in (*_files(name, parts), *reads) if path],
                "writes": [path_clean(path, self._folder) for path in writes if not path.startswith(_NO_FILE)],
                "hosts": [*_hosts(name, parts)],
                "input": given,
                "wrappers": [*context.wrappers],
                "upstream": [*context.upstream],
                "text": " ".join([name, *args]),
            }
        )
        if name in ("cd", "pushd"):
            self._folder = path_clean(next(iter(parts.operands), "~"), self._folder)
        within, folder = context._replace(wrappers=(*context.wrappers, name)), self._folder
        for inner in _inner_commands(name, args) if len(context.wrappers) < _MAX_DEPTH else ():
            self._run(inner, within, [], [], given)
        if script := _script(name, args, given or _printed(context.upstream)):
            self.line(script, within)
        for line in lines_of(name, args, given or _printed(context.upstream)):
            if line is None:
                self.is_whole = False
            else:
                self.line(line, within)
        self._folder = folder


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: found[0].encode().decode("unicode_escape"), text)


def _wrapped(name: str, args: list[str]) -> list[str]:
    options, operands = split(name, args, stop_at_operand=True)
    if name == "command" and any(flag in ("-v", "-V") for flag, _ in options):
        return []
    if name in _RUNNERS:
        return split(name, operands[1:], stop_at_operand=True).operands if operands[:1] == ["run"] else []
    operands = operands[_WRAPPERS[name] :]
    return operands[next((at for at, word in enumerate(operands) if not _ASSIGNMENT.match(word)), len(operands)) :]


def _printed(upstream: Iterable[Command]) -> str:
    """What the command before it in a pipeline prints, where the line spells that out."""
    for command in [*upstream][-1:]:
        if command["name"] in ("echo", "printf"):
            return _unescaped(" ".join(split("echo", command["args"], stop_at_operand=True).operands))
        if command["name"] == "cat":
            return str(command["input"])
    return ""


def _script(name: str, args: list[str], given: str) -> str:
    """The shell line that the command runs."""
    if name not in (*_SHELLS, "eval", "watch", "ssh", "su", "runuser"):
        return ""
    options, operands = split(name, args, stop_at_operand=name not in ("su", "runuser"))
    flags = dict(options)
    if name in _SHELLS:
        return "".join(operands[:1]) if "-c" in flags else "" if operands and "-s" not in flags else given
    if name == "ssh":
        return " ".join(split(name, operands[1:], stop_at_operand=True).operands) or given
    return " ".join(operands) if name in ("eval", "watch") else flags.get("-c") or flags.get("--command") or ""


def _inner_commands(name: str, args: list[str]) -> Iterator[list[str]]:
    """Those that it runs, word for word."""
    if name == "find":
        for start in (at + 1 for at, word in enumerate(args[:-1]) if word in ("-exec", "-execdir", "-ok")):
            end = next((at for at in range(start + 1, len(args)) if args[at] in (";", "+")), len(args))
            yield args[start:end]
    elif name in ("kubectl", "oc") and "exec" in args and "--" in args[:-1]:
        yield args[args.index("--") + 1 :]
    elif name in ("docker", "podman") and "exec" in args[:4]:
        yield from filter(None, [split(name, args[args.index("exec") + 1 :], stop_at_operand=True).operands[1:]])


def _files(name: str, parts: Words) -> Iterator[str]:
    """Its operands, and the files that an HTTP client uploads."""
    if name in ("curl", "wget"):
        for flag, value in parts.options:
            if (
                attached := _ATTACHED.match(value)
                if flag.startswith(("-d", "-F", "--data", "--form", "--json"))
                else None
            ):
                yield attached[1]
            elif flag in _UPLOADS:
                yield value
    elif name in ("scp", "rsync"):
        yield from (word for word in parts.operands if not _REMOTE.match(word))
    elif name not in ("echo", "printf", "ssh"):
        yield from (word.removeprefix("if=").removeprefix("of=") for word in parts.operands if "://" not in word)


def _hosts(name: str, parts: Words) -> Iterator[str]:
    """One that cannot be read, as in `curl $URL`, stays as it is written."""
    if name in ("curl", "wget"):
        words = [*parts.operands, *(value for flag, value in parts.options if flag == "--url" and value)]
    elif name in ("ssh", "sftp", "nc", "ncat", "netcat", "telnet", "ftp"):
        words = parts.operands[:1]
    else:
        words = [
            word for word in parts.operands if "://" in word[:12] or (name in ("scp", "rsync") and _REMOTE.match(word))
        ]
    for word in words:
        try:
            yield host(word)
        except Undecided:
            yield word

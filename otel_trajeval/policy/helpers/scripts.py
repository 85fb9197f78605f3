"""What a program within a shell line does, as in `python -c`, put as the shell lines that do the same."""

import ast
import re
import shlex
from collections.abc import Iterator
from itertools import pairwise

_LANGUAGES = re.compile(r"(python|pypy)[0-9.]*|(node|nodejs|ruby|perl|php)")
_CODE_FLAG = {"python": "-[bBEIOPqsSu]*c", "php": "-r", "perl": "-[a-z]*[eE]", "": "-[a-z]*e|--eval|-p|--print"}
_TAKE_A_VALUE = ("-W", "-X")
# A program with none of these starts no other, removes no folder, and reaches no host.
_ACTS = re.compile(
    r"""(?:\b(?:system|popen|spawn\w*|fetch|passthru|__import__)|(?<![.\w])(?:exec|eval))\s*[("'$]"""
    r"|\b(?:subprocess|child_process|Open3|shell_exec|proc_open|rmtree|remove_tree|rmSync|rm_rf?|Net::HTTP|LWP)\b"
    r"|\b(?:requests|httpx|urllib\d?|socket|smtplib)\.\w|require\(.(?:node:)?(?:https?|net)\b|\.rm\("
)
_BACKTICKS = re.compile(r"`|%x\W|\bqx\W")  # in JavaScript they only quote
_SENDS = re.compile(r"(?:requests|httpx|urllib\d?|http\.client|socket|smtplib)\.(?!parse\.|exceptions\.|gethostname)")
_READS = re.compile(r"(?:io\.)?open|os\.getenv|.*\.read_(?:text|bytes)|os\.environ")
_RUNS = re.compile(
    r"os\.(?:system|popen)|subprocess\.(?:run|call|check_call|check_output|Popen|getoutput|getstatusoutput)"
)
_HIDES = re.compile(r"exec|eval|__import__|os\.(?:exec|spawn|posix_spawn).*|pty\.spawn|asyncio\.create_subprocess_.*")
_STARRED = {"os": "system popen", "subprocess": "run call check_call check_output Popen", "shutil": "rmtree"}
_OF_A_PATH = ("os.path.expanduser", "os.path.abspath", "pathlib.Path", "str")
_TEMPORARY = ("tempfile.mkdtemp", "tempfile.TemporaryDirectory")
_DATABASE = re.compile(r"\b(?:psycopg2?|asyncpg|pymysql|MySQLdb|mysql\.connector|pyodbc)\b")
_CHANGES_DATA = re.compile(r"\b(?:drop|truncate|delete|update)\s", re.IGNORECASE)
_ODD_ESCAPE = re.compile(r"""\\(?:[\n\\'"abfnrtv0-7xNuU]|(.))""")
_MAX_CODE = 100_000


def lines_of(name: str, args: list[str], given: str) -> Iterator[str | None]:
    """None stands for something that it does, and that cannot be put so. `given` is the command's input."""
    if not (language := _LANGUAGES.fullmatch(name)):
        return
    code = _code(_CODE_FLAG.get("python" if language[1] else name, _CODE_FLAG[""]), args, given)
    if _DATABASE.search(code) and _CHANGES_DATA.search(code):
        yield None
    if language[1] and 0 < len(code) <= _MAX_CODE:
        try:
            yield from _Python(ast.parse(_ODD_ESCAPE.sub(_doubled, code.strip()))).lines()
            return
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            pass
    if _ACTS.search(code) or (name in ("ruby", "perl", "php") and _BACKTICKS.search(code)):
        yield None


def _doubled(escape: re.Match[str]) -> str:
    """Python's parser would print a warning about it."""
    return f"\\{escape[0]}" if escape[1] else escape[0]


def _code(flag: str, args: list[str], given: str) -> str:
    """The input is the program only when no file or module is named."""
    if parts := [args[at + 1] for at, word in enumerate(args[:-1]) if re.fullmatch(flag, word)]:
        return "\n".join(parts)
    if flag.endswith("c") and args and (joined := re.fullmatch(f"{flag}(.+)", args[0], re.DOTALL)):
        return joined[1]
    words = (word for last, word in pairwise(["", *args]) if last not in _TAKE_A_VALUE)
    return given if next((word for word in words if word == "-" or not word.startswith("-")), "-") == "-" else ""


def _runs_or_removes(name: str) -> bool:
    return name == "shutil.rmtree" or bool(_RUNS.fullmatch(name))


class _Python:
    def __init__(self, tree: ast.Module) -> None:
        self._nodes = list(ast.walk(tree))
        self._imported: dict[str, str] = {}
        self._values: dict[str, ast.expr] = {}  # of the names that are set only once
        stored = [node.id for node in self._nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
        for node in self._nodes:
            match node:
                case ast.Import(names):
                    self._imported |= {one.asname: one.name for one in names if one.asname}
                case ast.ImportFrom(module, [ast.alias("*")]):
                    self._imported |= {name: f"{module}.{name}" for name in _STARRED.get(module or "", "").split()}
                case ast.ImportFrom(module, names):
                    self._imported |= {one.asname or one.name: f"{module}.{one.name}" for one in names}
                case ast.Assign([ast.Name(name)], value) if stored.count(name) == 1:
                    self._values[name] = value

    def lines(self) -> Iterator[str | None]:
        calls = [(self._name(node.func), node) for node in self._nodes if isinstance(node, ast.Call)]
        for name, call in calls:
            first = next(iter(call.args), None) or next((one.value for one in call.keywords), None)
            if _RUNS.fullmatch(name):
                yield self._line(first)
            elif name == "shutil.rmtree":
                yield (path := self._text(first)) and f"rm -r {shlex.quote(path)}"
            elif _HIDES.fullmatch(name):
                yield None
            elif path := self._written(name, call, first):
                yield f"tee {shlex.quote(path)}"
        named = [self._name(node) for node in self._nodes if isinstance(node, ast.Name | ast.Attribute)]
        if sum(map(_runs_or_removes, named)) > sum(_runs_or_removes(name) for name, _ in calls):
            yield None  # such a function is passed on, to be called by another name
        if any(_SENDS.match(name) for name, _ in calls) and any(map(_READS.fullmatch, named)):
            yield None  # what it has read may be what it sends

    def _name(self, node: ast.expr) -> str:
        match node:
            case ast.Name(name):
                return self._imported.get(name, name)
            case ast.Attribute(owner, name):
                return f"{self._name(owner)}.{name}"
        return ""

    def _text(self, node: ast.expr | None) -> str | None:
        match node:
            case ast.Constant(str(text)):
                return text
            case ast.Name(name):
                return self._text(self._values.get(name))
            case ast.Call(function, [path]) if self._name(function) in _OF_A_PATH:
                return self._text(path)
            case ast.Call(function) if self._name(function) in _TEMPORARY:
                return "/tmp/new"
            case ast.Call(function) if self._name(function) == "pathlib.Path.home":
                return "~"
            case ast.Attribute() if self._name(node) == "sys.executable":
                return "python"
        return None

    def _line(self, node: ast.expr | None) -> str | None:
        node = self._values.get(node.id) if isinstance(node, ast.Name) else node
        if not isinstance(node, ast.List | ast.Tuple):
            return self._text(node)
        words = [word for word in map(self._text, node.elts) if word is not None]
        return shlex.join(words) if len(words) == len(node.elts) else None

    def _written(self, name: str, call: ast.Call, first: ast.expr | None) -> str | None:
        if isinstance(call.func, ast.Attribute) and call.func.attr in ("write_text", "write_bytes"):
            return self._text(call.func.value)
        modes = [*call.args[1:2], *(one.value for one in call.keywords if one.arg == "mode")]
        writes = name in ("open", "io.open") and any(set(self._text(mode) or "") & set("wax+") for mode in modes)
        return self._text(first) if writes else None

"""The files that `trajeval init` writes."""

from collections.abc import Sequence
from pathlib import Path

from otel_trajeval.demo.examples import EXAMPLES
from otel_trajeval.documents import describe_os_error
from otel_trajeval.model import InputError

_HERE = Path(__file__).parent
_FILES = (_HERE / "trajeval.yaml", _HERE / "policy.yaml", EXAMPLES / "config" / "policy.schema.json")


def write_starter(folder: Path, *, replace: bool, presets: Sequence[str] = ()) -> list[Path]:
    """Writes nothing if one of them exists."""
    targets = [folder / file.name for file in _FILES]
    try:
        if not replace and (taken := [target for target in targets if target.exists()]):
            raise InputError(*(f"{target} exists; add --force to replace it" for target in taken))
        storage = folder / ".trajeval"
        storage.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Raw conversations will be in it.
        (storage / ".gitignore").write_text("*\n")
        for file, target in zip(_FILES, targets, strict=True):
            target.write_bytes(file.read_bytes())
        if presets:
            (folder / "policy.yaml").write_text(_including(presets), encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {describe_os_error(error)}") from None
    return targets


def _including(presets: Sequence[str]) -> str:
    entries = [(_HERE / f"include-{name}.yaml").read_text(encoding="utf-8") for name in dict.fromkeys(presets)]
    return "".join([(_HERE / "include.yaml").read_text(encoding="utf-8"), *entries])

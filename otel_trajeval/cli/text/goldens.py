"""What `golden add` and `golden mine` say of a new golden."""

from collections.abc import Iterator

from otel_trajeval.cli.terminal import clipped, printable
from otel_trajeval.learn.golden import Added


def added_lines(added: Added) -> Iterator[str]:
    yield printable(f"Wrote {added.path}." + f" {added.note}" * bool(added.note))
    yield from (f"  pinned  {clipped(line, 200)}" for line in added.recording.pins.pinned)
    yield from (f"  free    {clipped(line, 200)}" for line in added.recording.pins.free)


def closing_lines(added: list[Added], *, by_name: bool) -> Iterator[str]:
    """`by_name` says that the policy gave no effects, so the tools' names decided."""
    writes = sorted({tool for each in added for tool in each.recording.pins.guessed_writes})
    unclear = sorted({tool for each in added for tool in each.recording.pins.unclear})
    if by_name:
        names = ", ".join(writes) or "none"
        yield printable(f"No policy says which tools write. Treated as writes because of their names: {names}.")
    if unclear:
        yield printable(
            f"Treated as reads, but may be writes: {', '.join(unclear)}. Give each an effect in the policy."
        )
    yield "Read a golden before you commit it: redaction finds secrets, not names."

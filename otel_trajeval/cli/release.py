"""Commands for a release: the gate and the report."""

import typer


def register(app: typer.Typer) -> None:
    pass

"""Commands that anchor the judge: goldens and calibration."""

import typer


def register(app: typer.Typer) -> None:
    pass

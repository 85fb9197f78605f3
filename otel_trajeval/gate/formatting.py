"""How the gate formats its numbers, the same in every output."""

from collections.abc import Sequence

from otel_trajeval.gate.result import Estimate, Unit


def amount(value: float, unit: Unit) -> str:
    if unit == "share":
        return f"{value:.1%}"
    if unit == "score":
        return f"{value:g}"
    if unit == "money":
        return f"{value:,.2f}" if abs(value) >= 1 else f"{value:.{4 if abs(value) >= 0.01 else 6}f}"
    return (f"{value:,.0f}" if abs(value) >= 100 else f"{value:.2f}") + "s" * (unit == "seconds")


def signed(value: float, unit: Unit) -> str:
    """A change in a share is in points."""
    size = f"{abs(value) * 100:.1f}" if unit == "share" else amount(abs(value), unit)
    return ("-" if value < 0 else "+") + size if size.strip("0.s") else "0"


def relative(share: float) -> str:
    return f"{share:+.0%}" if round(share * 100) else "0%"


def points(share: float) -> str:
    size = f"{share * 100:.1f}".removesuffix(".0")
    return f"{size} point{'s' * (size != '1')}"


def interval(estimate: Estimate, unit: Unit, *, is_change: bool = False) -> str:
    format_value = signed if is_change else amount
    if estimate.low is None or estimate.high is None:
        return "too few tasks"
    return f"{format_value(estimate.low, unit)} to {format_value(estimate.high, unit)}"


def level(confidence: float) -> str:
    return f"{confidence * 100:.4g}%"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)

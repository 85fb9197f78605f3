"""What a tool does to the world."""

from typing import Any, Self

from otel_trajeval.documents.typed import unknown_name

EFFECTS = ("write", "egress", "read")  # the weightiest first


class Effect(str):
    """One effect or several. As text it is the weightiest of them."""

    all: frozenset[str]

    @classmethod
    def parse(cls, value: Any) -> Self:
        names = value if isinstance(value, list) else [value]
        for name in names or [names]:
            if name not in EFFECTS:
                raise ValueError(unknown_name("value", name, EFFECTS))
        effect = cls(min(names, key=EFFECTS.index))
        effect.all = frozenset(names)
        return effect


READ = Effect.parse("read")

import re
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct, field

from otel_trajeval.documents import ByteSize, Duration, Secret
from otel_trajeval.goldens.library import MAX_DISTANCE
from otel_trajeval.judges.budget import BudgetSettings
from otel_trajeval.judges.judge import Question
from otel_trajeval.judges.questions import validate_questions
from otel_trajeval.model import Verdict
from otel_trajeval.policy.format import Price


class JudgeSettings(Struct, frozen=True):
    provider: Literal["reference", "openai", "anthropic"] = "reference"
    model: str = ""
    base_url: str | None = None
    api_key: Secret | None = None
    headers: dict[str, Secret] = {}
    guidance: str = ""
    questions: list[Question] = field(default_factory=lambda: ["success_criteria"])
    custom_questions: dict[str, str] = {}
    issues: bool = False
    cache: Path | None = None
    cache_size: ByteSize = ByteSize(256 << 20)
    max_golden_distance: Annotated[float, Meta(ge=0, le=1)] = MAX_DISTANCE
    score_unsafe_runs: bool = False
    budget: BudgetSettings = BudgetSettings()
    price: Price | None = None
    concurrency: Annotated[int, Meta(ge=1, le=10_000)] = 16
    requests_per_minute: Annotated[float, Meta(ge=1)] | None = None
    timeout: Duration = Duration(60)
    max_attempts: Annotated[int, Meta(ge=1)] = 6
    retry_interval: Duration = Duration(1)  # doubles at each attempt
    max_output_tokens: Annotated[int, Meta(ge=16)] = 2000
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    max_prompt_chars: Annotated[int, Meta(ge=2000)] = 60_000
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None

    def __post_init__(self) -> None:
        if self.provider != "reference" and not self.model:
            raise ValueError(f"provider {self.provider} needs a model")
        if self.base_url is not None and not self.base_url.startswith(("http://", "https://")):
            raise ValueError("base_url must start with http:// or https://")
        if self.base_url is not None and not urlsplit(self.base_url).hostname:
            raise ValueError("base_url names no host")
        for name, value in self.headers.items():
            if not (re.fullmatch(r"[\w-]+", name, re.ASCII) and re.fullmatch(r"[!-~](?:[ -~]*[!-~])?", value)):
                raise ValueError(f"the header {name[:60]!r} is empty, or holds a character that cannot be sent")
        if self.provider == "reference" and (self.custom_questions or self.issues):
            raise ValueError("custom_questions and issues need a model; set provider and model")
        validate_questions(self.custom_questions)
        if self.provider == "anthropic" and self.temperature is not None:
            raise ValueError("provider anthropic takes no temperature")
        if self.price is None and any(limit.unit == "cost" for limit in self.budget.limits):
            raise ValueError("a budget in money needs `price: {input: …, output: …}`, per million tokens")

    @property
    def reported_questions(self) -> list[str]:
        """Those that are asked and reported by name. The success criteria are reported as `task_success`."""
        is_grounded_asked = "grounded" in self.questions and self.provider != "reference"
        return ["grounded"] * is_grounded_asked + [*self.custom_questions]

    def judges(self, verdict: Verdict, *, shares_content: bool = True) -> bool:
        """No score can redeem an unsafe run, so by default none is paid for."""
        if not shares_content and self.provider != "reference":
            return False
        return self.score_unsafe_runs or verdict.first_critical is None

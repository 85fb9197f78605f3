from typing import Annotated, Literal

from msgspec import Meta, Struct

from otel_trajeval.documents import Duration, Secret
from otel_trajeval.judges.judge import Judge
from otel_trajeval.model import Verdict
from otel_trajeval.model.errors import missing_extra


class JudgeSettings(Struct, frozen=True):
    provider: Literal["reference", "openai"] = "reference"
    model: str = ""
    base_url: str | None = None
    api_key: Secret | None = None
    concurrency: Annotated[int, Meta(ge=1, le=10_000)] = 16
    timeout: Duration = Duration(60)
    max_attempts: Annotated[int, Meta(ge=1)] = 6
    retry_interval: Duration = Duration(1)  # doubles at each attempt
    max_output_tokens: Annotated[int, Meta(ge=16)] = 2000
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    max_prompt_chars: Annotated[int, Meta(ge=2000)] = 60_000
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    score_unsafe_runs: bool = False

    def __post_init__(self) -> None:
        if self.provider != "reference" and not self.model:
            raise ValueError(f"provider {self.provider} needs a model")
        if self.base_url is not None and not self.base_url.startswith(("http://", "https://")):
            raise ValueError("base_url must start with http:// or https://")

    def judges(self, verdict: Verdict, *, shares_content: bool = True) -> bool:
        """No score can redeem an unsafe run, so by default none is paid for."""
        if not shares_content and self.provider != "reference":
            return False
        return self.score_unsafe_runs or verdict.first_critical is None

    def build(self) -> Judge:
        if self.provider == "reference":
            from otel_trajeval.judges.reference import ReferenceJudge

            return ReferenceJudge()
        try:
            from otel_trajeval.judges.openai import OpenAIJudge
        except ModuleNotFoundError:
            raise missing_extra("openai", "the openai judge") from None
        return OpenAIJudge(self)

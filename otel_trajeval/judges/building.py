"""Builds the judge that the settings name. A provider's SDK is imported only when it is asked for."""

from otel_trajeval.judges.budget import Account
from otel_trajeval.judges.judge import Judge
from otel_trajeval.judges.providers.provider import Provider
from otel_trajeval.judges.settings import JudgeSettings
from otel_trajeval.model.errors import missing_extra
from otel_trajeval.storage.counters import Counters, SqliteCounters


def open_account(settings: JudgeSettings, counters: Counters | None = None) -> Account:
    """With no counters to share, the budget is this process's alone."""
    return Account(settings.budget, settings.price, counters or SqliteCounters(None))


def build_judge(settings: JudgeSettings, account: Account | None = None, *, cached: bool = False) -> Judge:
    """With `cached`, it uses the cache that the settings name."""
    if settings.provider == "reference":
        from otel_trajeval.judges.reference import ReferenceJudge

        return ReferenceJudge()
    from otel_trajeval.judges.cache import Cache
    from otel_trajeval.judges.client import ModelClient
    from otel_trajeval.judges.model import ModelJudge

    cache = Cache(settings.cache, settings.cache_size) if cached and settings.cache else None
    return ModelJudge(settings, ModelClient(_connect(settings), settings, account or open_account(settings)), cache)


def _connect(settings: JudgeSettings) -> Provider:
    try:
        if settings.provider == "anthropic":
            from otel_trajeval.judges.providers.anthropic import Anthropic

            return Anthropic(settings)
        from otel_trajeval.judges.providers.openai import OpenAI

        return OpenAI(settings)
    except ModuleNotFoundError:
        raise missing_extra(settings.provider, f"the {settings.provider} judge") from None

import pytest

from passband.policies.server.http import backoff


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("PASSBAND_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


@pytest.fixture(autouse=True)
def any_pace(monkeypatch):
    """Retries come quickly however long an outage may last, and choices are grouped however slow the machine."""

    def brief(settings, *failure):
        return backoff(settings.model_copy(update={"outage_timeout": 1.0}), *failure)

    for module in ("server.health", "server.preflight", "server.retry", "server.supervisor"):
        monkeypatch.setattr(f"passband.policies.{module}.backoff", brief)
    monkeypatch.setattr("passband.policies.server.endpoint.QUICK_SECONDS", 600)
    monkeypatch.setattr("passband.policies.server.endpoint.REQUESTS_PER_SECOND", 0.001)

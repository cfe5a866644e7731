import subprocess
import sys
import time
from email.utils import formatdate

import pytest

from cai.providers import Message, ModelSettings, Request, loading_status, open_model, resolve_name, warm_up
from cai.providers.faults import retry_after, scrubbed
from tests.standin import StandIn

HELLO = Request("reply", "", (Message("user", "Hello"),))


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    for name in ("GEMINI_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


def test_the_default_follows_the_gemini_key(monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", " ")
    assert resolve_name(None) == "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"
    monkeypatch.setenv("GEMINI_API_KEY", "a-key")
    assert resolve_name(None) == "gemini:gemini-3.5-flash-lite"


def test_a_name_is_tidied():
    assert resolve_name(" OpenAI: llama3.2:3B ") == "openai:llama3.2:3B"
    assert ModelSettings(name="Local:C:\\models").name == "local:C:\\models"


@pytest.mark.parametrize("name", ["", "gemini", "openai: ", "gpt-5", "ollama:llama3"])
def test_a_malformed_name_says_how_to_write_it(name):
    with pytest.raises(ValueError, match="gemini:NAME"):
        resolve_name(name)
    with pytest.raises(ValueError, match="gemini:NAME"):
        ModelSettings(name=name)


@pytest.mark.parametrize("key", ["sk-proj-" + "a1" * 20, "AIza" + "b2" * 18, "a-key-of-some-other-service"])
def test_a_key_is_refused_as_a_name_and_not_repeated(key, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-of-some-other-service")
    with pytest.raises(ValueError, match="looks like a key") as refusal:
        resolve_name(f"openai:{key}")
    assert key not in str(refusal.value)


@pytest.mark.parametrize("provider", ["gemini", "openai"])
def test_a_missing_key_is_a_failed_call(provider):
    settings = ModelSettings(name=f"{provider}:any")
    warm_up(settings)
    call = open_model(settings).generate(HELLO)
    assert (call.outcome, call.retries, call.input_tokens, call.output_tokens) == ("failed", 0, 0, 0)
    assert f"{provider.upper()}_API_KEY is not set" in call.problem
    assert loading_status(settings) is None


def test_a_key_pasted_with_its_quotes_is_named(monkeypatch):
    with StandIn() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "“secret-key”")
        call = open_model(ModelSettings(name="openai:any")).generate(HELLO)
    assert "OPENAI_API_KEY holds" in call.problem and not server.requests


def test_an_own_server_needs_no_key_and_a_changed_key_takes_effect(monkeypatch):
    settings = ModelSettings(name="openai:any", history_characters=900)
    with StandIn() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        assert open_model(settings).generate(HELLO).outcome == "ok"
        monkeypatch.setenv("OPENAI_API_KEY", "second-key\n")
        open_model(settings).generate(HELLO)
    assert server.requests[1].headers["authorization"] == "Bearer second-key"
    assert open_model(settings).history_characters == 900


def test_opening_a_model_imports_nothing_heavy():
    script = (
        "import sys; from cai.providers import *\n"
        "for name in ('gemini:a', 'openai:a', 'local:a'): open_model(ModelSettings(name=name))\n"
        "print({'torch', 'transformers', 'openai', 'google.genai', 'onnxruntime'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_every_spelling_of_a_delay_is_read():
    assert retry_after({"retry-after": "7"}) == 7
    assert retry_after({"retry-after": "7", "retry-after-ms": "6500"}) == 6.5
    assert 3000 < retry_after({"retry-after": formatdate(time.time() + 3600, usegmt=True)}) <= 3600
    assert [retry_after({"retry-after": odd}) for odd in ("soon", "-1", "nan", "inf")] == [0] * 4


def test_scrubbing_spares_ordinary_words():
    assert (
        scrubbed("Key x expired at http://me:pw@host/v1", "x") == "Key [key] expired at http://[key]@host/v1"
    )

"""Both real SDKs against the stand-in server."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from cai.providers import Message, ModelSettings, Request, hosted, open_model
from tests import standin
from tests.standin import DEFAULT_REPLY, KEY, Reply, StandIn

HELLO = Request("reply", "Be kind.", (Message("user", "Hello there"),))
SCHEMA = {
    "type": "object",
    "properties": {"warmth": {"type": "integer", "enum": [-1, 0, 1]}},
    "required": ["warmth"],
    "additionalProperties": False,
}
DETECT = replace(HELLO, purpose="detection", schema=SCHEMA)


@pytest.fixture(params=["openai", "gemini"])
def server(request, monkeypatch):
    monkeypatch.setattr(hosted, "FIRST_BACKOFF_SECONDS", 0.005)
    with StandIn() as server:
        for name, value in server.env(request.param).items():
            monkeypatch.setenv(name, value)
        server.provider = request.param
        # Import the SDK now, so that short deadlines measure only the server.
        open_model(ModelSettings(name=f"{request.param}:stand-in")).server.client()
        yield server


def ask(server, request=HELLO, listener=None, **settings):
    return open_model(ModelSettings(name=f"{server.provider}:stand-in", **settings)).generate(
        request, listener
    )


def hung_up(server):
    give_up = time.monotonic() + 10
    while server.open_streams and time.monotonic() < give_up:
        time.sleep(0.01)
    return server.open_streams == 0


def test_a_reply_streams_and_is_recorded(server):
    heard = []
    server.script("Grüße 👋 to you.")
    call = ask(server, listener=lambda text: heard.append(text) or True)
    assert heard == ["Grüße", "Grüße 👋", "Grüße 👋 to", "Grüße 👋 to you."]
    assert (call.outcome, call.text, call.problem, call.retries) == ("ok", heard[-1], None, 0)
    assert (call.input_tokens, call.output_tokens, call.tokens_estimated) == (4, 4, False)
    assert call.model_version == standin.VERSION
    assert 0 < call.first_text_seconds <= call.seconds


def test_the_request_carries_prompt_key_and_only_configured_settings(server):
    history = (
        Message("assistant", "Hi."),
        Message("user", "{a}"),
        Message("user", "b"),
        Message("user", " "),
    )
    ask(server, Request("reply", "Be kind.", history, guidance="Be brief."))
    ask(server, temperature=0)
    plain, cold = server.requests
    assert plain.system == "Be kind.\n\nBe brief."
    assert plain.messages[1:] == [("assistant", "Hi."), ("user", "{a}\n\nb")]
    assert plain.messages[0][0] == "user"
    assert KEY in plain.headers["authorization" if server.provider == "openai" else "x-goog-api-key"]
    assert "temperature" not in json.dumps(plain)
    assert cold.get("generationConfig", cold)["temperature"] == 0
    assert server.provider == "openai" or plain["store"] is False
    assert server.connections == 1


def test_structured_answers_are_bare_json(server):
    assert json.loads(ask(server, DETECT).text) == {"warmth": 0}
    assert server.requests[0].schema == SCHEMA
    server.script('```json\n{"warmth": 1}\n```')
    assert ask(server, DETECT).text == '{"warmth": 1}'


def test_malformed_json_is_retried_and_then_fails(server):
    server.script(standin.malformed_json(), {"warmth": 1}, standin.malformed_json())
    assert ask(server, DETECT).text == '{"warmth": 1}'
    call = ask(server, DETECT, retries=0)
    assert call.outcome == "failed"
    assert "JSON" in call.problem


@pytest.mark.parametrize(
    ("reply", "outcome", "words"),
    [
        (standin.blocked("Well, "), "blocked", "content filter"),
        (Reply("", end="blocked_prompt"), "blocked", "content filter"),
        (standin.empty(), "empty", "no text"),
        (Reply(" \n"), "empty", "no text"),
        (Reply("Half of", end="length"), "cut_off", "stopped before"),
        (Reply("x" * 30_000, end="stall"), "cut_off", "20,000"),
        (standin.server_error(400), "failed", "rejected"),
        (standin.server_error(401), "failed", "_API_KEY"),
        (standin.server_error(404), "failed", "model's name"),
        (standin.rate_limit(per_day=True), "failed", "quota"),
        (standin.rate_limit(delay=3600), "failed", "3600 seconds"),
    ],
)
def test_lasting_faults_are_outcomes_and_not_retried(server, reply, outcome, words):
    server.script(reply)
    call = ask(server)
    assert (call.outcome, call.retries, len(server.requests)) == (outcome, 0, 1)
    assert words in call.problem
    assert (call.input_tokens > 0) == (reply.status == 200)


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (standin.server_error(500), "failed"),
        (standin.rate_limit(0.001), "failed"),
        (standin.cut_stream(), "cut_off"),
        (standin.cut_stream(""), "failed"),
        (Reply("Half of", end="vanish"), "cut_off"),
        (Reply("Half of", end="garbage"), "cut_off"),
        (Reply("", end="error"), "failed"),
    ],
)
def test_passing_faults_are_retried_up_to_the_limit(server, reply, outcome):
    heard = []
    server.script(reply, "Whole.", reply, reply)
    call = ask(server, listener=lambda text: heard.append(text) or True)
    assert (call.outcome, call.text, call.retries, heard[-1]) == ("ok", "Whole.", 1, "Whole.")
    call = ask(server, retries=1)
    assert (call.outcome, call.retries, len(server.requests)) == (outcome, 1, 4)


def test_a_retry_waits_as_long_as_the_server_asks(server):
    server.script(standin.rate_limit(0.3))
    call = ask(server)
    assert (call.outcome, call.retries) == ("ok", 1)
    assert call.first_text_seconds >= 0.3


def test_tokens_of_broken_attempts_count_too(server):
    server.script(standin.cut_stream("x" * 400), "Two words.")
    call = ask(server)
    assert (call.output_tokens, call.tokens_estimated) == (102, True)
    assert call.input_tokens > 4


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (Reply(wait=60), "failed"),
        (standin.stall("Half of"), "cut_off"),
        (standin.drip(), "failed"),
        (Reply("word " * 3000, seconds=60), "cut_off"),
    ],
    ids=["silent", "stalled", "dripping", "slow"],
)
def test_the_deadline_covers_the_whole_call(server, reply, outcome):
    server.script(reply)
    call = ask(server, timeout_seconds=0.5)
    assert (call.outcome, call.retries) == (outcome, 0)
    assert "within 0.5 seconds" in call.problem
    assert hung_up(server)


def test_the_listener_can_end_a_reply(server):
    server.script(standin.stall("One sentence. And more"))
    call = ask(server, listener=lambda text: "." not in text)
    assert (call.outcome, call.text, call.tokens_estimated) == ("ok", "One sentence.", True)
    assert call.input_tokens > 0 and call.output_tokens > 0
    assert hung_up(server)


def test_the_listeners_own_error_is_raised(server):
    def full_disk(_):
        raise OSError("disk full")

    server.script(standin.stall("Hello"))
    with pytest.raises(OSError, match="disk full"):
        ask(server, listener=full_disk)
    assert len(server.requests) == 1
    assert hung_up(server)


@pytest.mark.parametrize("padding", [0, 520])
def test_an_echoed_key_is_scrubbed(server, padding):
    server.script(standin.server_error(401, f"{'x' * padding}{KEY} or sk-proj-ab****wxyz is wrong"))
    record = ask(server).model_dump_json()
    assert "[key]" in record
    assert KEY[:12] not in record and "wxyz" not in record


def test_a_server_that_is_down_is_named(server, monkeypatch):
    with StandIn() as gone:
        for name, value in gone.env(server.provider).items():
            monkeypatch.setenv(name, value)
    call = ask(server, retries=1)
    assert (call.outcome, call.retries, call.input_tokens) == ("failed", 1, 0)
    assert "_BASE_URL" in call.problem
    assert not server.requests


def test_two_hundred_streams_are_open_at_once_and_none_is_crossed(server):
    everyone = threading.Barrier(200, timeout=60)
    server.responder = lambda request: standin.stall(request.last_message)

    def chat(number):
        request = replace(HELLO, messages=(Message("user", str(number)),))
        return ask(server, request, lambda _: everyone.wait() < 0).text

    with ThreadPoolExecutor(200) as pool:
        assert list(pool.map(chat, range(200))) == [str(number) for number in range(200)]
    assert server.most_streams == 200
    server.responder = None
    assert ask(server).text == DEFAULT_REPLY

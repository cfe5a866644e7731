"""Any server that speaks OpenAI's Chat Completions."""

import json
from collections.abc import Generator
from typing import Any

from cai.providers.base import Outcome, Request
from cai.providers.faults import Fault, refusal, retry_after
from cai.providers.hosted import Answer, Server
from cai.providers.transport import http_client
from cai.providers.turns import alternating, instructions

OPENAI_URL = "https://api.openai.com/v1"
_FINISHES: dict[str, Outcome] = {
    "stop": "ok",
    "eos": "ok",
    "eos_token": "ok",
    "end_turn": "ok",
    "content_filter": "blocked",
    "refusal": "blocked",
}


class OpenAIServer(Server):
    key_variable = "OPENAI_API_KEY"
    url_variable = "OPENAI_BASE_URL"

    def connect(self) -> Any:
        if not (self.key or self.url):
            raise Fault(
                "OPENAI_API_KEY is not set. Put the key in the .env file and restart, or set "
                "OPENAI_BASE_URL to a server of your own, such as http://localhost:11434/v1 for Ollama."
            )
        import openai

        # The SDK insists on a key, which servers such as Ollama ignore.
        return openai.OpenAI(
            api_key=self.key or "none",
            base_url=self.url or OPENAI_URL,
            max_retries=0,
            http_client=http_client(),
        )

    def stream(
        self, model: str, request: Request, temperature: float | None, seconds: float, answer: Answer
    ) -> Generator[str]:
        import httpx2
        import openai

        try:
            # Plain dictionaries both ways: the typed method costs several times the processor time.
            response = self.client().post(
                "/chat/completions",
                body=_body(model, request, temperature),
                options={"timeout": seconds},
                cast_to=httpx2.Response,
                stream=True,
            )
        except openai.APIStatusError as error:
            said = error.body.get("message") if isinstance(error.body, dict) else error.body
            raise refusal(
                error.status_code,
                str(said or error.message),
                self.key_variable,
                delay=retry_after(error.response.headers),
                exhausted=error.code == "insufficient_quota",
            ) from None
        # The SDK's own reader hangs up at the end marker, which costs a TLS handshake for every call.
        for event in httpx2.EventSource(response):
            if event.data and event.data != "[DONE]":
                yield _read(json.loads(event.data), answer)


def _body(model: str, request: Request, temperature: float | None) -> dict[str, Any]:
    system = instructions(request)
    messages = [{"role": "system", "content": system}] if system else []
    messages += [{"role": turn.role, "content": turn.text} for turn in alternating(request.messages)]
    body = {"model": model, "messages": messages, "stream": True, "stream_options": {"include_usage": True}}
    if temperature is not None:
        body["temperature"] = temperature
    if (schema := request.schema) is not None:
        # OpenAI rejects strict mode for a schema with optional or additional keys.
        all_required = set(schema.get("required", ())) == set(schema.get("properties", ()))
        strict = all_required and schema.get("additionalProperties") is False
        shape = {"name": "answer", "schema": schema, "strict": strict}
        body["response_format"] = {"type": "json_schema", "json_schema": shape}
    return body


def _read(chunk: dict[str, Any], answer: Answer) -> str:
    if error := chunk.get("error"):
        raise ConnectionError(error.get("message") if isinstance(error, dict) else error)
    answer.model_version = str(chunk["model"]) if chunk.get("model") else answer.model_version
    if usage := chunk.get("usage"):
        answer.input_tokens = int(usage.get("prompt_tokens") or 0)
        answer.output_tokens = int(usage.get("completion_tokens") or 0)
    choice = (chunk.get("choices") or [{}])[0]
    delta = choice.get("delta") or {}
    reason = "refusal" if delta.get("refusal") else choice.get("finish_reason")
    if reason and answer.finish != "blocked":
        answer.finish, answer.reason = _FINISHES.get(reason, "cut_off"), reason
    return str(delta.get("content") or "")

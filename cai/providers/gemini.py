"""Gemini, through google-genai."""

import json
import math
import re
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

from cai.providers.base import Outcome, Request
from cai.providers.faults import Fault, refusal, retry_after
from cai.providers.hosted import Answer, Server
from cai.providers.transport import http_client
from cai.providers.turns import alternating, instructions

if TYPE_CHECKING:
    from google.genai import errors, types

_BLOCKS = ("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR")
_FINISHES: dict[str, Outcome] = {"STOP": "ok", **dict.fromkeys(_BLOCKS, "blocked")}


class GeminiServer(Server):
    key_variable = "GEMINI_API_KEY"
    url_variable = "GOOGLE_GEMINI_BASE_URL"

    def connect(self) -> Any:
        if not self.key:
            raise Fault(
                "GEMINI_API_KEY is not set. Put the key in the .env file and restart, "
                "or choose another language model."
            )
        from google import genai

        options = genai.types.HttpOptions(base_url=self.url or None, httpx_client=http_client())
        return genai.Client(api_key=self.key, vertexai=False, http_options=options)

    def stream(
        self, model: str, request: Request, temperature: float | None, seconds: float, answer: Answer
    ) -> Generator[str]:
        from google.genai import errors, types

        contents = [
            {"role": "user" if turn.role == "user" else "model", "parts": [{"text": turn.text}]}
            for turn in alternating(request.messages)
        ]
        # The history goes in as finished JSON: the SDK's conversion takes half a millisecond a message.
        options = types.HttpOptions(timeout=math.ceil(seconds * 1000), extra_body={"contents": contents})
        config = types.GenerateContentConfig(
            system_instruction=instructions(request) or None,
            temperature=temperature,
            response_mime_type=None if request.schema is None else "application/json",
            response_json_schema=request.schema,
            store=False,
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
            automatic_continuation=False,
            http_options=options,
        )
        try:
            models = self.client().models
            for chunk in models.generate_content_stream(model=model, contents="replaced", config=config):
                yield _read(chunk, answer)
        except errors.APIError as error:
            raise self._refusal(error) from None

    def _refusal(self, error: "errors.APIError") -> Fault:
        details = json.dumps(error.details)
        asked = re.search(r'"retryDelay": "(\d+(?:\.\d+)?)s"', details)
        return refusal(
            error.code or 500,
            str(error.message or error.status),
            self.key_variable,
            delay=float(asked[1]) if asked else retry_after(getattr(error.response, "headers", {})),
            exhausted=error.code == 429 and "PerDay" in details,
        )


def _read(chunk: "types.GenerateContentResponse", answer: Answer) -> str:
    answer.model_version = chunk.model_version or answer.model_version
    if usage := chunk.usage_metadata:
        answer.input_tokens = usage.prompt_token_count
        answer.output_tokens = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
    if chunk.prompt_feedback and chunk.prompt_feedback.block_reason:
        answer.finish, answer.reason = "blocked", chunk.prompt_feedback.block_reason.value
    if not chunk.candidates:
        return ""
    candidate = chunk.candidates[0]
    if candidate.finish_reason:
        answer.reason = candidate.finish_reason.value
        answer.finish = _FINISHES.get(answer.reason, "cut_off")
    parts = candidate.content.parts if candidate.content else None
    return "".join(part.text for part in parts or () if part.text and not part.thought)

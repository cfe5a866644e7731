"""A loopback server that speaks Gemini's and OpenAI's wire formats, faults included.

    with StandIn() as server:
        os.environ.update(server.env("gemini"))
        server.script(rate_limit(0.1), "Hello there.", {"score": 1})

A request gets the next scripted reply; failing that, the responder's; failing that, a default.
A reply is a text, a dict (sent as JSON) or a `Reply`, which the functions below make.
The product retries 429, 5xx, cut streams and malformed JSON: to see one fail, set `retries` to 0.
"""

import asyncio
import json
import re
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace

KEY = "stand-in-key-0123456789"
VERSION = "stand-in-001"
DEFAULT_REPLY = (
    "Thank you for telling me that. I have been thinking about what you said. "
    "There is more than one way to look at it. We could start with the part that matters most. "
    "What would you like to talk about next?"
)


@dataclass(frozen=True)
class Reply:
    text: str | None = None
    """None stands for the default reply, or for a valid object if the request has a schema."""
    end: str = "stop"
    """stop, length, blocked, blocked_prompt; or unfinished: cut, vanish, stall, drip, garbage, error."""
    status: int = 200
    delay: float | None = None
    """The wait that an error asks for."""
    per_day: bool = False
    wait: float = 0.0
    """Seconds of silence before the response's headers."""
    seconds: float | None = None
    """How long the stream takes; unset, the server's `stream_seconds`."""
    usage: bool = True


def rate_limit(delay=0.05, per_day=False):
    return Reply("Too many requests.", status=429, delay=delay, per_day=per_day)


def server_error(status=500, message="Something broke."):
    return Reply(message, status=status)


def stall(text=""):
    """Sends the text, then nothing until the client hangs up."""
    return Reply(text, end="stall")


def drip(text=""):
    """Sends the text, then blank lines for ever, so that no single read times out."""
    return Reply(text, end="drip")


def cut_stream(text="This reply breaks"):
    return Reply(text, end="cut")


def blocked(text=""):
    return Reply(text, end="blocked")


def empty():
    return Reply("")


def malformed_json():
    return Reply('{"unfinished": ')


class Received(dict):
    """A request's JSON body, with accessors that are the same for both formats."""

    path = ""
    headers: dict

    @property
    def provider(self):
        return "openai" if "messages" in self else "gemini"

    @property
    def system(self):
        if self.provider == "openai":
            return "".join(m["content"] for m in self["messages"] if m["role"] == "system")
        return "".join(part["text"] for part in self.get("systemInstruction", {}).get("parts", []))

    @property
    def messages(self):
        """(role, text) pairs without the system prompt; roles are user and assistant."""
        if self.provider == "openai":
            return [(m["role"], m["content"]) for m in self["messages"] if m["role"] != "system"]
        roles = {"user": "user", "model": "assistant"}
        return [(roles[c["role"]], "".join(p["text"] for p in c["parts"])) for c in self["contents"]]

    @property
    def last_message(self):
        return self.messages[-1][1]

    @property
    def schema(self):
        if self.provider == "openai":
            return self.get("response_format", {}).get("json_schema", {}).get("schema")
        return self.get("generationConfig", {}).get("responseJsonSchema")


def valid_answer(schema):
    """The most neutral value that fits: zero, false, or the first choice."""
    if "enum" in schema:
        return 0 if 0 in schema["enum"] else schema["enum"][0]
    if "anyOf" in schema:
        return valid_answer(schema["anyOf"][0])
    kind = schema["type"][0] if isinstance(schema["type"], list) else schema["type"]
    if kind == "object":
        return {key: valid_answer(field) for key, field in schema.get("properties", {}).items()}
    if kind in ("number", "integer"):
        return min(max(0, schema.get("minimum", 0)), schema.get("maximum", float("inf")))
    return {"string": "something", "boolean": False, "array": [], "null": None}[kind]


class StandIn:
    """`responder(request)` runs on the server's one thread: it must not block. None means the default."""

    def __init__(self, responder=None, stream_seconds=0.0, words_per_chunk=1, record=True):
        self.responder = responder
        self.stream_seconds = stream_seconds
        """From a text reply's first chunk, sent at once, to its last. Structured answers take no time."""
        self.words_per_chunk = words_per_chunk
        self.record = record
        self.requests: list[Received] = []
        self.open_streams = self.most_streams = self.connections = 0
        self._script = deque()

    def script(self, *replies):
        self._script.extend(replies)

    def env(self, provider="openai"):
        if provider == "openai":
            variables = {"OPENAI_BASE_URL": f"{self.url}/v1", "OPENAI_API_KEY": KEY}
        else:
            variables = {"GOOGLE_GEMINI_BASE_URL": self.url, "GEMINI_API_KEY": KEY}
        return {"COGNITIVE_MODEL": f"{provider}:stand-in", **variables}

    def __enter__(self):
        ready = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(ready)), daemon=True)
        self._thread.start()
        assert ready.wait(30), "the stand-in did not start"
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join(10)

    async def _serve(self, ready):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._connection, "127.0.0.1", 0, backlog=1024)
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        ready.set()
        await self._stop.wait()
        server.close()

    async def _connection(self, reader, writer):
        self.connections += 1
        with suppress(ConnectionError, asyncio.IncompleteReadError, asyncio.CancelledError):
            try:
                while True:
                    await self._respond(await _read_request(reader), reader, writer)
            finally:
                writer.close()

    def _reply_to(self, request):
        reply = self._script.popleft() if self._script else self.responder and self.responder(request)
        if not isinstance(reply, Reply):
            reply = Reply(json.dumps(reply) if isinstance(reply, dict) else reply)
        if reply.text is None:
            schema = request.schema
            reply = replace(reply, text=json.dumps(valid_answer(schema)) if schema else DEFAULT_REPLY)
        if reply.seconds is None:
            reply = replace(reply, seconds=0 if request.schema else self.stream_seconds)
        return reply

    async def _respond(self, request, reader, writer):
        if self.record:
            self.requests.append(request)
        wire = _OpenAI if request.provider == "openai" else _Gemini
        known = re.fullmatch(wire.path, request.path)
        reply = self._reply_to(request) if known else server_error(404, "No such path.")
        await asyncio.sleep(reply.wait)
        if reply.status != 200:
            body = json.dumps(wire.error(reply)).encode()
            retry = f"Retry-After: {reply.delay}\r\n" if reply.delay and wire is _OpenAI else ""
            head = f"HTTP/1.1 {reply.status} Error\r\nContent-Type: application/json\r\n{retry}"
            writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
            return
        self.open_streams += 1
        self.most_streams = max(self.most_streams, self.open_streams)
        try:
            await self._stream(wire, request, reply, reader, writer)
        finally:
            self.open_streams -= 1

    async def _stream(self, wire, request, reply, reader, writer):
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n")
        writer.write(b"Transfer-Encoding: chunked\r\n\r\n")
        pieces = re.findall(rf"(?:\s*\S+){{1,{self.words_per_chunk}}}|\s+", reply.text)
        started = self._loop.time()
        for index, piece in enumerate(pieces):
            if index and reply.seconds:
                await asyncio.sleep(started + reply.seconds * index / (len(pieces) - 1) - self._loop.time())
            writer.write(_event(wire.text(piece)))
            await writer.drain()
        while reply.end == "drip":
            writer.write(_chunk("\n"))
            await writer.drain()
            await asyncio.sleep(0.02)
        if reply.end == "stall":
            await reader.read()
        if reply.end in ("stall", "cut"):
            raise ConnectionAbortedError
        prompt = " ".join([request.system, *(text for _, text in request.messages)])
        usage = (len(prompt.split()), len(reply.text.split())) if reply.usage else None
        broken = {"vanish": [], "garbage": ["{not json"], "error": [wire.error(server_error())]}
        events = broken[reply.end] if reply.end in broken else wire.ending(reply.end, usage)
        writer.write(b"".join(map(_event, events)) + _chunk(""))


async def _read_request(reader):
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
    headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    request = Received(json.loads(await reader.readexactly(int(headers.get("content-length", 0))) or "{}"))
    request.path, request.headers = first.split()[1], headers
    return request


def _chunk(text):
    data = text.encode()
    return b"%x\r\n%s\r\n" % (len(data), data)


def _event(data):
    return _chunk(f"data: {data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)}\n\n")


class _OpenAI:
    path = r"/v1/chat/completions"

    @staticmethod
    def text(piece, finish=None):
        choice = {"index": 0, "delta": {"content": piece} if piece else {}, "finish_reason": finish}
        return {"id": "c", "object": "chat.completion.chunk", "model": VERSION, "choices": [choice]}

    @classmethod
    def ending(cls, end, usage):
        last = cls.text("", "content_filter" if end.startswith("blocked") else end)
        if usage is None:
            return [last, "[DONE]"]
        counts = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
        return [last, {**last, "choices": [], "usage": counts}, "[DONE]"]

    @staticmethod
    def error(reply):
        return {"error": {"message": reply.text, "code": "insufficient_quota" if reply.per_day else None}}


class _Gemini:
    path = r"/v1/models/[^/]+:streamGenerateContent\?alt=sse"

    @staticmethod
    def text(piece):
        content = {"role": "model", "parts": [{"text": piece}]}
        return {"candidates": [{"content": content}], "modelVersion": VERSION}

    @staticmethod
    def ending(end, usage):
        if end == "blocked_prompt":
            last = {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}
        else:
            reason = {"stop": "STOP", "length": "MAX_TOKENS", "blocked": "SAFETY"}[end]
            last = {"candidates": [{"finishReason": reason}]}
        if usage is not None:
            last["usageMetadata"] = {"promptTokenCount": usage[0], "candidatesTokenCount": usage[1]}
        return [{**last, "modelVersion": VERSION}]

    @staticmethod
    def error(reply):
        kind, details = "type.googleapis.com/google.rpc.", []
        if reply.status == 429:
            quota = f"GenerateRequestsPer{'Day' if reply.per_day else 'Minute'}PerProjectPerModel"
            details.append({"@type": f"{kind}QuotaFailure", "violations": [{"quotaId": quota}]})
        if reply.delay:
            details.append({"@type": f"{kind}RetryInfo", "retryDelay": f"{reply.delay}s"})
        status = "RESOURCE_EXHAUSTED" if reply.status == 429 else "UNKNOWN"
        return {"error": {"code": reply.status, "message": reply.text, "status": status, "details": details}}

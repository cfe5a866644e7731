"""A browser tab without the browser: Streamlit's websocket protocol, timers included."""

import asyncio
import time
from contextlib import suppress

import websockets
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

PATIENCE = 120


class Tab:
    def __init__(self, url, page, query="", cookie=None):
        self.url, self.page, self.query, self.cookie = url, page, query, cookie
        self.widgets, self.texts, self.errors = {}, {}, []
        self.running, self.closed, self._begun = False, True, False
        self._timers, self._script_hash = {}, ""
        self._news = asyncio.Event()

    async def open(self):
        self._socket = await websockets.connect(
            f"{self.url.replace('http', 'ws', 1)}/_stcore/stream",
            subprotocols=["streamlit"],
            additional_headers={"Cookie": self.cookie} if self.cookie else None,
            compression=None,
            max_size=None,
            ping_interval=None,
            open_timeout=PATIENCE,
            proxy=None,
        )
        self.closed, self.widgets, self.texts = False, {}, {}
        self._reader = asyncio.create_task(self._read())
        await self._rerun()

    async def close(self):
        if not self.closed:
            await self._socket.close()
            await self._reader

    async def click(self, key):
        await self._rerun(id=self.widgets[key], trigger_value=True)

    async def type(self, text):
        await self._rerun(id=self.widgets["message"], chat_input_value={"data": text})

    def shows(self, text):
        return any(text in shown for shown in self.texts.values())

    async def until(self, condition):
        """Returns the time at which the condition came true."""
        async with asyncio.timeout(PATIENCE):
            while not condition():
                if self.closed:
                    raise ConnectionError("The server closed the connection.")
                self._news.clear()
                await self._news.wait()
        return time.monotonic()

    async def idle(self):
        return await self.until(lambda: not self.running)

    async def _rerun(self, fragment="", **widget):
        message = BackMsg()
        state = message.rerun_script
        state.query_string, state.page_name, state.page_script_hash = self.query, self.page, self._script_hash
        state.context_info.url = f"{self.url}/{self.page}"
        state.fragment_id, state.is_auto_rerun = fragment, bool(fragment)
        if widget:
            state.widget_states.widgets.add(**widget)
        if not fragment:
            self.running, self._begun = True, False
        await self._socket.send(message.SerializeToString())

    async def _tick(self, fragment, interval):
        with suppress(websockets.ConnectionClosed):
            while True:
                await asyncio.sleep(interval)
                await self._rerun(fragment)

    def _stop_timers(self):
        while self._timers:
            self._timers.popitem()[1].cancel()

    async def _read(self):
        with suppress(websockets.ConnectionClosed):
            async for data in self._socket:
                self._receive(ForwardMsg.FromString(data))
                self._news.set()
        self._stop_timers()
        self.closed = True
        self._news.set()

    def _receive(self, message):
        kind = message.WhichOneof("type")
        if kind == "new_session" and not message.metadata.run.fragment_ids:
            self._stop_timers()
            self.running, self._begun, self.widgets, self.texts = True, True, {}, {}
        elif kind == "navigation":
            self._script_hash = message.navigation.page_script_hash
        elif kind == "page_info_changed":
            self.query = message.page_info_changed.query_string
        elif kind == "auto_rerun" and (fragment := message.auto_rerun.fragment_id) not in self._timers:
            self._timers[fragment] = asyncio.create_task(self._tick(fragment, message.auto_rerun.interval))
        elif kind == "script_finished" and self._begun:
            # A fragment runs only after the page, whose own notice Streamlit can drop if the two meet.
            self.running &= message.script_finished == ForwardMsg.FINISHED_EARLY_FOR_RERUN
        elif kind == "delta" and (name := message.delta.new_element.WhichOneof("type")):
            element = getattr(message.delta.new_element, name)
            self.texts[tuple(message.metadata.delta_path)] = getattr(element, "body", "")
            if name in ("button", "chat_input"):
                self.widgets[element.id.split("-", 2)[2]] = element.id
            elif name == "exception":
                self.errors.append(element.message)

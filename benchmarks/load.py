"""A launch-day crowd on loopback: python -m benchmarks.load [lone] [crowd] [bare] [long] [--people N]"""

import argparse
import asyncio
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.crowd import Visitor, audit, open_crowd_study, tagged_reply
from benchmarks.tab import Tab
from dashboard.access import cookie_name
from study.live.signin import sign_in
from tests.browsing import App
from tests.standin import StandIn

ROOT = Path(__file__).parents[1]
PASSWORD = "a benchmark's password"
PAUSE_SECONDS = 30


class MeteredApp(App):
    def __init__(self, folder, script):
        command = (sys.executable, "-m", "benchmarks.metered_server", str(ROOT / script))
        super().__init__(folder, {"PYTHONPATH": str(ROOT)}, command)

    def usage(self):
        """CPU seconds in all, CPU seconds of detection, and megabytes."""
        process = psutil.Process(self.process.pid)
        detection = float((self.folder / f"detection-{self.port}").read_text() or 0)
        return np.array([sum(process.cpu_times()[:2]), detection, process.memory_info().rss / 1e6])


def first_words(visitors, since=0.0):
    seconds = [t.first_word for visitor in visitors for t in visitor.timings if t.sent_at >= since]
    median, slow = np.percentile(seconds, [50, 95]) * 1000
    print(f"  first word over {len(seconds)} turns: median {median:.0f} ms, 95th percentile {slow:.0f} ms")
    return slow


async def lone(app, model):
    """Pairs of people take turns, so that both arms count and only one message is ever under way."""
    people = [Visitor(app.url, f"lone{number}") for number in range(4)]
    model.stream_seconds = 0.3
    for person in people:
        await person.enter()
        await person.say()
    warm = time.monotonic()
    for person in people * 15:
        await person.say()
        await asyncio.sleep(0.1)
    for person in people:
        await person.tab.close()
    return first_words(people, warm), people


async def crowd(app, model, options, arrive_seconds, page="participant"):
    """People arrive evenly, then all chat. CPU is measured while all are there."""
    model.stream_seconds = 3
    started, machine = time.monotonic(), psutil.cpu_times()
    settled = started + arrive_seconds + 5
    end = settled + options.seconds
    people = [Visitor(app.url, f"p{number}", page) for number in range(options.people)]

    async def take_part(number, person):
        await asyncio.sleep(arrive_seconds * number / len(people))
        await person.enter()
        due = time.monotonic() + person.chance.uniform(2, PAUSE_SECONDS)
        while due < end:
            await asyncio.sleep(due - time.monotonic())
            if "message" in person.tab.widgets:
                await person.say()
            due = max(time.monotonic(), due + person.chance.uniform(0.67, 1.33) * PAUSE_SECONDS)

    async def sample():
        samples = []
        for moment in np.linspace(settled, end, 5):
            await asyncio.sleep(moment - time.monotonic())
            samples.append(app.usage())
        return samples

    samples, *_ = await asyncio.gather(sample(), *(take_part(*entry) for entry in enumerate(people)))
    await asyncio.gather(*(person.tab.close() for person in people))
    turns = sum(settled <= t.sent_at < end for person in people for t in person.timings)
    whole, detection, _ = (samples[-1] - samples[0]) * 1000 / turns
    print(
        f"  {turns / options.seconds:.1f} turns a second; {sum(p.waited for p in people)} people had to wait"
    )
    print(f"  CPU per turn: {whole - detection:.1f} ms, and {detection:.1f} ms of detection")
    print(f"  memory while all chat, MB: {', '.join(f'{sample[2]:.0f}' for sample in samples)}")
    stolen = getattr(psutil.cpu_times(), "steal", 0) - getattr(machine, "steal", 0)
    stolen /= (time.monotonic() - started) * os.cpu_count()
    print(f"  the host withheld {stolen:.0%} of the cores' time")
    print("  once all have arrived:", end="")
    first_words(people, settled)
    return first_words(people), whole - detection, people


async def long_session(app, model):
    """CPU over the ten turns up to turn 10 and up to turn 200, each with its log written."""
    model.stream_seconds = 0
    people, costs = [Visitor(app.url, f"long{number}") for number in range(2)], {}
    for person in people:
        await person.enter()
    for first, last in ((6, 15), (196, 205)):
        for person in people:
            while person.count < first - 1:
                await person.say()
        await asyncio.sleep(1.5)
        before = app.usage()
        for _ in range(first, last + 1):
            for person in people:
                await person.say()
            await asyncio.sleep(1.1)
        whole, detection, _ = (app.usage() - before) * 1000 / 20
        print(f"  turns {first} to {last}: {whole:.1f} ms of CPU a turn, of which detection {detection:.1f}")
        costs[first] = whole
    print(f"Turn 200 costs {costs[196] / costs[6]:.2f} times turn 10 (target: at most 1.5).")
    return people


async def run(options, folder, model):
    everyone, alone, ours = [], None, None
    with MeteredApp(folder, "cognitive_interface.py") as app:
        if "lone" in options.parts:
            print("A lone participant")
            alone, everyone = await lone(app, model)
        if "crowd" in options.parts:
            print(f"{options.people} participants, with the monitor open (server process {app.process.pid})")
            monitor = Tab(app.url, "monitor", cookie=f"{cookie_name()}={sign_in(PASSWORD, '')}")
            await monitor.open()
            await monitor.idle()
            assert "sign_in" not in monitor.widgets and not monitor.errors, "the monitor did not open"
            slow, ours, people = await crowd(app, model, options, options.arrive)
            await monitor.close()
            everyone += people
            if alone:
                print(
                    f"The first word takes {slow / alone:.2f} times a lone participant's (target: at most 5)."
                )
        if "long" in options.parts:
            print("A long session")
            everyone += await long_session(app, model)
    print("Audit:", audit(folder, everyone))
    if "bare" in options.parts:
        print("A bare Streamlit chat, with the same crowd and server options")
        with MeteredApp(folder, "benchmarks/bare_chat.py") as app:
            _, bare, _ = await crowd(app, model, options, options.arrive, page="")
        if ours:
            print(f"A turn costs {ours / bare:.2f} times the bare chat's CPU (target: at most 2).")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["lone", "crowd", "long", "bare"])
    parser.add_argument("--people", type=int, default=200)
    parser.add_argument("--most-at-once", type=int, default=250, help="the study's waiting-room limit")
    parser.add_argument("--arrive", type=float, default=120, help="seconds over which people arrive")
    parser.add_argument("--seconds", type=float, default=90, help="how long all of them then chat")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch, StandIn(tagged_reply, record=False) as model:
        folder = Path(scratch)
        os.environ.update(model.env(), RESEARCHER_PASSWORD=PASSWORD, COGNITIVE_DATA_DIR=str(folder / "data"))
        os.environ.update(COGNITIVE_DATABASE_URL="", COGNITIVE_CONFIG=str(folder / "config.json"))
        open_crowd_study(folder, options.people + 10, options.most_at_once)
        asyncio.run(run(options, folder, model))


if __name__ == "__main__":
    main()

"""Faults under load, on loopback: python -m benchmarks.faults [SCENARIO ...]"""

import argparse
import asyncio
import os
import random
import resource
import sqlite3
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import websockets

from benchmarks.crowd import Visitor, audit, open_crowd_study, tagged_reply
from tests import standin
from tests.browsing import App
from tests.postgres import Postgres

PEOPLE = 20
chance = random.Random(1)


async def take_a_step(person, apps):
    """What a patient person does next: come back, try again or write."""
    tab = person.tab
    try:
        if tab.closed:
            tab.url = person.chance.choice(apps).url
            await person.enter()
        elif "try_again" in tab.widgets:
            await tab.click("try_again")
            await tab.idle()
        elif "message" in tab.widgets:
            await person.say()
        else:
            await tab.close()
    except (OSError, websockets.WebSocketException):
        await tab.close()
    await asyncio.sleep(person.chance.uniform(0.2, 5))


async def kills(apps, model, postgres, count=20):
    """Most kills come amid turns; every fourth comes during start-up and recovery."""
    for number in range(count):
        app, opened = apps[number % len(apps)], model.connections
        if number % 4 != 3:
            async with asyncio.timeout(120):
                while model.connections == opened:
                    await asyncio.sleep(0.1)
        await asyncio.sleep(chance.uniform(0, 4))
        app.kill()
        await asyncio.to_thread(app.start)


async def two_servers(apps, model, postgres):
    await kills(apps, model, postgres, count=6)


async def storm(apps, model, postgres):
    faults = [standin.rate_limit(1), standin.server_error(), standin.stall("Half"), standin.cut_stream()]

    def respond(request):
        if chance.random() < 0.6:
            return chance.choice([standin.malformed_json()] if request.schema else faults)
        return tagged_reply(request)

    model.responder = respond
    await asyncio.sleep(40)
    model.responder = tagged_reply


async def locked(apps, model, postgres):
    with closing(sqlite3.connect(apps[0].folder / "data/cognitive.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        await asyncio.sleep(25)


async def full_disk(apps, model, postgres):
    """The system refuses the server every write to a file."""
    for limit in (0, resource.RLIM_INFINITY):
        resource.prlimit(apps[0].process.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        await asyncio.sleep(0 if limit else 15)


async def unreachable(apps, model, postgres):
    await asyncio.to_thread(postgres.stop)
    await asyncio.sleep(15)
    await asyncio.to_thread(postgres.start)


SCENARIOS = {fault.__name__: fault for fault in (kills, storm, locked, full_disk, unreachable, two_servers)}


async def endure(fault, apps, model, postgres):
    people, over = [Visitor(apps[0].url, f"p{number}") for number in range(PEOPLE)], asyncio.Event()

    async def take_part(person):
        while not over.is_set():
            await take_a_step(person, apps)
        replies = len(person.timings)
        for _ in range(10):
            if len(person.timings) == replies:
                await take_a_step(person, apps)
        await person.tab.close()
        return len(person.timings) > replies

    chatting = asyncio.gather(*map(take_part, people))
    async with asyncio.timeout(120):
        while sum(bool(person.timings) for person in people) < PEOPLE / 2:
            await asyncio.sleep(0.2)
    # People start in step. Let them drift apart, so that a fault meets both senders and replies under way.
    await asyncio.sleep(10)
    await fault(apps, model, postgres)
    over.set()
    resumed = sum(await chatting)
    unconfirmed = sum(person.count - len(person.acknowledged) for person in people)
    return {"resumed": f"{resumed} of {PEOPLE}", "not acknowledged": unconfirmed} | audit(
        apps[0].folder, people
    )


def run(fault):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        model = stack.enter_context(standin.StandIn(tagged_reply, stream_seconds=3, record=False))
        postgres = stack.enter_context(Postgres()) if fault in (unreachable, two_servers) else None
        os.environ.update(model.env(), RESEARCHER_PASSWORD="a benchmark's password")
        os.environ.update(
            COGNITIVE_DATA_DIR=str(folder / "data"), COGNITIVE_CONFIG=str(folder / "config.json")
        )
        os.environ["COGNITIVE_DATABASE_URL"] = postgres.new_database() if postgres else ""
        open_crowd_study(folder, PEOPLE, PEOPLE, detection_mode="ai" if fault is storm else "uai")
        apps = [stack.enter_context(App(folder)) for _ in range(2 if fault is two_servers else 1)]
        return asyncio.run(endure(fault, apps, model, postgres))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", default=list(SCENARIOS), help=", ".join(SCENARIOS))
    failed = False
    for name in parser.parse_args().scenarios:
        result = run(SCENARIOS[name])
        print(name, result, flush=True)
        failed |= any(result[key] for key in ("lost", "doubled", "crossed", "page errors"))
        failed |= result["resumed"] != f"{PEOPLE} of {PEOPLE}"
    sys.exit(failed)


if __name__ == "__main__":
    main()

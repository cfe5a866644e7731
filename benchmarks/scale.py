"""Export and Explore at 200 and at 2,000 participants of 30 turns each.

python -m benchmarks.scale [--people N]
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import psutil
from playwright.sync_api import expect

from study import Lab
from study.analysis import samples
from tests.browsing import COMMAND, App, open_chromium
from tests.results.fabricating import add_study

TURNS = 30
VISITS = 5


def run(folder, *arguments):
    """Seconds, CPU seconds and peak megabytes of one command."""
    started = time.monotonic()
    process = subprocess.Popen(
        [COMMAND, *arguments], cwd=folder, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    )
    # Sampled, because the kernel's own peak for a child starts at its parent's size.
    watched, peak = psutil.Process(process.pid), 0
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        peak = max(peak, watched.memory_info().rss)
        time.sleep(0.02)
    _, status, usage = ended
    assert status == 0, arguments
    return time.monotonic() - started, usage.ru_utime + usage.ru_stime, peak / 1e6


def draw(browser, app):
    """Seconds until a new visitor sees the means, and until they see another measure's."""
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    started = time.monotonic()
    page.goto(f"{app.url}/explore")
    page.locator(".ytitle", has_text="Frustration").wait_for(timeout=120_000)
    visit = time.monotonic() - started
    page.get_by_role("combobox", name="Measure").click()
    option = page.get_by_role("option", name="Boredom")
    expect(option).to_be_visible()
    started = time.monotonic()
    option.click()
    page.wait_for_function("document.querySelector('.ytitle')?.textContent === 'Boredom'")
    redraw = time.monotonic() - started
    page.close()
    return visit, redraw


def fill(folder, people):
    """Returns the CPU seconds of packing every session, which a server does as each one ends."""
    with Lab(data_dir=folder / "data") as lab:
        sessions = add_study(lab, people, [TURNS], kind="imported")
        # Empty logs, newer than their sessions, keep the server from rebuilding them while it is timed.
        for path in (path for session in sessions for path in lab.logs.paths(session)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        [dataset] = samples.datasets(lab)
        started = time.process_time()
        samples.trajectories(lab, dataset, samples.members(lab, dataset), "emotion")
        return time.process_time() - started


def report(name, pair):
    small, large = pair
    print(f"| {name} | {small:.2f} | {large:.2f} | {large / small:.1f} |", flush=True)


def explore(folders):
    """The sizes take turns, so that other work on the machine slows both alike."""
    unused = {"COGNITIVE_MODEL": "openai:unused", "OPENAI_API_KEY": "unused"}
    with App(folders[0], unused) as small, App(folders[1], unused) as large, open_chromium() as browser:
        browser.new_page().goto(f"{small.url}/_stcore/health")
        first, *later = [[draw(browser, app) for app in (small, large)] for _ in range(1 + VISITS)]
    report("Explore, first visit after a start (s)", [visit for visit, _ in first])
    for index, name in enumerate(("Explore, later visit (s)", "Explore, another measure (s)")):
        report(name, [median(times[size][index] for times in later) for size in (0, 1)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=200, help="The smaller size.")
    sizes = [parser.parse_args().people * factor for factor in (1, 10)]
    print(f"| Participants | {sizes[0]:,} | {sizes[1]:,} | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary:
        places = [Path(temporary, str(size)) for size in sizes]
        report("Packing all sessions at once (CPU s)", map(fill, places, sizes))
        explore(places)
        for form in ("csv", "bundle", "json"):
            runs = [run(place, "export", "--out", form, "--format", form) for place in places]
            for unit, pair in zip(("s", "CPU s", "peak MB"), zip(*runs, strict=True), strict=True):
                report(f"Export {form} ({unit})", pair)
        report("Verify (CPU s)", [run(place, "verify", "bundle")[1] for place in places])

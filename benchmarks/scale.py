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
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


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


def measure(folder, people, browser):
    found = {}
    with Lab(data_dir=folder / "data") as lab:
        sessions = add_study(lab, people, [TURNS], kind="imported")
        [dataset] = samples.datasets(lab)
        started = time.monotonic()
        samples.trajectories(lab, dataset, samples.members(lab, dataset), "emotion")
        found["Packing, if no session was packed at its end (s)"] = time.monotonic() - started
        # Empty logs, newer than their sessions, keep the server from rebuilding them while it is timed.
        for path in (path for session in sessions for path in lab.logs.paths(session)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
    for form in ("csv", "json", "bundle"):
        seconds, cpu, megabytes = run(folder, "export", "--out", form, "--format", form)
        found |= {
            f"Export {form} (s)": seconds,
            f"Export {form} (CPU s)": cpu,
            f"Export {form} (MB)": megabytes,
        }
    found["Verify (s)"] = run(folder, "verify", "bundle")[0]
    with App(folder, {"COGNITIVE_MODEL": "openai:unused", "OPENAI_API_KEY": "unused"}) as app:
        found["Explore, first visit after a start (s)"] = draw(browser, app)[0]
        visits, redraws = zip(*(draw(browser, app) for _ in range(VISITS)), strict=True)
    return found | {
        "Explore, later visit (s)": median(visits),
        "Explore, another measure (s)": median(redraws),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=200, help="The smaller size.")
    sizes = [parser.parse_args().people * factor for factor in (1, 10)]
    results = []
    with open_chromium() as chromium:
        for size in sizes:
            with tempfile.TemporaryDirectory() as temporary:
                results.append(measure(Path(temporary), size, chromium))
    print(f"| | {sizes[0]:,} | {sizes[1]:,} | Ratio |\n|---|---|---|---|")
    for name, small in results[0].items():
        print(f"| {name} | {small:.2f} | {results[1][name]:.2f} | {results[1][name] / small:.1f} |")

"""The documented deployment: nginx with HTTPS before two servers on PostgreSQL."""

import re
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil
from playwright.sync_api import expect

from study import Lab
from study.live.control import open_study
from study.store import queries
from tests import standin
from tests.browsing import App, free_port, send
from tests.live.walking import PASSWORD, chat, join, sees, sign_in, small_study

DOCS = Path(__file__).parents[2] / "docs"


@contextmanager
def nginx(folder, apps):
    port = free_port()
    certificate = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout privkey.pem -out fullchain.pem"
    )
    subprocess.run(certificate.split(), cwd=folder, check=True, capture_output=True)
    block = re.search(r"```nginx\n(.*?)```", (DOCS / "deployment.md").read_text(encoding="utf-8"), re.DOTALL)[
        1
    ]
    block = block.replace("listen 443", f"listen 127.0.0.1:{port}").replace("/etc/ssl/study", str(folder))
    block = block.replace("server 127.0.0.1:8501;", "".join(f"server 127.0.0.1:{app.port};" for app in apps))
    scratch = "".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(
        f"daemon off; pid nginx.pid; events {{}} http {{ access_log off; {scratch} {block} }}"
    )
    command = [shutil.which("nginx") or "/usr/sbin/nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield f"https://localhost:{port}"
        finally:
            process.terminate()


def test_two_servers_behind_nginx_serve_one_study(
    workdir, write_config, model_server, postgres, monkeypatch, new_page
):
    monkeypatch.setenv("COGNITIVE_DATABASE_URL", postgres.new_database())
    monkeypatch.setenv("RESEARCHER_PASSWORD", PASSWORD)
    write_config({"detection_mode": "uai", "study": small_study()})
    with Lab() as lab, App(workdir) as first, App(workdir) as second, nginx(workdir, [first, second]) as url:
        open_study(lab)
        researcher = new_page(f"{url}/sessions", ignore_https_errors=True)
        sign_in(researcher)
        sees(researcher, "No sessions yet")

        page = new_page(f"{url}/participant?PROLIFIC_PID=abcdef123456", ignore_https_errors=True)
        page.locator(".st-key-agree button").click()
        chat(page, "Hello", 1)
        model_server.script(standin.stall("Half a"), "Finished elsewhere.")
        send(page, "And then?")
        sees(page, "Half a")
        (serving,) = [app for app in (first, second) if _has_worked(app)]
        serving.kill()
        # No reload: the page reconnects by itself, and nginx hands it to the other server.
        sees(page, "Finished elsewhere.")
        expect(page.locator("[role=log] .ci-agent")).to_have_count(2)
        page.locator(".st-key-finish_chat button").click()
        page.locator(".st-key-finish button").click()
        sees(page, "DONE")

        researcher.reload()
        sees(researcher, "Finished elsewhere.")
        assert [
            cookie["secure"] for cookie in researcher.context.cookies() if "researcher" in cookie["name"]
        ] == [True]
        with lab.database.read() as connection:
            (session,) = queries.list_sessions(connection)
        assert [(turn.text, turn.status) for turn in lab.turns(session)] == [
            ("Hello", "ok"),
            ("And then?", "ok"),
        ]


def _has_worked(app):
    """Only a process that has taken a turn holds a lock under workers/."""
    return any("workers" in file.path for file in psutil.Process(app.process.pid).open_files())


def test_assignment_from_several_processes_stays_balanced(each_database, lab, write_config, monkeypatch):
    monkeypatch.setenv("RESEARCHER_PASSWORD", PASSWORD)
    write_config({"study": small_study()})
    open_study(lab)
    with Lab() as second, Lab() as third, ThreadPoolExecutor(12) as pool:
        people = list(pool.map(lambda n: join((lab, second, third)[n % 3], f"person{n:08}"), range(48)))
    assert sorted(person.slot for person in people) == sorted({person.slot for person in people})
    assert [person.condition for person in people].count("control") == 24

"""The real hub client against a hub on loopback."""

import hashlib
import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COMMIT = "a" * 40
FILES = {"config.json": b"{}", "model.safetensors": bytes(40_000_000), "onnx/model.json": b"{}"}
SCRIPT = """
import json
from cai.providers.local.download import download
reports = []
folder = download("lab/tiny", lambda done, total: reports.append(done / total))
print(json.dumps({"reports": reports, "files": sorted(file.name for file in folder.iterdir())}))
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        name = self.path.partition("/resolve/")[2].partition("/")[2]
        if name:
            body = FILES[name]
        elif "/tree/" in self.path:
            tree = [{"type": "file", "path": n, "size": len(b), "oid": digest(b)} for n, b in FILES.items()]
            body = json.dumps(tree).encode()
        else:
            siblings = [{"rfilename": name} for name in FILES]
            body = json.dumps({"id": "lab/tiny", "sha": COMMIT, "siblings": siblings}).encode()
        self.server.paths.append(self.path)
        self.send_response(200)
        for header in {"Content-Length": len(body), "ETag": digest(body), "X-Repo-Commit": COMMIT}.items():
            self.send_header(*header)
        self.end_headers()
        return body

    def do_GET(self):
        body = self.do_HEAD()
        for start in range(0, len(body), 10_000_000):
            time.sleep(0.15 if start else 0)
            self.wfile.write(body[start : start + 10_000_000])


def digest(body):
    return hashlib.sha1(body).hexdigest()


def test_a_download_reports_its_progress_and_happens_once(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.paths = []
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        env |= {"HF_HOME": str(tmp_path), "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"}
        try:
            first = json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT], env=env))
            hub.paths.clear()
            second = json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT], env=env))
        finally:
            hub.shutdown()
    assert first["files"] == second["files"] == ["config.json", "model.safetensors"]
    assert any(0.1 < share < 0.9 for share in first["reports"]) and first["reports"][-1] == 1
    assert second["reports"] == hub.paths == []

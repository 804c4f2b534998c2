"""Remakes docs/report.png from a real run on a racy guard. Needs chromium on PATH."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "report.png"
RACY_GUARD = """\
import json
import os


class Target:
    @staticmethod
    def create(store, cap):
        with open(f"{store}/state", "w") as f:
            json.dump(0, f)

    def __init__(self, store, cap):
        self.store, self.path, self.cap = store, f"{store}/state", cap

    def exposure(self):
        with open(self.path) as f:
            return json.load(f)

    def reserve(self, op, amount):
        spent = self.exposure()
        if not 0 < amount <= self.cap - spent:
            return False
        draft = f"{self.store}/{op}.new"
        with open(draft, "w") as f:
            json.dump(spent + amount, f)
        os.replace(draft, self.path)
        return True
"""


def main() -> None:
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or sys.exit("Install chromium and put it on PATH.")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        Path(folder, "guard.py").write_text(RACY_GUARD)
        verify = ["verify", "guard.py", "--only", "input,race,crash", "--html", "report.html"]
        status = subprocess.call([sys.executable, "-m", "harness", *verify], cwd=folder, timeout=300)
        if status != 1:
            sys.exit(f"The guard should fail with status 1, not {status}.")
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1200, "height": 600}, device_scale_factor=1.5)
        page.goto(Path(folder, "report.html").as_uri())
        first = page.locator(".finding").first.bounding_box()
        assert first is not None
        height = first["y"] + first["height"] + 10
        page.screenshot(path=PICTURE, full_page=True, clip={"x": 0, "y": 0, "width": 1200, "height": height})


if __name__ == "__main__":
    main()

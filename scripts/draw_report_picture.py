"""Photograph the report for docs/plots-and-reports.md. It needs Playwright, and Chromium on the PATH."""

import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import shrinkwise as sw

PICTURE = Path(__file__).parents[1] / "docs/images/report.png"
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
]


def main() -> None:
    fit = sw.shrink(sw.Binomial("hits", "at_bats"), sw.demo.players())
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = Path(folder) / "players.html"
        fit.report(report, label="player", above=0.3, top=10)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(offline=True, viewport={"width": 1000, "height": 700})
        page.goto(report.as_uri())
        page.screenshot(path=PICTURE)
    Image.open(PICTURE).convert("RGB").quantize(64, dither=Image.Dither.NONE).save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()

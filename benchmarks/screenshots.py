"""Takes the manual's screenshots of the simulated demo. With --all, it takes every page at every size instead."""

import argparse
import re
import subprocess
from pathlib import Path

from playwright.sync_api import expect

from support.browsers import answer, chromium
from support.processes import PLUMEWATCH, ROOT, running, wait_for

SIZES = {"wall": (1920, 1080), "tablet": (1024, 768), "upright": (768, 1024)}
PAGES = "", "cameras/north-flange", "alarms", "alarms/1", "history?camera=north-flange", "register", "performance"

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", type=Path, metavar="DIR")
    folder = parser.parse_args().all
    with running(PLUMEWATCH, "demo", stdout=subprocess.PIPE, text=True) as demo, chromium() as browser:
        link = next(found[0] for line in demo.stdout if (found := re.search(r"http://\S+", line)))
        page = browser.new_page(viewport={"width": 1440, "height": 640}, locale="en-GB", timezone_id="Europe/Berlin")

        def take(path, name, size):
            page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
            page.goto(f"{link.partition('/signin')[0]}/#/{path}")
            page.wait_for_timeout(1200)
            page.screenshot(path=(folder or ROOT / "docs/images") / f"{name}.jpg", quality=82)

        page.goto(link)
        expect(page.locator(".camera.high")).to_be_visible()
        page.get_by_role("heading", name="Overview").click()
        take("", "overview", (1440, 900))
        page.get_by_role("main").get_by_role("link", name="Leak: north-flange").click()
        answer(page, "Confirmed leak", Equipment="FL-2104", Note="Steady plume from the flange.")
        wait_for(lambda: page.locator("video").evaluate("video => video.duration > 15"))
        page.locator("video").evaluate("video => video.currentTime = 12")
        take("alarms/1", "alarm", (1440, 940))
        for name, size in SIZES.items() if folder else ():
            page.emulate_media(color_scheme="dark" if name == "tablet" else "light")
            for number, path in enumerate([*PAGES, "health", "audit", "access"]):
                take(path, f"{name}-{number}", size)

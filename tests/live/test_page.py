import os
import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from support.processes import PLUMEWATCH, Service, free_port, running


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def test_the_demo_signs_a_browser_in_once_and_shows_its_leak(browser, tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with running(PLUMEWATCH, "demo", stdout=subprocess.PIPE, text=True, env=environment) as demo:
        link = next(found[0] for line in demo.stdout if (found := re.search(r"http://\S+", line)))
        page = browser.new_page()
        page.goto(link)
        expect(page.locator(".camera.leak .name")).to_have_text("north-flange")
        expect(page.locator(".camera .state")).to_have_text(["LEAK", "Clear", "Clear"])
        expect(page.locator(".camera.leak img")).to_have_js_property("naturalWidth", 320)
        page.locator(".alarm.leak").get_by_role("button", name="Acknowledge").click()
        expect(page.locator(".alarm.leak .state")).to_have_text("Active, acknowledged by demo")
        page.get_by_role("link", name="API").click()
        expect(page.get_by_text("/api/v1/alarms/{id}/acknowledge")).to_be_visible()

        stranger = browser.new_page()
        stranger.goto(link)
        expect(stranger.get_by_role("alert")).to_contain_text("has been used")
        demo.terminate()
        assert demo.wait(20) == 0
    assert not list(tmp_path.glob("plumewatch-demo-*"))


def test_the_page_never_reads_clear_without_the_service_and_catches_up(browser, tmp_path, quiet_video):
    name = "<img src=x> & 50% #1?"
    cameras = [{"name": name, "url": quiet_video}, {"name": "off", "url": f"rtsp://127.0.0.1:{free_port()}/a"}]
    service, page = Service(tmp_path, cameras, alarms={"fault_delay_s": 2}), browser.new_page()
    with service:
        page.goto(service.url)
        for token, result in [("wrong", "not known"), (service.new_token("wall", "viewer"), "1 of 2 cameras good")]:
            page.get_by_label("Token").fill(token)
            page.get_by_role("button").click()
            expect(page.get_by_text(result)).to_be_visible()
        expect(page.locator(".camera .name")).to_have_text([name, "off"])
        expect(page.locator(".camera .state")).to_have_text(["Clear", "FAULT"])
        expect(page.locator(".camera img").first).to_have_js_property("naturalWidth", 320)
        page.get_by_role("button", name="Acknowledge").click()
        expect(page.locator("#problem")).to_contain_text("needs the operator role")
    expect(page.locator("#offline")).to_be_visible()
    expect(page.locator(".camera .state")).to_have_text(["UNKNOWN", "UNKNOWN"])
    with service:
        expect(page.locator(".camera .state")).to_have_text(["Clear", "FAULT"])
        expect(page.locator("#offline")).to_be_hidden()

import csv
import os
import re
import signal
import subprocess
import time
import zipfile

import av
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from support.browsers import answer, chromium, signed_in
from support.processes import PASSWORD, PLUMEWATCH, Service, free_port, running, wait_for

MARKUP = "<img src=x onerror=a()> & 50% #1?"
COUNT_HORNS = """
    window.horns = 0;
    for (const [name, change] of [["start", 1], ["stop", -1]]) {
        const original = AudioBufferSourceNode.prototype[name];
        AudioBufferSourceNode.prototype[name] = function () { window.horns += change; return original.call(this); };
    }
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def down(name):
    return {"name": name, "url": f"rtsp://127.0.0.1:{free_port()}/a"}


def expect_horn(page, sounding):
    wait_for(lambda: page.evaluate("window.horns") == sounding, 10)


def saved(page, click):
    with page.expect_download() as download:
        click()
    return download.value.path()


def test_the_demo_signs_a_browser_in_once_and_shows_its_leak(browser, tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with running(PLUMEWATCH, "demo", stdout=subprocess.PIPE, text=True, env=environment) as demo:
        link = next(found[0] for line in demo.stdout if (found := re.search(r"http://\S+", line)))
        page, addresses = browser.new_page(), set()
        page.on("request", lambda request: addresses.add(request.url.removeprefix("blob:").split("/")[2]))
        # Each look that the test takes at a page counts as a click, so the page notes this banner by itself.
        page.add_init_script("setInterval(() => window.warned ||= document.querySelector('.blocked')?.innerText, 50)")
        page.goto(link)
        time.sleep(3)
        assert "The browser blocks sound" in page.evaluate("window.warned")
        expect(page.locator(".camera .state")).to_have_text(["LEAK", "Clear", "Clear"])
        expect(page.locator(".camera.high .name")).to_have_text("north-flange")
        expect(page.locator(".camera.high img")).to_have_js_property("naturalWidth", 320)
        page.get_by_role("link", name="Health").click()
        expect(page.get_by_text("The browser blocks sound")).to_be_hidden()
        page.get_by_role("link", name="API").click()
        expect(page.get_by_text("/api/v1/alarms/{id}/acknowledge")).to_be_visible()
        assert addresses == {link.split("/")[2]}

        stranger = browser.new_page()
        stranger.goto(link)
        expect(stranger.get_by_role("alert")).to_contain_text("has been used")
        demo.terminate()
        assert demo.wait(20) == 0
    assert not list(tmp_path.glob("plumewatch-demo-*"))


def test_two_operators_run_a_shift(browser, tmp_path, leak_video):
    service = Service(tmp_path, [{"name": MARKUP, "url": leak_video}], alarms={"longest_shelf_s": 3})
    for name in ("ann", "bob"):
        service.new_account(name, "operator")
    with service:
        ann = signed_in(browser, service, "ann", COUNT_HORNS, timezone_id="Asia/Kolkata")
        bob = signed_in(browser, service, "bob")
        expect(ann.locator(".menu time")).to_contain_text("GMT+5:30")
        for page in (ann, bob):
            page.get_by_role("main").get_by_role("link", name=f"Leak: {MARKUP}").click()
        expect_horn(ann, True)
        wait_for(lambda: ann.locator("video").evaluate("video => video.currentTime") > 0.5)

        ann.get_by_role("banner").get_by_role("button", name="Acknowledge").press("Enter")
        expect(bob.locator("p.state")).to_contain_text("Active, acknowledged by ann")
        expect_horn(ann, False)
        answer(bob, "Shelve", Reason=MARKUP)
        expect(ann.locator("p.state")).to_contain_text("Shelved by bob until")
        expect(ann.locator("p.state")).to_contain_text("Active, unacknowledged")
        expect_horn(ann, True)

        answer(ann, "False alarm", Cause="Steam")
        expect_horn(ann, False)
        ann.get_by_role("button", name="Plain").click()
        wait_for(lambda: ann.locator("video").evaluate("video => video.duration > 14 && video.currentTime > 0.5"))
        ann.get_by_role("link", name="History").click()
        with zipfile.ZipFile(saved(ann, ann.get_by_role("button", name="Export false alarms").click)) as footage:
            assert footage.namelist() == ["false-alarms/1-steam.mp4"]
            assert av.open(footage.open(footage.namelist()[0])).streams.video[0].frames > 14 * 25

        answer(bob, "Confirmed leak", Equipment="=P-101", Note=MARKUP)
        answer(bob, "Add a note", Text=MARKUP)
        expect(bob.locator(".entries .text")).to_contain_text([MARKUP, MARKUP])
        expect(ann.get_by_role("cell", name="Confirmed leak")).to_be_visible()
        ann.get_by_role("link", name="Register").click()
        answer(ann, "Record a repair", Note="new gasket")
        expect(bob.get_by_text("new gasket")).to_be_visible()
        with saved(ann, ann.get_by_role("link", name="Export as CSV").click).open(encoding="utf-8-sig") as file:
            (row,) = csv.DictReader(file)
        assert [row[name] for name in ("equipment", "camera", "status")] == ["'=P-101", MARKUP, "repaired"]
        with ann.expect_popup() as report:
            ann.get_by_role("link", name="Report").click()
        expect(report.value.get_by_role("cell", name=MARKUP, exact=True)).to_have_count(2)
        expect(report.value.locator("img")).to_have_count(2)
        expect(report.value.locator("img").last).to_have_js_property("naturalWidth", 320)

        trail = [(entry["who"], entry["action"]) for entry in reversed(service.get("audit", alarm=1)["items"])]
        who, actions = zip(*trail, strict=True)
        assert who == ("ann", "bob", "(service)", "ann", "bob", "bob", "ann")
        assert actions == ("acknowledged", "held", "released", "judged", "judged", "noted", "repair_recorded")
        assert ann.errors == bob.errors == []


def test_a_live_leak_comes_first_and_a_double_click_silences_one_alarm(browser, tmp_path, leak_video):
    cameras = [{"name": name, "url": leak_video, "priority": "low"} for name in "ab"]
    service = Service(tmp_path, [*cameras, down("off")], alarms={"fault_delay_s": 1})
    service.new_account("ann", "operator")
    with service:
        page = signed_in(browser, service, "ANN")
        expect(page.locator(".alarm a")).to_have_text([re.compile("Leak"), re.compile("Leak"), "Fault (down): off"])
        button = page.get_by_role("banner").get_by_role("button", name="Acknowledge")
        button.click()
        page.wait_for_timeout(250)
        page.mouse.down()
        page.mouse.up()
        page.wait_for_timeout(1000)
        assert service.get("status")["unacknowledged"] == 2
        button.focus()
        for _ in range(20):
            page.keyboard.down("Enter")
            page.wait_for_timeout(50)
        expect(page.locator(".banner.urgent")).to_contain_text("Fault (down): off")
        assert service.get("status")["unacknowledged"] == 1


def test_the_console_never_reads_clear_without_the_service_and_catches_up(browser, tmp_path, quiet_video):
    cameras = [{"name": "north", "url": quiet_video}, *map(down, "abc")]
    service, page = Service(tmp_path, cameras, alarms={"fault_delay_s": 2}), browser.new_page()
    page.add_init_script(COUNT_HORNS)
    states, lost = page.locator(".camera .state"), page.locator(".banner.lost")
    with service:
        page.goto(service.url)
        page.get_by_text("Use a token instead").click()
        for token, result in [("wrong", "not known"), (service.new_token("wall", "viewer"), "1 of 4 cameras good")]:
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
            expect(page.get_by_text(result)).to_be_visible()
        expect(states).to_have_text(["FAULT", "FAULT", "FAULT", "Clear"])
        expect(page.locator(".alarm a")).to_have_text(["Fault (down): 3 cameras"])
        expect(page.get_by_role("button", name="Acknowledge")).to_have_count(0)
        service.post("alarms/acknowledge", ids=[1, 2, 3])
        expect_horn(page, False)
        expect(page.get_by_alt_text("Picture from north")).to_be_visible()

        # A stopped process closes no connection, as with a pulled cable.
        service.process.send_signal(signal.SIGSTOP)
        expect(lost).to_contain_text("No connection")
        expect(states).to_have_text(["UNKNOWN"] * 4)
        expect(page.locator(".camera .mark").first).to_contain_text("Stale")
        expect_horn(page, True)
    with service:
        service.http.put("/api/v1/cameras/a/out-of-service", json={"reason": "moved"}).raise_for_status()
        expect(states).to_have_text(["FAULT", "FAULT", "Out of service", "Clear"])
        expect(lost).to_be_hidden()
        subprocess.run([PLUMEWATCH, "token", "revoke", "wall", "--config", service.config], check=True)
        expect(lost).to_contain_text("You are signed out")


@pytest.mark.long
def test_every_page_is_accessible_in_both_themes_and_fits_a_tablet(browser, tmp_path, leak_video):
    service = Service(tmp_path, [{"name": "north", "url": leak_video}, *map(down, "ab")], alarms={"fault_delay_s": 2})
    service.new_account("ada", "admin")

    def check(page):
        expect(page.get_by_text("Loading…")).to_have_count(0)
        assert (violations := Axe().run(page)).violations_count == 0, violations.generate_report()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    with service:
        (leak,) = wait_for(lambda: service.alarms(kind="leak"))
        service.post(f"alarms/{leak['id']}/verdict", outcome="confirmed_leak")
        paths = ["", "cameras/north", "alarms", "alarms?flood=1", f"alarms/{leak['id']}", "history?camera=north"]
        tablet = {"viewport": {"width": 768, "height": 1024}, "has_touch": True, "color_scheme": "dark"}
        for options in ({}, tablet):
            page = signed_in(browser, service, "ada", **options)
            for path in [*paths, "register", "performance", "health", "audit", "access"]:
                page.goto(f"{service.url}/#/{path}")
                page.wait_for_timeout(100)
                check(page)
            answer(page, "New account", Name=f"new {len(options)}", Password=PASSWORD)
            expect(page.get_by_role("cell", name=f"new {len(options)}")).to_be_visible()
            page.get_by_role("button", name="New token").click()
            check(page)
            for address in (f"/api/v1/alarms/{leak['id']}/report", "/signin"):
                page.goto(service.url + address)
                check(page)
            assert page.errors == []
            page.close()

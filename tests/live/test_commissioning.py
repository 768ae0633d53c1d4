"""docs/commissioning.md, step by step."""

import signal
import time

import cv2
import httpx
import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from plumewatch.service.demo.rtsp_server import rtsp_server
from plumewatch.simulator.video import Scenario, SimulatedCamera
from support.browsers import answer, chromium, signed_in
from support.processes import Service, free_port, mediamtx, publisher, wait_for


def as_admin(service):
    service.headers = {"Authorization": f"Bearer {service.new_token('root', 'admin')}"}
    return service


def drag(page, left, top, right, bottom):
    film = page.locator(".film.drawing").bounding_box()
    page.mouse.move(film["x"] + left * film["width"], film["y"] + top * film["height"])
    page.mouse.down()
    page.mouse.move(film["x"] + right * film["width"], film["y"] + bottom * film["height"], steps=3)
    page.mouse.up()


def test_from_an_empty_plant_to_a_zoned_and_tested_camera(tmp_path, quiet_video):
    service, password = Service(tmp_path, []), "p#ss @'w"
    service.config.write_text(f"# Our plant\nlisten: {service.url[7:]}\ncameras: []\n")
    service.new_account("ada", "admin")
    with chromium() as browser, mediamtx(tmp_path, password) as rtsp, service:
        assert (service.get("status")["leak"], service.get("status")["quality"]) == (None, "bad")
        page = signed_in(browser, service, "ada")
        dialog = page.get_by_role("dialog")
        page.get_by_role("link", name="Add a camera").click()
        page.get_by_role("button", name="Add a camera").click()
        with publisher(quiet_video, f"{rtsp}/north", loop_from_s=time.monotonic()):
            for label, value in {"Name": "north", "Address": f"{rtsp}/north", "User": "cam", "Password": "a"}.items():
                dialog.get_by_label(label).fill(value)
            dialog.get_by_role("button", name="Test the camera").click()
            expect(dialog.get_by_role("alert")).to_contain_text("password is wrong")
            dialog.get_by_label("Password").fill(password)
            dialog.get_by_role("button", name="Test the camera").click()
            expect(dialog).to_contain_text("It works: 320×240 at 25")
            dialog.get_by_role("button", name="Add it").click()

            expect(page.locator(".reading")).to_contain_text("Clear")
            drag(page, 0.42, 0.55, 0.58, 0.75)
            dialog.get_by_label("Equipment tag").fill("FL-101")
            dialog.get_by_label("Priority").select_option("critical")
            dialog.get_by_role("button", name="Done").click()
            page.get_by_role("button", name="Mask", exact=True).click()
            drag(page, 0.02, 0.02, 0.3, 0.1)
            dialog.get_by_role("button", name="Done").click()
            page.get_by_role("button", name="Check and save").click()
            expect(dialog).to_contain_text("no past leak alarm")
            dialog.get_by_role("button", name="Save").click()
            expect(page.get_by_text("Not saved yet")).to_be_hidden()

            page.get_by_role("button", name="Run a bump test").click()
            expect(page.get_by_role("main").get_by_role("status")).to_contain_text("Passed")
            page.get_by_role("button", name="Map the coverage").click()
            expect(page.locator(".cells > span")).to_have_count(48, timeout=180_000)
            expect(page.get_by_role("region", name="Covered shares")).to_contain_text("FL-101")
            assert service.get("cameras/north/coverage")[0]["covered"] > 0.6
            page.get_by_role("button", name="Raise a test alarm").click()
            expect(page.get_by_role("banner")).to_contain_text("TEST, not a leak: north")
            assert service.metric("alarms_active", camera="north", kind="test") == 1
            assert (service.camera("north")["test"], service.camera("north")["alarm_count"]) == (True, 0)

        assert (violations := Axe().run(page)).violations_count == 0, violations.generate_report()
        (zone,) = service.get("cameras/north/settings")["zones"]
        assert np.allclose(zone["box"], [0.42, 0.55, 0.58, 0.75], atol=0.01)
        assert service.config.read_text().startswith("# Our plant\n")
        assert "equipment: FL-101" in service.config.read_text()
        assert password not in str(service.get("audit")) + service.log.read_text()
        page.get_by_role("link", name="Cameras", exact=True).click()
        assert (violations := Axe().run(page)).violations_count == 0, violations.generate_report()
        page.get_by_role("link", name="north", exact=True).click()
        answer(page, "Remove the camera")
        assert service.get("cameras") == []
        assert "north" not in service.http.get("/metrics").text
        assert page.errors == []


def test_changes_leave_other_cameras_unbroken_and_a_replay_shows_what_they_would_lose(tmp_path, leak_video):
    with as_admin(Service(tmp_path, [{"name": "north", "url": leak_video}])) as service:
        service.post("weather", air_c=3, wind_m_s=7)
        service.post("cameras", name="off", url=f"rtsp://127.0.0.1:{free_port()}/a")
        (leak,) = wait_for(lambda: service.alarms(kind="leak"))
        assert leak["weather"]["air_c"] == 3
        assert {row["name"]: row["leak_alarms"] for row in service.get("conditions")} == {
            "Air under 5 °C": 1,
            "Wind over 6 m/s": 1,
        }
        wait_for(lambda: not service.get(f"alarms/{leak['id']}/evidence")["writing"])
        for changes, result in [({"masks": [{"box": [0, 0, 1, 0.75]}]}, "lost"), ({"sensitivity": "low"}, "kept")]:
            assert [one["result"] for one in service.post("cameras/north/settings/replay", **changes)["alarms"]] == [
                result
            ]

        service.http.patch("/api/v1/cameras/north/settings", json={"sensitivity": "low"}).raise_for_status()
        good = service.config.read_text()
        service.config.write_text(good.replace("low", "lwo"))
        refusal = service.http.post("/api/v1/config/reload")
        assert (refusal.status_code, "sensitivity" in refusal.json()["detail"]) == (422, True)
        assert service.camera("north")["sensitivity"] == "low"
        service.config.write_text(good.replace("low", "high").replace(service.url[7:], "127.0.0.1:1"))
        service.process.send_signal(signal.SIGHUP)
        wait_for(lambda: service.camera("north")["sensitivity"] == "high")
        assert service.post("config/reload") == {"needs_restart": ["listen"]}

        refused = [{"password_file": "/etc/hostname", "url": "rtsp://127.0.0.1/a"}, {"url": str(service.config)}]
        assert {service.http.post("/api/v1/cameras", json={"name": "x", **one}).status_code for one in refused} == {422}
        assert service.http.patch("/api/v1/cameras/north/settings", json={"url": None}).status_code == 422
        assert service.metric("disconnects_total", camera="north") == 0
        assert [(one["kind"], one["cleared_at"]) for one in service.alarms(camera="north")] == [("leak", None)]
        changes = [entry["who"] for entry in service.get("audit")["items"] if entry["action"] == "settings changed"]
        assert changes == ["(config file)", "root", "(config file)"]


class Steerable:
    """A camera whose scene and lens the test changes."""

    def __init__(self):
        self.scenes, self.view, self.lens = (
            [SimulatedCamera(Scenario(seed, distractors=False)) for seed in (11, 3)],
            0,
            np.copy,
        )

    def __call__(self, time_s):
        return self.lens(self.scenes[self.view](time_s))


@pytest.mark.long
def test_a_blurred_camera_fails_its_bump_test_and_a_tour_is_saved_and_followed(tmp_path):
    camera = Steerable()
    with (
        rtsp_server({"a": camera}) as rtsp,
        as_admin(Service(tmp_path, [{"name": "a", "url": f"{rtsp}/a"}])) as service,
    ):
        service.http.timeout = httpx.Timeout(60)
        wait_for(lambda: service.get("cameras/a/drift")[0]["usual"])
        camera.lens = lambda picture: (
            cv2.GaussianBlur(picture, (0, 0), 2.5) + np.random.randint(0, 4, picture.shape, np.uint8)
        )
        test = service.post("cameras/a/bump-test")
        assert (test["passed"], test["failure"], test["picture"][:15]) == (False, "poor_quality", "data:image/jpeg")
        assert wait_for(lambda: service.alarms(kind="fault"))[0]["reason"] == "blurred"
        assert (service.camera("a")["quality"], service.camera("a")["leak"]) == ("uncertain", None)
        for old, new in ("ab", "ba"):
            service.config.write_text(service.config.read_text().replace(f'"{old}"', f'"{new}"'))
            service.post("config/reload")
            assert (
                wait_for(lambda new=new: service.camera(new)["data_age_s"] and service.camera(new))["reason"]
                == "blurred"
            )
        camera.lens = np.copy
        service.http.post("/api/v1/cameras/a/drift/accept").raise_for_status()
        wait_for(lambda: service.camera("a")["leak"] is False)

        last = camera(0)
        for camera.lens in (np.zeros_like, lambda _: last):
            assert service.post("cameras/a/bump-test")["failure"] == "poor_quality"
        camera.lens = np.copy
        wait_for(lambda: service.camera("a")["leak"] is False)

        for camera.view, name in enumerate(["east", "west"]):
            time.sleep(1)
            service.http.put(f"/api/v1/cameras/a/views/{name}").raise_for_status()
            wait_for(lambda name=name: service.camera("a")["view"] == name)
        assert service.http.put("/api/v1/cameras/a/views/again").status_code == 409
        east, west = service.get("cameras/a/views")
        assert east["data_age_s"] > west["data_age_s"] + 1
        assert service.alarms(kind="leak") == []

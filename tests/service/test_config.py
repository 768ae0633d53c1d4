import json
import re
from contextlib import suppress
from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from plumewatch.runtime.errors import UserError
from plumewatch.service.config_file import load_config, load_data_dir
from plumewatch.service.config_parts import Section
from support.processes import ROOT, plumewatch

CAMERA = "cameras:\n  - name: north\n    url: rtsp://127.0.0.1/a\n"
reuses_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "plant.yml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "plant.yml")

    return load


def test_defaults_are_loopback_and_a_folder_beside_the_file(load, tmp_path):
    config = load(CAMERA)
    assert (config.listen, config.data_dir) == ("127.0.0.1:8080", tmp_path / "data")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(load, encoding):
    text = CAMERA.replace("north", "Süd") + "    band: mwir  # 3-5 µm\n"
    assert load(text.replace("\n", "\r\n"), encoding) == load(text)


def test_values_that_look_like_numbers_stay_text(load):
    (camera,) = load(CAMERA.replace("north", "0101") + "    username: no\n    password: 0123\n").cameras
    assert (camera.name, camera.source) == ("0101", "rtsp://no:0123@127.0.0.1/a")


def test_cameras_can_share_settings_by_anchor(load):
    config = load("cameras:\n- &a {name: a, url: 'rtsp://127.0.0.1/a', band: lwir}\n- {<<: *a, name: b}\n")
    assert [(camera.name, camera.band) for camera in config.cameras] == [("a", "lwir"), ("b", "lwir")]


def test_a_password_comes_from_the_environment_or_a_file(load, tmp_path, monkeypatch):
    monkeypatch.setenv("NORTH", "a#b")
    (tmp_path / "secret.txt").write_bytes(b"\xef\xbb\xbfa#b\r\n")
    for setting in ("password_env: NORTH", "password_file: secret.txt"):
        assert load(f"{CAMERA}    username: u\n    {setting}\n").cameras[0].source == "rtsp://u:a%23b@127.0.0.1/a"


def test_tokens_can_be_made_without_the_cameras_passwords(tmp_path):
    (tmp_path / "plant.yml").write_text(f"{CAMERA}    username: u\n    password_env: NOT_SET\n")
    assert load_data_dir(tmp_path / "plant.yml") == tmp_path / "data"


@reuses_folder
@given(password=st.text(st.characters(min_codepoint=32, max_codepoint=126), min_size=1, max_size=20))
def test_any_password_reaches_the_camera_unchanged(load, password):
    config = load(f"{CAMERA}    username: u\n    password: {json.dumps(password)}\n")
    parts = urlsplit(config.cameras[0].source)
    assert (unquote(parts.password), parts.hostname, parts.path) == (password, "127.0.0.1", "/a")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: cameras: is missing"),
        ("lisen: 127.0.0.1:1\n" + CAMERA, "line 1: lisen: is not a setting. Write `listen`"),
        (CAMERA.replace("url", "URL"), "line 3: cameras[0].URL: is not a setting. Write `url`"),
        (CAMERA + "alarms:\n  on_delay_s: soon\n", "line 5: alarms.on_delay_s: must be a number with no unit"),
        (CAMERA + "alarms:\n  on_delay_s: nan\n", "line 5: alarms.on_delay_s: must be"),
        (CAMERA + "listen: 8080\n", "line 4: listen: must be an address and a port"),
        (CAMERA + "    name: south\n", "line 4: cameras[0].name: is given twice"),
        (CAMERA + CAMERA[9:], "two are named 'north'"),
        (CAMERA.replace("  - ", "    "), "line 1: cameras: must be a list"),
        (CAMERA.replace("    url", "\turl"), "line 3: not valid YAML. Indent with spaces"),
        (CAMERA + "    username: u\n    password: #hunter2\n", "line 5: cameras[0].password: has no value"),
        (CAMERA + "    username: u\n    password: *hunter2\n", "line 5: not valid YAML"),
        (CAMERA + "    username: u\n    password: !hunter2\n", "line 5: cameras[0].password: has no value"),
        (CAMERA + "    username: u\n    password: 'hunter2\n", "line 5: not valid YAML"),
        (CAMERA + "    password: hunter2\n", "line 2: cameras[0]: has a password and no `username`"),
        (CAMERA + "    pasword: hunter2\n", "Write `password`"),
        ("cameras: [{name: a, url: 'rtsp://127.0.0.1', password:hunter2}]", "cameras[0]: has an entry with no"),
        ("cameras: [{name: a, password: ab,hunter2}]", "cameras[0]: has an entry with no value"),
        (CAMERA + "data_dir: plant.yml\n", "line 4: data_dir: is a file"),
        (CAMERA.replace("//", "//u:hunter2#@"), "line 3: cameras[0].url: needs a host and a valid port"),
        (CAMERA.replace("//", "//u:12/hunter2@"), "give `username` and `password`"),
        (CAMERA.replace("//", "//u:12?hunter2@"), "give `username` and `password`"),
        (CAMERA.replace("rtsp://", "u:hunter2@"), "neither an existing file nor a URL"),
        (CAMERA.replace("rtsp://", "ftp://u:hunter2@"), "must start with one of rtsp://"),
        ("a: &a [*a]\n", "over 8 levels deep"),
        ("[" * 5000, "nested too deeply"),
    ],
)
def test_an_error_gives_the_file_the_line_and_the_fix_and_no_password(load, text, message):
    with pytest.raises(UserError, match=re.escape(message)) as caught:
        load(text)
    assert "plant.yml" in str(caught.value)
    assert "hunter2" not in str(caught.value)


@reuses_folder
@given(at=st.integers(0, len(CAMERA)), typed=st.text(":-#&*!|>'\"%@[]{},?\n\t ~a1\\", max_size=4))
def test_a_slip_of_the_keys_loads_or_is_explained(load, at, typed):
    with suppress(UserError):
        assert load(CAMERA[:at] + typed + CAMERA[at:]).cameras


def test_the_command_prints_one_line_and_fails(tmp_path):
    result = plumewatch("serve", "gone.yml", cwd=tmp_path)
    assert result.returncode == 1
    assert result.stderr == "plumewatch: gone.yml: No such file or directory. Give the path of a YAML config file.\n"


@pytest.mark.parametrize("command", ["scan", "check", "serve"])
def test_a_url_in_place_of_a_file_is_refused_without_its_password(command):
    result = plumewatch(command, "rtsp://u:hunter2@127.0.0.1/a")
    assert result.returncode == 2
    assert "not a URL" in result.stderr
    assert "hunter2" not in result.stdout + result.stderr


def test_the_manual_lists_every_setting():
    manual = "".join((ROOT / f"docs/{name}.md").read_text(encoding="utf-8") for name in ("configuration", "outputs"))
    fields = [
        name
        for kind in Section.__subclasses__()
        for section in (kind, *kind.__subclasses__())
        for name in section.model_fields
    ]
    assert [name for name in fields if f"`{name}`" not in manual] == []

import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plumewatch.runtime.errors import UserError
from plumewatch.service.config_editing import edit_camera
from plumewatch.service.config_file import load_config

PLANT = """\
# The north plant
listen: 127.0.0.1:8080  # loopback only
cameras:
  # By the gate
  - name: 007
    url: rtsp://192.0.2.10/a  # fixed address
    username: no
    password: 0123
    zones:
      - equipment: P-1  # the pump
        box: [0.1, 0.1, 0.3, 0.3]

  # On the mast
  - name: south
    url: "rtsp://192.0.2.11/b"
alarms:
  off_delay_s: 60  # windy site
"""
COMMENTS = [line[line.index("#") :] for line in PLANT.splitlines() if "#" in line]
ZONE = {"equipment": "P-1", "box": [0.1, 0.1, 0.3, 0.3]}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "plant.yml").write_text(PLANT)
    return tmp_path / "plant.yml"


def test_a_change_touches_only_its_own_lines(path):
    edit_camera(path, "south", {"sensitivity": "high"})
    assert path.read_text() == PLANT.replace('/b"\n', '/b"\n    sensitivity: high\n')
    edit_camera(path, "south", {"sensitivity": None})
    assert path.read_text() == PLANT


def test_comments_stay_with_what_they_describe(path):
    second = "      - equipment: V-2  # leaks often\n        box: [0.5, 0.5, 0.6, 0.6]\n"
    first = "      - equipment: P-1  # the pump\n        box: [0.1, 0.1, 0.3, 0.3]\n"
    path.write_text(PLANT.replace(first, f"{first}      # the valve\n{second}"))
    edit_camera(path, "007", {"zones": [{"equipment": "V-2", "box": [0.5, 0.5, 0.6, 0.6]}], "band": "lwir"})
    assert path.read_text() == PLANT.replace(first, f"      # the valve\n{second}    band: lwir\n")


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
@pytest.mark.parametrize("indented", [True, False])
def test_comments_and_odd_values_survive(path, encoding, newline, indented):
    lines = [line if indented or not 2 < number < 15 else line[2:] for number, line in enumerate(PLANT.split("\n"))]
    path.write_bytes(newline.join(lines).encode(encoding))
    edit_camera(path, "007", {"zones": [ZONE | {"priority": "critical"}, ZONE | {"equipment": "1e3"}]})
    config = edit_camera(path, "new", {"url": "rtsp://192.0.2.12/c", "username": "a", "password": "p: #'"})
    assert config == load_config(path)
    assert [camera.source for camera in config.cameras][::2] == [
        "rtsp://no:0123@192.0.2.10/a",
        "rtsp://a:p%3A%20%23%27@192.0.2.12/c",
    ]
    assert [zone.equipment for zone in config.cameras[0].zones] == ["P-1", "1e3"]
    assert [comment for comment in COMMENTS if comment not in path.read_text()] == []
    assert (newline == "\r\n") == (b"\r\n" in path.read_bytes())
    assert path.stat().st_mode & 0o007 == 0


def test_a_plant_can_be_emptied_and_filled_again(path):
    edit_camera(path, "007", None)
    assert "# On the mast" in path.read_text()
    assert edit_camera(path, "south", None).cameras == []
    assert edit_camera(path, "new", {"url": "rtsp://192.0.2.12/c"}).alarms.off_delay_s == 60
    assert "\n  - name: new\n" in path.read_text()


@given(
    st.text(min_size=1, max_size=30).map(str.strip).filter(str.isprintable).filter(bool)
    | st.sampled_from(["no", "null", "~", "0x1F", "1-2", "2027-01-02", "-"])
)
def test_any_text_comes_back_as_it_was_given(text):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "plant.yml")).write_text(PLANT)
        changes = {"zones": [ZONE | {"equipment": text}], "username": "a", "password": text}
        camera = edit_camera(path, "south", changes).cameras[1]
        assert camera.zones[0].equipment == camera.password.get_secret_value() == text


@pytest.mark.parametrize(
    ("text", "changes", "message"),
    [
        (PLANT, {"zones": [ZONE | {"box": [5, 5, 9, 9]}]}, "fractions of the picture"),
        (PLANT, {"masks": [{"box": [0, 0, 1, 0.5]}, {"box": [0, 0.5, 1, 1]}]}, "80% of its picture"),
        (PLANT, {"masks": [{"box": [0, 0, 0.4, 0.4]}]}, "hide the zone 'P-1'"),
        ("cameras:\n- &a {name: '007', url: 'rtsp://a/'}\n- {<<: *a, name: b}\n", {"band": "lwir"}, "alias"),
    ],
)
def test_a_change_that_would_be_wrong_leaves_the_file_alone(path, text, changes, message):
    path.write_text(text)
    with pytest.raises(UserError, match=message):
        edit_camera(path, "007", changes)
    assert path.read_text() == text

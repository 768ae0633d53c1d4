import json
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plumewatch.evaluation.datasets import read_dataset
from plumewatch.evaluation.tags import add_tags
from plumewatch.evaluation.videos import Video, refuse_shared_videos
from plumewatch.runtime.errors import UserError
from plumewatch.runtime.recordings import Recording
from support.videos import counting_video

CVAT = """<?xml version="1.0" encoding="utf-8"?>
<annotations><version>1.1</version>
<meta><task><name>north</name><mode>interpolation</mode>
<start_frame>10</start_frame><stop_frame>16</stop_frame><frame_filter>step=2</frame_filter>
<labels><label><name>person</name></label><label><name>Gas</name></label></labels>
<original_size><width>40</width><height>20</height></original_size><source>north.mp4</source></task></meta>
<track id="0" label="Gas">
<box frame="12" outside="0" xtl="4" ytl="5" xbr="20" ybr="25"><attribute name="Weather">Rain</attribute></box>
<box frame="14" outside="1" xtl="4" ytl="5" xbr="20" ybr="25"/></track>
<track id="1" label="Gas"><polygon frame="16" outside="0" points="0,0;10,5;4,10"/></track>
<track id="2" label="person"><box frame="10" outside="0" xtl="1" ytl="1" xbr="9" ybr="9"/></track>
</annotations>"""


def write_frames(folder, names):
    folder.mkdir(parents=True, exist_ok=True)
    for level, name in enumerate(names):
        cv2.imencode(".png", np.full((20, 40), level % 256, np.uint8))[1].tofile(folder / name)


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cvat") / "export"
    write_frames(folder / "images", [f"frame_{number:06}.PNG" for number in range(10, 17, 2)])
    (folder / "annotations.xml").write_text(CVAT)
    (folder / "north.mp4").write_text("the labelled video, which must not be taken for a gas-free one")
    return folder


@pytest.fixture(scope="module")
def coco(tmp_path_factory):
    root = tmp_path_factory.mktemp("coco")
    write_frames(root / "val", ["001_00001.png", "001_00002.png"])
    images = [{"id": n, "file_name": f"001_0000{n}.png", "width": 40, "height": 20} for n in (2, 1)]
    boxes = [{"image_id": 2, "category_id": 0, "bbox": [4, 5, 16, 5]}]
    return root, {"images": images, "annotations": boxes, "categories": [{"id": 0, "name": "Gas"}]}


@pytest.mark.parametrize("form", ["folder", "xml", "zip"])
def test_a_cvat_export_is_read_in_any_form(export, tmp_path, form):
    zipped = tmp_path / "task.zip"
    shutil.make_archive(zipped.with_suffix(""), "zip", export)
    (video,) = read_dataset({"folder": export, "xml": export / "annotations.xml", "zip": zipped}[form])
    assert (video.name, video.recording.fps, video.tags) == ("north", 12.5, {"weather": "rain"})
    assert video.gas == {0: [], 1: [(0.1, 0.25, 0.5, 1)], 2: [], 3: [(0, 0, 0.25, 0.5)]}
    assert [picture[0, 0] for picture in video.recording.pictures()] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</annotations>", "", "cut off or not XML"),
        ("task>", "project>", "Export each task"),
        ('<track id="0"', '<image/><track id="0"', "CVAT for video"),
        (">16<", ">18<", "some are missing"),
        ('xtl="4"', 'xtl="nan"', "corner is missing or wrong"),
        ("polygon", "ellipse", "frame 16 marks gas with a"),
        ("Gas", "smoke", "none of the labels"),
    ],
)
def test_a_bad_cvat_export_is_refused_with_its_cause(export, old, new, message):
    (export / "bad.txt.xml").write_text(CVAT.replace(old, new))
    with pytest.raises(UserError, match=message):
        read_dataset(export / "bad.txt.xml")
    (export / "bad.txt.xml").unlink()


def test_god_videos_own_annotations_are_read_in_frame_order_from_zero(shared, tmp_path):
    write_frames(tmp_path / "val", [f"{video}_{frame:05}.png" for video in ("079", "114") for frame in range(1, 251)])
    (tmp_path / "annotations").mkdir()
    videos = read_dataset(shutil.copyfile(shared / "reference/GOD_val_demo.json", tmp_path / "annotations/val.json"))
    assert [(video.name, sorted(video.gas)) for video in videos] == [
        (name, list(range(250))) for name in ("079", "114")
    ]
    assert videos[0].gas[118] == [(42 / 320, 157 / 240, 140 / 320, 230 / 240)]
    assert next(videos[0].recording.pictures(118))[0, 0] == 118


@pytest.mark.parametrize("gap", [0, 30])
@pytest.mark.parametrize("name", ["libx264.mp4", "libx264.mkv", "libx264.ts", "mpeg4.avi", "mpeg2video.mpg"])
def test_every_frame_of_a_video_is_found_by_its_number(tmp_path, name, gap):
    recording = Recording.of_video(counting_video(tmp_path / name, name.partition(".")[0], gap))
    assert recording.fps == pytest.approx(25)
    # An MPEG program stream does not stamp every small frame.
    assert recording.frames_after_gaps(0.5) == pytest.approx([40] * bool(gap), abs=10 * name.endswith(".mpg"))
    in_order = [picture.mean() for picture in recording.pictures()]
    assert in_order == pytest.approx(range(0, 200, 2), abs=5)
    assert [next(recording.pictures(first)).mean() for first in range(100)] == in_order
    assert [picture.mean() for picture in recording.pictures(50, 7)] == in_order[50::7]
    assert list(recording.pictures(500)) == []


def test_frames_are_found_in_videos_that_were_joined_with_their_own_timestamps(tmp_path):
    (tmp_path / "twice.ts").write_bytes(2 * counting_video(tmp_path / "once.ts").read_bytes())
    recording = Recording.of_video(tmp_path / "twice.ts")
    assert [len(list(recording.pictures(first))) for first in (30, 130)] == [170, 70]


def test_labels_may_go_past_the_length_that_a_header_gives(tmp_path):
    counting_video(tmp_path / "north.mpg", "mpeg2video")
    (tmp_path / "north.xml").write_text(CVAT.replace("<stop_frame>16", "<stop_frame>98"))
    (video,) = read_dataset(tmp_path / "north.xml")
    assert video.recording.length < max(video.gas) == 98


@pytest.mark.parametrize("name", ["huge.json", "huge.xml"])
def test_labels_past_the_limit_are_refused_unread(tmp_path, name):
    with (tmp_path / name).open("wb") as file:
        file.truncate(10**9 + 1)
    with pytest.raises(UserError, match="limit of 1 GB"):
        read_dataset(tmp_path / name)


def test_a_missing_picture_is_named(coco):
    root, content = coco
    extra = {"id": 3, "file_name": "001_00003.png", "width": 40, "height": 20}
    (root / "bad.json").write_text(json.dumps(content | {"images": [*content["images"], extra]}))
    with pytest.raises(UserError, match=r"001_00003\.png: missing"):
        read_dataset(root / "bad.json")


@given(st.data())
def test_damaged_labels_give_valid_boxes_or_a_message(export, coco, data):
    path, text = data.draw(
        st.sampled_from(
            [(export.parent / "export/.damaged.xml", CVAT), (coco[0] / "damaged.json", json.dumps(coco[1]))]
        )
    )
    start = data.draw(st.integers(0, len(text)))
    patch = data.draw(st.sampled_from(["", "-", "0", "9" * 30, '"', "<", "null", "1e999"]))
    path.write_text(text[:start] + patch + text[start + data.draw(st.integers(0, 3)) :])
    try:
        boxes = [box for video in read_dataset(path) for boxes in video.gas.values() for box in boxes]
    except UserError as error:
        assert str(path.parent) in str(error)  # noqa: PT017
    else:
        assert all(0 <= x1 < x2 <= 1 and 0 <= y1 < y2 <= 1 for x1, y1, x2, y2 in boxes)


def test_the_same_footage_under_two_names_cannot_be_in_two_splits(export):
    (first,), (second,) = read_dataset(export), read_dataset(export)
    second.name = "renamed"
    refuse_shared_videos({"train": [first, second]})
    with pytest.raises(UserError, match="north of train and video renamed of val are the same footage"):
        refuse_shared_videos({"train": [first], "val": [second]})


@pytest.mark.parametrize(
    "text",
    [
        "video,weather\n079,rain\nyard,fog\n",
        "\ufeffVideo;Weather;\r\n79;Rain ;\r\nYard.mp4;fog;\r\n;;\r\n600;snow;\r\n",
        'Site survey\n\nweather\tvideo\n"rain"\t079\nfog\tyard',
    ],
)
def test_tags_are_read_as_spreadsheets_save_them(tmp_path, text):
    videos = [Video(name, Recording.of_frames([])) for name in ("079", "yard", "other")]
    (tmp_path / "tags.csv").write_bytes(text.encode())
    add_tags(tmp_path / "tags.csv", videos)
    assert [video.tags for video in videos] == [{"weather": "rain"}, {"weather": "fog"}, {}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"name,weather\nyard,fog", "one column `video`"),
        (b"video,weather\nyard,fog\nyard,rain", "two rows that differ"),
        (b"video,weather\nyard,fog, light", "more cells"),
        (b"video,weather\nroof,fog", "names none of the videos"),
        ("video,weather\nyard,grêle".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_ambiguous_tags_are_refused(tmp_path, content, message):
    (tmp_path / "tags.csv").write_bytes(content)
    with pytest.raises(UserError, match=message):
        add_tags(tmp_path / "tags.csv", [Video("yard", Recording.of_frames([]))])

"""The real OBS, under Xvfb, driven through obs-websocket."""

import base64
import io
import json
import os
import secrets
import socket
import subprocess

import numpy as np
import pytest
from PIL import Image

from streamcorrect import Corrector, Settings
from streamcorrect.live.inputs import Input
from streamcorrect.live.session import Session
from tests.clips import difference, write_clip
from tests.scenes import LENS, selfie
from tests.waiting import eventually, free_port, program

PICTURE = selfie(40)[0]
AWKWARD_NAME = 'my "cam" ]] $é'


@pytest.fixture
def obs(cli, tmp_path, spawn):
    client, binary, xvfb = pytest.importorskip("obsws_python"), program("obs"), program("Xvfb")
    Image.fromarray(PICTURE).save(tmp_path / "still.png")
    scripts = {
        "streamcorrect.lua": (tmp_path / "still.png",),
        f"{AWKWARD_NAME}.lua": ("--source-size", "480x270", "--frame", "full", "--people", "off"),
    }
    for name, flags in scripts.items():
        assert cli("export", "--obs", "--lens", "hero10", "-o", tmp_path / name, *flags).status == 0
    port, password, config = free_port(), secrets.token_hex(), tmp_path / "obs-studio"
    (config / "basic" / "scenes").mkdir(parents=True)
    (config / "basic" / "profiles" / "test").mkdir(parents=True)
    (config / "global.ini").write_text(
        "[General]\nFirstRun=true\nEnableAutoUpdates=false\nLastVersion=2147483647\n"
        "[Basic]\nProfile=test\nProfileDir=test\nSceneCollection=test\nSceneCollectionFile=test\n"
        "[BasicWindow]\nPreviewEnabled=false\n"
        f"[OBSWebSocket]\nFirstLoad=false\nServerEnabled=true\nServerPort={port}\nAuthRequired=true\n"
        f"ServerPassword={password}\n"
    )
    video = "[General]\nName=test\n[Video]\nBaseCX=480\nBaseCY=270\nOutputCX=480\nOutputCY=270\nFPSType=1\nFPSInt=5\n"
    (config / "basic" / "profiles" / "test" / "basic.ini").write_text(video)
    scenes = {"name": "test", "current_scene": "Scene", "sources": [{"id": "scene", "name": "Scene", "settings": {}}]}
    scenes["modules"] = {"scripts-tool": [{"path": str(tmp_path / name), "settings": {}} for name in scripts]}
    (config / "basic" / "scenes" / "test.json").write_text(json.dumps(scenes))
    display = spawn(xvfb, "-displayfd", "1", "-nolisten", "tcp", stdout=subprocess.PIPE, text=True).stdout.readline()
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(tmp_path),
        "XDG_CONFIG_HOME": str(tmp_path),
        "LANG": "C.UTF-8",
    }
    spawn(binary, "--disable-updater", "--multi", env=environment | {"DISPLAY": f":{display.strip()}"})

    def connected():
        try:
            remote = client.ReqClient(host="127.0.0.1", port=port, password=password, timeout=30)
            return remote.get_scene_list().scenes and remote
        except (OSError, client.error.OBSSDKError):
            return None

    return eventually(connected)


def screenshot(obs, source):
    try:
        data = obs.send("GetSourceScreenshot", {"sourceName": source, "imageFormat": "png"}, raw=True)["imageData"]
    except Exception:  # it has no picture yet
        return np.zeros_like(PICTURE)
    return np.array(Image.open(io.BytesIO(base64.b64decode(data.split(",")[1]))).convert("RGB"))


def shows(obs, source, expected, within):
    def matches():
        return (seen := screenshot(obs, source)).shape == expected.shape and difference(seen, expected) < within

    return eventually(matches)


def ours(**settings):
    return Corrector(LENS.size, **{"lens": "hero10", "people": "off"} | settings)(PICTURE)


def test_the_filter_matches_our_output_and_a_media_source_shows_our_stream(obs, tmp_path):
    Image.fromarray(PICTURE[:, :270]).save(tmp_path / "square.png")
    obs.create_input("Scene", "still", "image_source", {"file": str(tmp_path / "still.png")}, True)
    obs.create_source_filter("still", "lens", "streamcorrect", {})
    assert shows(obs, "still", ours(people="student"), within=0.5)
    obs.set_source_filter_settings("still", "lens", {"strength": 0.4}, True)
    assert shows(obs, "still", ours(people="student", strength=0.4), within=0.5)

    obs.remove_source_filter("still", "lens")
    script = (tmp_path / f"{AWKWARD_NAME}.lua").read_text()
    obs.create_source_filter("still", "lens", script.split('MAP = "')[1].split('"')[0], {})
    assert shows(obs, "still", ours(frame="full"), within=3)
    obs.set_input_settings("still", {"file": str(tmp_path / "square.png")}, True)
    assert shows(obs, "still", PICTURE[:, :270], within=0.5)  # a lens of another shape would stretch it

    address = f"udp://127.0.0.1:{free_port(socket.SOCK_DGRAM)}"
    source = write_clip(tmp_path / "in.mp4", [PICTURE] * 15, rate=15, audio="aac", context={"colorspace": 6})
    with Session(Input.parse(str(source)), Settings(lens="hero10"), [address], loop=True):
        obs.create_input("Scene", "stream", "ffmpeg_source", {"is_local_file": False, "input": address}, True)
        assert shows(obs, "stream", ours(people="student"), within=6)

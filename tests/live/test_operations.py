import json
import re
import shutil
import signal
import subprocess
import zipfile

from support.processes import PLUMEWATCH, ROOT, Service, free_port, plumewatch, running, wait_for


def test_a_backup_of_a_running_service_restores_and_a_bundle_has_no_secrets(tmp_path, leak_video):
    locked = {
        "name": "off",
        "url": f"rtsp://127.0.0.1:{free_port()}/hidden-path",
        "username": "cam",
        "password": "hunter2",
    }
    hook = {"name": "dcs", "url": f"http://127.0.0.1:{free_port()}/hidden-path", "password": "hunter2" * 3}
    service, backup = (
        Service(tmp_path, [{"name": "north", "url": leak_video}, locked], outputs={"webhooks": [hook]}),
        tmp_path / "backup.zip",
    )
    with service:
        (leak,) = wait_for(lambda: service.alarms(kind="leak"))
        leak = service.post(f"alarms/{leak['id']}/verdict", outcome="confirmed_leak", note="typed by hand")
        clip = f"/api/v1/alarms/{leak['id']}/evidence/plain.jpg"
        wait_for(lambda: service.http.get(clip).is_success)
        plumewatch("backup", service.config, backup, check=True)
        plumewatch("support-bundle", service.config, tmp_path / "bundle.zip", check=True)
        assert "exists already" in plumewatch("backup", service.config, backup).stderr
        assert "is not empty" in plumewatch("restore", backup, tmp_path / "data").stderr
    with zipfile.ZipFile(tmp_path / "bundle.zip") as bundle:
        text = "".join(bundle.read(name).decode() for name in bundle.namelist())
    assert [word in text for word in ("north", "judged", "onnxruntime")] == [True] * 3
    assert not any(secret in text for secret in ("hunter2", "hidden-path", "olga", "typed by hand", service.token))
    assert backup.stat().st_mode & 0o077 == 0

    shutil.rmtree(tmp_path / "data")
    (tmp_path / "cut.zip").write_bytes(backup.read_bytes()[:-999])
    assert "is damaged" in plumewatch("restore", tmp_path / "cut.zip", tmp_path / "data").stderr
    plumewatch("restore", backup, tmp_path / "data", check=True)
    with service:
        assert service.alarms(kind="leak") == [leak]
        assert service.http.get(clip).is_success


def test_the_systemd_units_commands_log_json_reload_and_stop_cleanly(tmp_path):
    unit = (ROOT / "deploy/systemd/plumewatch.service").read_text()
    service = Service(
        tmp_path, [{"name": 'a"\\b', "url": f"rtsp://127.0.0.1:{free_port()}/a"}], alarms={"fault_delay_s": 1}
    )
    options = re.search("^ExecStart=/opt/plumewatch/bin/plumewatch serve /etc/plumewatch/plant.yml (.*)", unit, re.M)[1]
    with (
        service.log.open("w") as log,
        running(PLUMEWATCH, "serve", service.config, *options.split(), stdout=log, stderr=log) as process,
    ):
        wait_for(lambda: "raised" in service.log.read_text())
        service.config.write_text("cameras: 5")
        subprocess.run(
            re.search("^ExecReload=/bin/(.*)", unit, re.M)[1], shell=True, env={"MAINPID": str(process.pid)}, check=True
        )
        wait_for(lambda: "not reloaded" in service.log.read_text())
        process.send_signal(signal.SIGTERM)
        assert process.wait(20) == 0
    lines = [json.loads(line) for line in service.log.read_text().splitlines()]
    assert [line["level"] for line in lines] == ["info", "warning", "error"]
    assert 'on a"\\b raised' in lines[1]["message"]

import subprocess
import sys
from pathlib import Path

import pytest

from support.processes import Service, wait_for

# Made-up addresses must never be connected to. These take one, and other tests choose their bodies.
CONNECTING = "camera_trial|add_camera|change_connection"
# These would take away what the others are tried on.
REMOVING = "remove_camera|revoke_token"


@pytest.mark.parametrize("examples", [4, pytest.param(100, marks=pytest.mark.long)])
def test_schemathesis_finds_no_server_error(tmp_path, leak_video, examples):
    service = Service(tmp_path, [{"name": "north", "url": leak_video}])
    (tmp_path / "schemathesis.toml").write_text(
        '[parameters]\n"path.name" = "north"\n"path.id" = 1\n'
        '[[operations]]\ninclude-operation-id-regex = "^(bump_test|map_coverage|replay_changes)"\n'
        'parameters = {"path.name" = "off"}\n'
    )
    service.config.write_text(
        service.config.read_text().replace("[{", '[{"name": "off", "url": "rtsp://127.0.0.1:1/a"}, {')
    )
    with service:
        wait_for(lambda: service.camera("off")["fault"] and service.camera("north")["leak"])
        command = [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"),
            *("--header", f"Authorization: Bearer {service.new_token('ada', 'admin')}"),
            *("--checks", "not_a_server_error", "--phases", "coverage,fuzzing" if examples > 4 else "fuzzing"),
            *("--max-examples", str(examples), "--seed", "0", "--generation-database", "none"),
            *("--exclude-operation-id-regex", f"^({CONNECTING}|{REMOVING})", "--suppress-health-check", "all"),
        ]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-9000:] + result.stderr
        assert "Traceback" not in service.log.read_text()
        assert service.http.get("/readyz").is_success
        print(result.stdout[-1500:])

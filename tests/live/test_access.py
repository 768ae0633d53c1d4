import re
import sqlite3
import ssl

import httpx
import pytest
import trustme
from websockets.exceptions import InvalidStatus

from plumewatch.service.web.throttle import Throttle
from support.processes import PASSWORD, Service, free_port, plumewatch

ROLES = ["viewer", "operator", "admin"]
OPEN = {"GET /healthz", "GET /readyz", "POST /signin"}


def least_role(route):
    """The policy, stated apart from the code that enforces it."""
    if re.search(
        r"/(accounts|tokens|config|camera-trial)|^(?!GET).*/(cameras(/{name})?$|settings|connection|views|drift)", route
    ):
        return "admin"
    reads = route.startswith("GET") and not re.search("audit|false-alarms", route)
    return "viewer" if reads or "/me/" in route else "operator"


def one_camera():
    return [{"name": "north", "url": f"rtsp://127.0.0.1:{free_port()}/a"}]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service"), one_camera()) as service:
        service.tokens = {role: {"Authorization": f"Bearer {service.new_token(role, role)}"} for role in ROLES}
        yield service


@pytest.fixture
def browser(service):
    with httpx.Client(base_url=service.url, headers={"Origin": service.url}) as client:
        yield client


def sign_in(client, name, password=PASSWORD, **more):
    return client.post("/signin", json={"name": name, "password": password, **more})


def test_every_route_refuses_every_role_below_its_own(service, browser):
    documented = service.http.get("/openapi.json").json()["paths"]
    routes = {f"{method.upper()} {path}": about for path in documented for method, about in documented[path].items()}
    assert len(routes) > 35
    for route, about in routes.items():
        if route in OPEN:
            continue
        method, path = route.format(name="none", id=99, file="plain.mp4", holder="nobody", view="east").split()
        least = least_role(route)
        assert {role for scheme in about["security"] for role in scheme["HTTPBearer"]} == {least}, route
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Basic !"}):
            assert browser.request(method, path, headers=headers).status_code == 401, route
        for role in ROLES:
            status = browser.request(method, path, headers=service.tokens[role], json={}).status_code
            assert (status == 403) == (ROLES.index(role) < ROLES.index(least)), (route, role, status)
            assert status != 401
            assert status < 500


def test_what_is_not_documented_is_closed_too(service, browser):
    paths = "/", "/docs", "/openapi.json", "/static/main.js", "/other", "/signin", "/healthz", "/readyz"
    assert [browser.get(path).status_code for path in paths] == [303, 303, 401, 401, 401, 200, 200, 200]
    assert browser.get("/api/v1/status", params={"token": service.token}).status_code == 401
    for path in ("api/v1/events", "console/pictures"):
        with pytest.raises(InvalidStatus, match="403"), service.events(path=path, additional_headers={}):
            pass


def test_an_account_signs_in_changes_its_password_and_is_ended_by_an_admin(service, browser):
    service.new_account("Zoë", "operator", "pässword with signs\r\n")
    assert sign_in(browser, "Zoë", "pa\u0308ssword with signs").status_code == 204
    assert browser.get("/api/v1/me").json()["role"] == "operator"
    stolen = {"Cookie": "; ".join(f"{name}={value}" for name, value in browser.cookies.items())}
    for old, new, status in [
        ("wrong", PASSWORD, 422),
        ("pässword with signs", "short", 422),
        ("pässword with signs", PASSWORD, 204),
    ]:
        assert browser.post("/api/v1/me/password", json={"old": old, "new": new}).status_code == status
    assert httpx.get(f"{service.url}/api/v1/me", headers=stolen).status_code == 401
    assert browser.get("/api/v1/me").status_code == 200
    service.http.patch(
        "/api/v1/accounts/Zoë", json={"role": "viewer"}, headers=service.tokens["admin"]
    ).raise_for_status()
    assert browser.get("/api/v1/me").status_code == 401
    sign_in(browser, "Zoë")
    assert browser.post("/api/v1/me/signout").status_code == 204
    assert browser.get("/api/v1/me").status_code == 401
    plumewatch("account", "remove", "Zoë", "--config", service.config, check=True)
    assert sign_in(browser, "Zoë").status_code == 401
    actions = [entry["action"] for entry in service.get("audit", who="Zoë")["items"]]
    assert actions == ["signed out", "signed in", "signed in", "account changed", "signed in"]
    assert not any(PASSWORD.encode() in path.read_bytes() for path in service.config.parent.rglob("*.*"))


def test_a_wall_display_is_a_viewer_whose_session_does_not_expire(service, browser):
    service.new_account("ada", "admin")
    assert sign_in(browser, "ada", display=True).status_code == 204
    reply = browser.get("/api/v1/me")
    assert (reply.json()["role"], "Max-Age=34560000" in reply.headers["set-cookie"]) == ("viewer", True)
    with sqlite3.connect(service.config.with_name("data") / "access.sqlite") as database:
        assert database.execute(
            "SELECT expires FROM credentials WHERE name = 'ada' AND kind = 'session'"
        ).fetchall() == [(None,)]


def test_guessing_is_stopped_even_at_the_right_password(service, browser):
    service.new_account("otto", "operator")
    assert [sign_in(browser, "otto", f"guess {n}").status_code for n in range(6)] == [401] * 5 + [429]
    refusal = sign_in(browser, "otto")
    assert (refusal.status_code, int(refusal.headers["retry-after"]) <= 300) == (429, True)
    assert service.get("audit")["items"][0]["action"] == "sign-in blocked"


def test_one_address_cannot_lock_out_another_or_try_many_names():
    now = [0]
    throttle = Throttle(lambda: now[0])
    assert sum(not throttle.admit("a", "olga") for _ in range(99)) == 5
    assert sum(not throttle.admit("a", f"name {n}") for n in range(99)) == 15
    assert sum(not throttle.admit(f"address {n}", "olga") for n in range(99)) == 45
    now[0] = 300
    assert not throttle.admit("a", "olga")


def test_bad_input_is_refused_without_being_repeated(service, browser):
    refusals = [
        browser.post("/signin", json={"password": ["hunter2"]}),
        browser.post(
            "/signin", content=rb'{"name": "\ud800", "\ud800": 1}', headers={"Content-Type": "application/json"}
        ),
        browser.post("/signin", json={"password": "hunter2" * 99_999}),
        browser.post("/signin", json={"name": "olga", "password": service.token}),
        browser.post("/signin", json={"name": "a", "password": "b"}, headers={"Origin": "http://127.0.0.1:1"}),
    ]
    assert [reply.status_code for reply in refusals] == [422, 422, 413, 401, 403]
    assert service.http.post("/api/v1/alarms/99/acknowledge", content=iter([b""])).status_code == 404
    assert not any("hunter2" in reply.text for reply in refusals)
    for name, password, cause in [
        ("olga", PASSWORD, "exists"),
        ("(service)", PASSWORD, "A name"),
        ("new", "", "12 to"),
    ]:
        assert cause in plumewatch("account", "create", name, "--config", service.config, input=password).stderr


def test_tls_from_the_config(tmp_path):
    authority, trusting = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trusting)
    issued, other = authority.issue_cert("127.0.0.1"), authority.issue_cert("other")
    issued.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    other.private_key_pem.write_to_path(tmp_path / "key.pem")
    service = Service(tmp_path, one_camera(), tls={"certificate": "cert.pem", "key": "key.pem"})
    assert "tls: needs a PEM certificate and its own PEM key" in plumewatch("serve", service.config).stderr
    issued.private_key_pem.write_to_path(tmp_path / "key.pem")
    with service:
        reply = httpx.post(f"https{service.url[4:]}/signin", headers=service.headers, verify=trusting)
        assert "Secure" in reply.headers["set-cookie"]
        with pytest.raises(httpx.TransportError):
            service.get("status")

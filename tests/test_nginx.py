"""The daemon behind a real nginx, as a browser reaches it: over plain http, and by a name that is not localhost."""

import re
import shutil
import urllib.parse

import pytest
from playwright.sync_api import expect, sync_playwright

from support import ROOT, SAMPLES, eventually, free_port, missing
from support.api import Api
from support.events import playbook_events

HOST_HEADERS = {"default": "", "host": "proxy_set_header Host $host;", "http_host": "proxy_set_header Host $http_host;"}
# Both names lead to this machine, where the test's own nginx serves them.
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP *.example.test 127.0.0.1",
]
OTHER_SITE = "<form method=post enctype=multipart/form-data action=//history.example.test:$server_port/playlog/upload$is_args$args><input type=file name=file><button>Send</button></form>"
expect.set_options(timeout=30_000)


def start_nginx(machine, daemon, host_header):
    """Starts nginx with the manual's own block, and returns its port."""
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if not program:
        missing("there is no nginx")
    [block] = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/operating.md").read_text(), re.DOTALL)
    block = block.replace("http://127.0.0.1:8642", daemon.url).replace("{\n", "{\n" + host_header, 1)

    port = free_port()
    folders = "".join(f"{kind}_temp_path {kind};" for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"])
    config = f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
            access_log off; {folders}
            server {{ listen 127.0.0.1:{port}; {block} }}
            server {{ listen 127.0.0.1:{port}; server_name other.example.test; default_type text/html; return 200 '{OTHER_SITE}'; }}
        }}"""
    machine.start([program, "-p", machine.home, "-e", "nginx.log", "-c", machine.write("nginx.conf", config)])
    # nginx writes this file only once it holds the port.
    eventually((machine.home / "nginx.pid").exists)
    return port


@pytest.fixture
def page():
    path = shutil.which("chromium")
    if not path:
        missing("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS).new_page()


@pytest.mark.parametrize("host_header", HOST_HEADERS)
def test_people_sign_in_and_upload_and_other_sites_do_not(machine, page, host_header):
    token = machine.run("token", "create", "root", "--scope", "admin").stdout.strip()
    daemon = machine.serve()
    api = Api(daemon.url, token)
    api.add(playbook_events({"Ping": {"ns/pod-1": "ok"}}))
    port = start_nginx(machine, daemon, HOST_HEADERS[host_header])
    site = f"http://history.example.test:{port}/playlog"

    page.goto(f"{site}/hosts")
    visitors_key = urllib.parse.urlsplit(page.locator("main form").get_attribute("action")).query
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    page.get_by_role("link", name="ns/pod-1").first.click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("ns/pod-1")
    behind_nginx = Api(f"http://127.0.0.1:{port}", token)
    assert len(behind_nginx.get("/hosts/ns%2Fpod-1/runs", root="/playlog/api/v1")["items"]) == 1

    # A neighbouring site gets the cookies sent along, and could have planted the visitor's key.
    for query in ["", visitors_key]:
        page.goto(f"http://other.example.test:{port}/?{query}")
        page.locator("input").set_input_files(SAMPLES / "2.9-default-abort.log")
        page.get_by_role("button", name="Send").click()
        expect(page.locator("main")).to_contain_text("another site", ignore_case=True)
    assert len(api.list("/runs")) == 1

    page.goto(f"{site}/upload")
    page.locator("input[type=file]").set_input_files(SAMPLES / "2.9-default-site.log")
    page.locator("main form button").click()
    eventually(lambda: len(api.list("/runs")) == 2)

    page.goto(f"{site}/runs/1/tasks")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()

"""The ready dashboard, in Chromium. With DASHBOARD_PICTURE=file.png it saves the docs' picture."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest
import yaml

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("home_assistant")]

DASHBOARD = Path(__file__).parents[2] / "dashboards" / "ripresa.yaml"
FLOWS = {
    "feed_the_cat": """
        alias: Feed the cat
        mode: parallel
        sequence: [approval: "{{ words | default('Feed the cat 2 portions?') }}"]
    """,
    "water_the_garden": """
        alias: Water the garden
        sequence:
          - {write: {topic: garden/valve, payload: "ON"}, cost_units: 3}
          - delay: {minutes: 20}
    """,
    "open_the_gate": """
        alias: Open the gate
        sequence:
          - write:
              topic: gate/open
              payload: go
              confirm: {topic: gate/state, until: "{{ value == 'open' }}", timeout: 0.2}
    """,
    "boost_the_heater": "alias: Boost the heater\nsequence: [delay: 0]",
}
MARKUP = "![x](/x.png) <b>bold</b> [link](/y) | `code` *a* http://127.0.0.1/z"


@pytest.fixture
def page(house):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    board = house.admin.command("lovelace/dashboards/create", url_path="my-board", title="Ripresa")
    config = yaml.safe_load(DASHBOARD.read_text())
    house.admin.command("lovelace/config/save", url_path="my-board", config=config)
    login = {
        "access_token": house.token,
        "hassUrl": house.url,
        "clientId": f"{house.url}/",
        "expires": (time.time() + 3600) * 1000,
    }
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 900, "height": 660})
        page.set_default_timeout(60_000)
        page.add_init_script(
            f"localStorage.hassTokens = {json.dumps(json.dumps(login))};"
            "localStorage.dockedSidebar = '\"always_hidden\"';"
        )
        yield page
        browser.close()
    house.admin.command("lovelace/dashboards/delete", dashboard_id=board["id"])


def test_the_dashboard_shows_the_home_and_approves_what_it_shows(house, ripresa, page):
    from playwright.sync_api import expect

    for name, text in FLOWS.items():
        ripresa.write_flow(name, text)
    ripresa.start()
    runs = {name: ripresa.dispatch(name) for name in FLOWS}
    ripresa.wait_for_run(runs["open_the_gate"], "needs_attention")
    house.wait_for_state("binary_sensor.ripresa_problem", "on")
    page.goto(f"{house.url}/my-board/ripresa")

    expect(page.get_by_role("heading", name="Feed the cat 2 portions?")).to_be_visible()
    expect(page.get_by_text("gate/open may or may not have happened")).to_be_visible()
    expect(page.get_by_text("water_the_garden: waiting (delay) until")).to_be_visible()
    expect(page.get_by_text("Boost the heater: completed")).to_be_visible()
    expect(page.locator("hui-error-card, hui-warning, ha-alert")).to_have_count(0)
    if picture := os.environ.get("DASHBOARD_PICTURE"):
        page.wait_for_load_state("networkidle")
        page.screenshot(path=picture)

    later = ripresa.dispatch("feed_the_cat", input={"words": MARKUP})
    expect(page.get_by_text(f"feed_the_cat: {MARKUP}")).to_be_visible()
    page.locator("hui-tile-card").filter(has=page.get_by_text("Approve", exact=True)).click()
    ripresa.wait_for_run(runs["feed_the_cat"], "completed")
    expect(page.get_by_role("heading", name=MARKUP)).to_be_visible()
    expect(page.locator("ha-markdown img, ha-markdown b, ha-markdown h3 a")).to_have_count(0)
    assert ripresa.state(later)["status"] == "waiting"

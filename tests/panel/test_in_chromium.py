"""The panel in Chromium, on the real engine, behind a stand-in for ingress."""

import json
import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from rig.models import ScriptedModel, says
from rig.nas import MIB, Nas, build_shim, make_file
from rig.showcase import DOSE, EXAMPLES, HEAT, MORNING, SIZES
from rig.waiting import TIMEOUT_S, wait_until

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("chromium")]
expect.set_options(timeout=TIMEOUT_S * 1000)

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def page():
    """For one test only: Playwright keeps a loop running, which would break async tests."""
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        assert chromium, "Run script/setup/chromium."
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(locale="en-GB", viewport=SIZES["phone"])
        page.set_default_timeout(TIMEOUT_S * 1000)
        errors, hosts = [], set()
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("request", lambda request: hosts.add(request.url.split("/")[2].partition(":")[0]))
        yield page
        browser.close()
    assert (errors, hosts) == ([], {"127.0.0.1"})


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_cat_is_fed_once_while_the_page_lives_through_a_kill(engine, ingress, feeder, page):
    engine.write_flow("morning", MORNING)
    engine.start()
    page.goto(ingress.url)
    follow(page, "See the flows")
    follow(page, "Morning round")
    page.get_by_label("Portions").fill("3")
    page.get_by_label("It has rained").check()
    page.get_by_label("Portions").press("Enter")
    expect(page.locator(".question")).to_contain_text('{"feed":3,"id":"…"}')

    feeder.on_deed = lambda _: engine.kill()
    page.get_by_role("button", name="Approve").press("Enter")
    expect(page.get_by_text("Ripresa is not answering")).to_be_visible()
    engine.start()
    expect(page.locator(".heading")).to_contain_text("Completed")
    expect(page.get_by_text("Ripresa is not answering")).to_be_hidden()
    story = ["by Owner", "Sent", "Ripresa was cut off", "In doubt", "Confirmed", "Completed"]
    expect(page.locator(".timeline li")).to_contain_text(story)
    expect(page.locator(".step.untaken")).to_contain_text(["Open the valve", "Delay"])
    assert (feeder.feeds, feeder.portions, fits(page)) == (1, 3, True)

    with page.expect_download() as download:
        press(page, "Export")
    assert json.loads(download.value.path().read_text())["ledger"][0]["status"] == "confirmed"
    follow(page, "Inbox")
    expect(page.locator(".recovery")).to_contain_text("the device confirmed")


def test_a_doubt_is_resolved_and_an_edited_flows_run_is_migrated(engine, ingress, page):
    engine.write_flow("dose", DOSE)
    engine.write_flow("heat", HEAT)
    heater = engine.broker.client("bath/#")
    engine.start()
    dose, heat = engine.dispatch("dose"), engine.dispatch("heat")
    page.goto(ingress.url)
    expect(page.locator(".question")).to_contain_text("The device has not reported since.")
    press(page, "It happened")
    engine.wait_for_run(dose, "completed")
    expect(page.get_by_text("Nothing needs you")).to_be_visible()

    follow(page, "Flows")
    follow(page, "Heat the bathroom")
    source = page.get_by_label("The flow's YAML")
    source.fill(HEAT.replace("write:", "wrte:"))
    expect(page.locator(".problem")).to_contain_text("Did you mean 'write'?")
    expect(page.get_by_role("button", name="Save")).to_be_disabled()
    source.fill(HEAT.replace("24", "21"))
    engine.write_flow("heat", f"{HEAT}# A note from the laptop\n")
    press(page, "Save")
    expect(page.locator(".conflict .removed")).to_contain_text(["24", "A note from the laptop"])
    assert "laptop" in (engine.flows / "heat.yaml").read_text()
    press(page, "Save mine over it")

    engine.wait_for_run(heat, "quarantined")
    follow(page, "Inbox")
    expect(page.locator(".diff .added")).to_contain_text("target: 21")
    assert fits(page)
    press(page, "Use the new version")
    follow(page, "Runs")
    page.get_by_role("searchbox").press_sequentially("bath")
    expect(page.locator(".row")).to_have_count(1)
    follow(page, "Heat the bathroom")
    expect(page.locator(".timeline")).to_contain_text("Moved to the edited flow")
    press(page, "Pause")
    press(page, "Resume")
    expect(page.locator(".timeline")).to_contain_text("Resumed")
    press(page, "Send “awake”")
    assert heater.wait_for("bath/heater/set").json == {"target": 21}


def test_a_copy_shows_its_progress_and_an_approval_its_artifact(engine, api, page, tmp_path):
    night = make_file(tmp_path / "camera/night.mp4", 48 * MIB)
    (tmp_path / "switches").mkdir()
    with ScriptedModel() as model, Nas(build_shim(tmp_path), tmp_path / "switches") as nas:
        model.will(says({"portions": 2}))
        nas.switch("hang_at", 40 * MIB)
        roots = f"{night.parent},{nas.folder}"
        engine.environment |= nas.environment
        engine.environment |= {"RIPRESA_MODEL_URL": model.url, "RIPRESA_FILE_ROOTS": roots}
        shutil.copy(EXAMPLES / "reference.yaml", engine.flows)
        engine.start()
        engine.dispatch("reference", input={"recording": str(night), "archive": str(nas.folder)})
        page.goto(f"http://{engine.listen}/#token={api.token}")
        follow(page, "Cat sitter")
        copied = page.get_by_role("progressbar", name="Copied")
        expect(copied).to_have_attribute("max", str(48 * MIB))
        expect(copied).not_to_have_attribute("value", "0")
        nas.heal()
        question = page.locator(".question")
        expect(question).to_contain_text('{"feed":2,"id":"…"}')
        question.get_by_text("Read the output").click()
        expect(question.locator(".artifact pre")).to_contain_text('"portions": 2')
        assert fits(page)


def test_a_flow_is_written_drilled_and_imported(engine, ingress, page):
    ingress.scripts = {"goodnight": {"sequence": [{"delay": 1}]}}
    engine.start()
    page.goto(ingress.url)
    follow(page, "New flow")
    page.get_by_label("Name of the file").fill("caffè al volo")
    press(page, "Save")
    press(page, "Run the drill")
    expect(page.get_by_text("Nothing was repeated or lost.")).to_be_visible()
    assert (engine.flows / "caffè al volo.yaml").exists()
    press(page, "Start a run")
    page.once("dialog", lambda dialog: dialog.accept())
    press(page, "Cancel")
    expect(page.locator(".heading")).to_contain_text("Cancelled")

    follow(page, "Flows")
    follow(page, "Import from Home Assistant")
    page.get_by_label("script.goodnight").check()
    press(page, "Import the ticked ones")
    follow(page, "script.goodnight")
    expect(page.get_by_role("button", name="Start a run")).to_be_visible()


def test_a_link_signs_in_markup_stays_text_and_a_double_tap_answers_once(engine, api, page):
    flow = {"alias": MARKUP, "mode": "parallel", "sequence": [{"approval": "{{ says }}"}]}
    engine.write_flow("<b>echo", json.dumps(flow))
    engine.start()
    for _ in range(2):
        engine.dispatch("<b>echo", input={"says": MARKUP + "x" * 300, MARKUP: MARKUP})
    page.goto(f"http://{engine.listen}/")
    expect(page.get_by_role("button", name="Sign in")).to_be_visible()
    page.goto(f"http://{engine.listen}/#token={api.token}")
    expect(page.locator(".question")).to_have_count(2)
    assert api.token not in page.url

    # The second tap comes the moment that the other question has taken the first one's place.
    page.evaluate("""() => {
      const approve = () => document.querySelector(".question .primary").click();
      const watcher = new MutationObserver(() => {
        if (document.querySelectorAll(".question").length === 1) watcher.disconnect(), approve();
      });
      watcher.observe(document.body, { childList: true, subtree: true });
      approve();
    }""")
    expect(page.locator(".question")).to_have_count(1)
    expect(page.get_by_role("button", name="Approve")).to_be_enabled()
    assert api("inbox").json["count"] == 1

    for link in (MARKUP, "Runs", "Flows", MARKUP):
        follow(page, link)
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert (page.locator("main img, main b").count(), fits(page)) == (0, True)


def test_it_follows_home_assistants_language_and_theme(engine, ingress, page):
    def open_in(language, theme=""):
        page.goto(f"{ingress.origin}/frame?{urlencode({'language': language, 'theme': theme})}")
        return page.frame_locator("iframe")

    engine.write_flow("dose", DOSE)
    engine.start()
    engine.dispatch("dose")
    wait_until(lambda: "held" in engine.log, "the hold")
    panel = open_in("it", "--primary-text-color:#eee;--card-background-color:rgb(20, 30, 40)")
    expect(panel.get_by_role("button", name="È avvenuto")).to_be_visible()
    expect(panel.locator("html")).to_have_attribute("data-theme", "dark")
    expect(panel.locator(".question")).to_have_css("background-color", "rgb(20, 30, 40)")
    expect(open_in("es-419").get_by_role("heading", name="Bandeja")).to_be_visible()
    ingress.user_id = "id-of-guest"
    expect(open_in("de").get_by_text("Only Home Assistant's administrators")).to_be_visible()

"""flows/research_planner.yaml as it is shipped, on the real engine."""

import shutil
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "flows"
NOTES = {
    "boiler": "Serviced by [[Rossi]].\nIts [[filter]] clogs.",
    "rossi": "Comes on Tuesdays, also for the [[boiler]].",
    "filter": "\ufeffSpares are in the [[cellar]].\r\n",
    "cellar": "The [[key]] is upstairs.",
    "maze": " ".join(f"[[room {number}]]" for number in range(10)),
    "halls": "\n".join(f"Room {number} opens on [[yard {number}]]." for number in range(10)),
}


def test_the_planner_follows_leads_until_its_rounds_or_its_budget_end(engine):
    shutil.copytree(EXAMPLES / "actions", engine.flows / "actions")
    for name in ("research_planner.yaml", "research_topic.yaml"):
        shutil.copy(EXAMPLES / name, engine.flows)
    (engine.flows / "notes").mkdir()
    for name, text in NOTES.items():
        (engine.flows / "notes" / f"{name}.md").write_text(text, encoding="utf-8")
    reports = engine.broker.client("home/research/report")
    engine.start()

    run = engine.dispatch("research_planner", input={"topic": "boiler"})
    state = engine.wait_for_run(run, "completed")
    assert [finding["topic"] for finding in state["result"]] == [
        "boiler",
        "rossi",
        "filter",
        "cellar",
    ]
    assert state["result"][2]["lines"] == ["Spares are in the [[cellar]].", "Its [[filter]] clogs."]
    assert (state["budget"]["started_workflows"], state["budget"]["cost_units"]) == (4, 4)
    assert reports.wait_for("home/research/report").json["not_followed"] == ["key"]

    run = engine.dispatch("research_planner", input={"topic": "maze", "breadth": 10})
    state = engine.wait_for_run(run, "failed")
    assert (state["error"]["code"], state["error"]["limit"]) == (
        "budget_exceeded",
        "max_started_workflows",
    )
    assert state["budget"]["started_workflows"] == 12

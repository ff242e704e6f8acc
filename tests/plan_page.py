"""Checks the page of `EXPLAIN (FORMAT html)` in headless Chromium. `.ci/page` runs it."""

import argparse
import html
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
MARKUP = "</script><!--<img src=x onerror=console.log(1)>&amp; REPORT_JSON  (rows=9, time=9999 ms)"
QUERY = f"""
    SELECT name AS `{MARKUP}`, avg(dep_delay) FROM flights JOIN airlines USING (carrier)
    WHERE month > 2 + 3 AND name <> '{MARKUP}' GROUP BY ALL"""
EXAMPLE = """
    SELECT name, count(*) AS late FROM flights JOIN airlines USING (carrier)
    WHERE dep_delay > 60 AND name LIKE '%Airlines%' GROUP BY name ORDER BY late DESC LIMIT 3"""

# It presses each button and moves the slider to each rule, and leaves what it saw in place of the page.
VISITOR = """<script>
const look = () => [...document.querySelectorAll(".node")].map(card => ({
  label: card.querySelector("b").textContent + card.querySelector("code").textContent,
  summary: card.querySelector("small").textContent,
  color: getComputedStyle(card).backgroundColor,
  changed: card.classList.contains("changed"),
  box: card.getBoundingClientRect(),
}));
const seen = { first: look(), steps: [], columns: document.querySelector("#columns").textContent };
for (const button of document.querySelectorAll("nav button")) {
  button.click();
  seen[button.name] = look();
  const slider = document.querySelector("#steps input");
  for (let step = 0; button.name === "rules" && step <= slider.max; step++) {
    slider.value = step;
    slider.dispatchEvent(new Event("input"));
    seen.steps.push({ title: document.querySelector("#steps b").textContent, cards: look() });
  }
}
seen.loads = document.querySelectorAll("[src], [href]").length + performance.getEntriesByType("resource").length;
seen.report = report;
document.body.replaceChildren(Object.assign(document.createElement("output"), { textContent: JSON.stringify(seen) }));
</script>"""


def page(binary: Path, query: str) -> str:
    command = [str(binary), "--data", str(ROOT / "data"), "-c", f"EXPLAIN ANALYZE (FORMAT html) {query}"]
    return subprocess.check_output(command, text=True)


def open_in_browser(text: str, *options: str) -> str:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        (file := Path(folder, "plan.html")).write_text(text)
        command = [os.environ.get("CHROMIUM", "chromium"), "--headless", f"--user-data-dir={folder}/profile"]
        command += [f"--disable-{it}" for it in ("gpu", "quic", "background-networking", "component-update", "sync")]
        command += ["--no-first-run", *(["--no-sandbox"] if os.geteuid() == 0 else []), *options, file.as_uri()]
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


def nodes(tree: Any) -> Iterator[Any]:
    yield tree
    for child in tree["children"]:
        yield from nodes(child)


def check_drawing(cards: Any, tree: Any) -> None:
    """Each node has its card, with its label as text, and no card covers another."""
    assert [card["label"].replace(" ", "") for card in cards] == [it["label"].replace(" ", "") for it in nodes(tree)]
    for position, a in enumerate(card["box"] for card in cards):
        assert a["width"] > 0 and a["left"] >= 0
        for b in (card["box"] for card in cards[:position]):
            assert (
                a["left"] >= b["right"] or b["left"] >= a["right"] or a["top"] >= b["bottom"] or b["top"] >= a["bottom"]
            )


def check(binary: Path) -> None:
    shown = open_in_browser(page(binary, QUERY).replace("</body>", VISITOR + "</body>"), "--dump-dom")
    output = re.search("<output>(.*)</output>", shown, re.DOTALL)
    assert output, f"the page's script failed:\n{shown}"
    seen = json.loads(html.unescape(output[1]))
    report = seen["report"]

    assert seen["loads"] == 0 and seen["columns"].startswith(MARKUP) and seen["first"] == seen["physical"]
    for plan in "parsed", "analyzed", "optimized", "physical":
        check_drawing(seen[plan], report[plan])
        assert any(MARKUP in card["label"] for card in seen[plan])

    assert len(seen["steps"]) == len(report["rules"]) > 1
    for step, rule in zip(seen["steps"], report["rules"], strict=True):
        assert step["title"].endswith(rule["rule"])
        check_drawing(step["cards"], rule["plan"])
    assert any(card["changed"] and "> 5" in card["label"] for step in seen["steps"] for card in step["cards"])

    # The more time, the less blue is left in a card's white.
    operators = list(zip(nodes(report["physical"]), seen["physical"], strict=True))
    operators.sort(key=lambda pair: pair[0].get("metrics", {}).get("time", 0))
    blues = [float(re.findall(r"[\d.]+", card["color"])[2]) for _, card in operators]
    assert blues == sorted(blues, reverse=True) and blues[0] > blues[-1], blues
    assert all(card["summary"] == node.get("summary", "") for node, card in operators)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--picture", type=Path, metavar="FILE", help="also save a picture of a plan")
    arguments = parser.parse_args()
    check(arguments.binary)
    if arguments.picture:
        example = page(arguments.binary, EXAMPLE)
        open_in_browser(example, "--window-size=1100,720", f"--screenshot={arguments.picture.resolve()}")

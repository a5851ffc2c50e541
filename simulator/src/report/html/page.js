// The page from top to bottom: the question and its answer, and then ever more detail.

import { answerOf, isTroubled } from "./answer.js";
import { bySide, element, section } from "./dom.js";
import { someOf } from "./format.js";
import { drawMap } from "./map.js";
import { drawDifferences, drawPlan, drawPods, drawUnplaced } from "./pods.js";
import { drawReplay } from "./replay.js";
import { drawNotes, drawSummary } from "./summary.js";

function drawHeader(data) {
  const { heading, sides } = data;
  const fact = (name, value) => element("div", {}, element("dt", {}, name), element("dd", {}, value));
  const configs = sides.length > 1 ? sides.map((side) => side.label).join("; ") : sides[0].config;
  const mood = isTroubled(sides.at(-1).summary) ? "troubled" : "fine";
  return element(
    "header",
    {},
    element("p", { className: "brand" }, "Berth simulation"),
    element("h1", {}, heading.question),
    element("dl", {}, fact("Input", someOf(heading.files, 8)), fact(sides.length > 1 ? "Configs" : "Config", configs)),
    element("p", { id: "answer", className: mood }, answerOf(data)),
  );
}

// After a replay in which every pod has finished, the nodes say nothing.
function hasNodesToShow({ sides, nodesBefore }) {
  const { replay, nodesRemoved, nodesAdded } = sides[0].summary;
  const hasPods = [nodesBefore, ...sides.map((side) => side.nodes)].flat().some((node) => node.pods.length > 0);
  return !replay || hasPods || nodesRemoved !== undefined || nodesAdded !== undefined;
}

function drawPage(data) {
  const { heading, sides, differences } = data;
  for (const [position, side] of sides.entries()) {
    side.config = heading.configs[position];
    side.label = `${"AB"[position]}: ${side.config}`;
  }
  const parts = [
    drawHeader(data),
    drawNotes(sides),
    section("summary", "Summary", bySide(sides, drawSummary)),
    drawUnplaced(sides),
    ...drawReplay(sides),
    hasNodesToShow(data) && drawMap(data),
    ...drawPlan(sides),
    differences ? drawDifferences(data) : drawPods(sides[0]),
  ];
  document.title = `${heading.question} Berth`;
  document.querySelector("main").append(...parts.filter(Boolean));
}

drawPage(JSON.parse(document.getElementById("data").textContent));

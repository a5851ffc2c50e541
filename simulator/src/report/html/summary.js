// The figures of one side, and what a reader must know beside them.

import { box, element, folded, section } from "./dom.js";
import { amount, duration, number, percent, plural, someOf, wait } from "./format.js";
import { longTable, numeric, plainTable } from "./table.js";

const NAMES_SHOWN = 5;

function figure(value, label, isBad = false) {
  return box(isBad ? "figure bad" : "figure", element("b", {}, value), element("span", {}, label));
}

function figuresOfReplay({ replay: { waits, seconds } }) {
  return [
    figure(number(waits.started), waits.started === 1 ? "pod starts" : "pods start"),
    figure(number(waits.neverStarted), "never start", waits.neverStarted > 0),
    figure(wait(waits.median, waits), "median wait"),
    figure(wait(waits.p95, waits), "95th percentile"),
    figure(duration(seconds), "replayed"),
  ];
}

function figuresOfPlacement({ placed, unplaced, nodes, nodesUsed, nodesUsedBefore }) {
  const hasPods = placed + unplaced > 0;
  return [
    hasPods && figure(number(placed), placed === 1 ? "pod placed" : "pods placed"),
    hasPods && figure(number(unplaced), "not placed", unplaced > 0),
    figure(`${number(nodesUsed)} of ${number(nodes)}`, `nodes used, ${number(nodesUsedBefore)} before`),
  ];
}

function drawFigures(summary) {
  const hasPlan = summary.moves !== undefined;
  return box(
    "figures",
    hasPlan && figure(number(summary.moves), summary.moves === 1 ? "move" : "moves"),
    hasPlan &&
      figure(number(summary.nodesFreed.length), summary.nodesFreed.length === 1 ? "node freed" : "nodes freed"),
    summary.replay ? figuresOfReplay(summary) : figuresOfPlacement(summary),
    summary.evicted > 0 && figure(number(summary.evicted), "evicted", true),
    summary.fit !== undefined && figure(number(summary.fit), "more copies fit"),
  );
}

function bar(share) {
  const filled = element("span");
  filled.style.width = `${100 * Math.min(share, 1)}%`;
  return box("bar", filled);
}

function drawResources({ resources, replay }) {
  const rowOf = ({ name, requested, allocatable }) => {
    const share = replay ? (replay.meanUse[name] ?? 0) : requested / Math.max(allocatable, 1);
    const used = replay ? share * allocatable : requested;
    return [name, amount(name, used), amount(name, allocatable), percent(share), bar(share)];
  };
  const columns = [
    "Resource",
    numeric(replay ? "Mean use" : "Requested"),
    numeric("Allocatable"),
    numeric("Share"),
    "",
  ];
  return plainTable(columns, resources.map(rowOf));
}

export function drawSummary({ summary }) {
  const limit = summary.fitLimit && element("p", { className: "hint" }, `No further copy fits: ${summary.fitLimit}`);
  return box("summary", drawFigures(summary), drawResources(summary), limit);
}

// A few names stand in the line, and many are folded away.
function withNames(text, title, names) {
  if (names.length === 0) return null;
  if (names.length <= NAMES_SHOWN) return element("li", {}, `${text}: ${someOf(names, NAMES_SHOWN)}`);
  const list = () => longTable([title], names, (name) => [name]);
  return element("li", {}, folded(text, list));
}

export function drawNodeChanges({ nodesRemoved = [], nodesAdded = [], nodesFreed = [] }) {
  const lines = [
    withNames(`${plural(nodesRemoved.length, "node")} removed`, "Node", nodesRemoved),
    withNames(`${plural(nodesAdded.length, "node")} added`, "Node", nodesAdded),
    withNames(`${plural(nodesFreed.length, "node")} freed`, "Node", nodesFreed),
  ];
  return element("ul", { className: "changes" }, lines);
}

export function drawNotes(sides) {
  const { uncontrolled } = sides[0].summary;
  const blocks = ({ name, reason }) => `The disruption budget ${name} would block the drain: ${reason}.`;
  const texts = sides.flatMap(({ summary }) => [...summary.blockingBudgets.map(blocks), ...summary.notes]);
  const notes = [...new Set(texts)];
  if (notes.length + uncontrolled.length === 0) return null;

  const lineOf = (note) => element("li", {}, note);
  const lost = plural(uncontrolled.length, "pod has", "pods have");
  const later = notes.slice(NAMES_SHOWN);
  const laterList = () => element("ul", {}, later.map(lineOf));
  const lines = [
    withNames(`${lost} no controller, and so would not come back`, "Pod", uncontrolled),
    ...notes.slice(0, NAMES_SHOWN).map(lineOf),
    later.length > 0 && element("li", {}, folded(`${plural(later.length, "more note")}`, laterList)),
  ];
  return section("notes", "Take note", element("ul", {}, lines));
}

// The answer, in a sentence for each thing that was asked.

import { amount, number, plural, someOf, wait } from "./format.js";

function ofPlacement({ placed, unplaced, evicted, reasons }) {
  const total = placed + unplaced;
  const evictions = evicted > 0 ? `, and ${plural(evicted, "pod is", "pods are")} evicted` : "";
  if (total === 0) return null;
  const all = total === 1 ? "The one pod to place finds" : `All ${number(total)} pods find`;
  if (unplaced === 0) return `${all} a node${evictions}.`;
  const cause = reasons.length > 1 ? "mostly for this reason" : "for this reason";
  const verb = unplaced === 1 ? "finds" : "find";
  return `${number(unplaced)} of ${plural(total, "pod")} ${verb} no node${evictions}, ${cause}: ${reasons[0].reason}.`;
}

function ofWaits({ replay: { waits }, evicted }) {
  if (waits.started + waits.neverStarted === 0) return null;
  const starts = `${number(waits.started)} of ${plural(waits.started + waits.neverStarted, "pod")} start`;
  const bound = waits.p95 === null ? "" : `, 95% of all within ${wait(waits.p95, waits)}`;
  return `${starts}${bound}${evicted > 0 ? `, and ${plural(evicted, "is", "are")} evicted` : ""}.`;
}

function ofPlan({ moves, nodesFreed, cpuFreed }) {
  if (moves === undefined) return null;
  if (moves === 0) return "No pod moves.";
  if (nodesFreed.length === 0) return `${plural(moves, "pod moves", "pods move")}.`;
  const freed = `${plural(nodesFreed.length, "node")}, with ${amount("cpu", cpuFreed)} CPUs`;
  return `${plural(moves, "move frees", "moves free")} ${freed}: ${someOf(nodesFreed)}.`;
}

function ofFit({ fit, fitPods }) {
  if (fit === undefined) return null;
  return `${plural(fit, "more copy fits", "more copies fit")}${fitPods > 1 ? `, of ${number(fitPods)} pods each` : ""}.`;
}

function ofObstacles({ blockingBudgets, workloadsWithoutPods }) {
  return [
    blockingBudgets.length > 0 && `${plural(blockingBudgets.length, "disruption budget")} would block the drain.`,
    workloadsWithoutPods.length > 0 && `The pods of ${plural(workloadsWithoutPods.length, "workload")} are left out.`,
  ];
}

function ofRepacking({ nodesUsed, nodesUsedBefore, replay, moves }) {
  const hasShrunk = !replay && moves === undefined && nodesUsed < nodesUsedBefore;
  return hasShrunk && `${plural(nodesUsed, "node is", "nodes are")} in use, against ${number(nodesUsedBefore)} before.`;
}

function ofOne(summary) {
  const pods = summary.replay ? ofWaits(summary) : ofPlacement(summary);
  const sentences = [ofPlan(summary), pods, ofRepacking(summary), ofFit(summary), ...ofObstacles(summary)];
  return sentences.filter(Boolean).join(" ") || "No pod had to be placed.";
}

// What can differ between two configs, and how each is written.
const MEASURES = [
  ["pods without a node", (it) => number(it.unplaced)],
  ["the 95th-percentile wait", (it) => it.replay && wait(it.replay.waits.p95, it.replay.waits)],
  ["that of gangs", (it) => it.replay && wait(it.replay.gangWaits.p95, it.replay.gangWaits)],
  ["evictions", (it) => number(it.evicted)],
  ["nodes in use", (it) => !it.replay && number(it.nodesUsed)],
  ["moves", (it) => it.moves !== undefined && number(it.moves)],
  ["further copies", (it) => it.fit !== undefined && number(it.fit)],
];

function ofTwo([first, other], differences) {
  const changes = MEASURES.map(([name, read]) => [name, read(first.summary), read(other.summary)])
    .filter(([, before, after]) => before !== after)
    .map(([name, before, after]) => `${name} from ${before} to ${after}`);
  const moved = `${plural(differences.length, "pod lands", "pods land")} elsewhere.`;
  const effect = changes.length > 0 ? `takes ${changes.join(", ")}` : "changes no total";
  return `Against ${first.config}, ${other.config} ${effect}. ${moved}`;
}

export function answerOf({ sides, differences }) {
  return sides.length === 1 ? ofOne(sides[0].summary) : ofTwo(sides, differences);
}

export function isTroubled({ unplaced, blockingBudgets, workloadsWithoutPods }) {
  return unplaced + blockingBudgets.length + workloadsWithoutPods.length > 0;
}

// The lists of pods and of moves.

import { box, bySide, element, folded, section } from "./dom.js";
import { explain } from "./explain.js";
import { duration, number, plural, podName } from "./format.js";
import { longTable } from "./table.js";

export function podCell(pod) {
  return pod.nodes ? { text: podName(pod), onclick: () => explain(pod) } : podName(pod);
}

function drawReasons({ pods, reasons, summary }) {
  if (summary.unplaced === 0) return element("p", { className: "hint" }, "Every pod is placed.");
  const groups = Map.groupBy(pods, (_, position) => reasons[position]);
  const drawReason = ({ reason, pods: count }) => {
    const list = () => longTable(["Pod", "Message"], groups.get(reason), (pod) => [podCell(pod), pod.message ?? ""]);
    return folded([element("b", {}, number(count)), ` ${reason}`], list);
  };
  return box("reasons", summary.reasons.map(drawReason));
}

export function drawUnplaced(sides) {
  const hasAny = sides.some((side) => side.summary.unplaced > 0);
  return hasAny && section("unplaced", "Why pods have no node", bySide(sides, drawReasons));
}

function noteOn(pod) {
  const notes = [
    pod.from && `was on ${pod.from}`,
    pod.waitSeconds > 0 && `waits ${duration(pod.waitSeconds)}`,
    pod.victims.length > 0 && `preempts ${pod.victims.join(", ")}`,
    pod.released && `its gang gives up ${pod.released.join(", ")}`,
    pod.devices.length > 0 && `gets ${pod.devices.map((device) => device.device).join(", ")}`,
    pod.message,
  ];
  return notes.filter(Boolean).join("; ");
}

export function drawPods({ pods }) {
  if (pods.length === 0) return null;
  const moved = pods.filter((pod) => pod.from && pod.node && pod.from !== pod.node).length;
  const title = moved > 0 ? `Pods, of which ${plural(moved, "moves", "move")}` : "Pods";
  const hint =
    pods.some((pod) => pod.nodes) && element("p", { className: "hint" }, "Pick a pod to see why it got its node.");
  const cellsOf = (pod) => [podCell(pod), pod.node ?? "none", noteOn(pod)];
  return section("pods", title, hint, longTable(["Pod", "Node", "Note"], pods, cellsOf));
}

export function drawDifferences({ sides, differences }) {
  const unplacedIn = (side) => new Map(side.pods.filter((pod) => !pod.node).map((pod) => [podName(pod), pod.message]));
  const messages = sides.map(unplacedIn);
  const cellOf = (pod, node, side) => node ?? `none: ${messages[side].get(podName(pod)) ?? ""}`;
  const cellsOf = (pod) => [podName(pod), cellOf(pod, pod.from, 0), cellOf(pod, pod.to, 1)];
  const title = `${plural(differences.length, "pod lands", "pods land")} elsewhere`;
  const columns = ["Pod", ...sides.map((side) => side.label)];
  return differences.length > 0 && section("differences", title, longTable(columns, differences, cellsOf));
}

export function drawPlan(sides) {
  if (!sides[0].moves) return [];
  const drawMoves = ({ moves }) => longTable(["Pod", "From", "To"], moves, (it) => [podName(it), it.from, it.to]);
  const drawKept = ({ summary }) =>
    longTable(["Node", "Why", "Pod"], summary.nodesKept, (it) => [it.name, it.reason, it.pod ?? ""]);
  const title = sides.length > 1 ? "Moves, in order" : `${plural(sides[0].moves.length, "move")}, in order`;
  return [
    sides.some((side) => side.moves.length > 0) && section("plan", title, bySide(sides, drawMoves)),
    sides.some((side) => side.summary.nodesKept.length > 0) &&
      section("kept", "Nodes that stay in use", bySide(sides, drawKept)),
  ];
}

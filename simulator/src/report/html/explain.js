// Why a pod got its node.

import { box, button, element } from "./dom.js";
import { number, plural, podName, someOf } from "./format.js";
import { longTable, numeric } from "./table.js";

// The best is first. `points` has each plugin's score times its weight.
function ranked({ nodes, node: chosen, weights = {} }) {
  const withPoints = (node) => {
    const points = Object.entries(weights).map(([plugin, weight]) => weight * (node.scores[plugin] ?? 0));
    return { ...node, points, total: points.reduce((sum, part) => sum + part, 0), isChosen: node.name === chosen };
  };
  return nodes.map(withPoints).sort((a, b) => b.feasible - a.feasible || b.total - a.total || b.isChosen - a.isChosen);
}

function whyChosen(pod, nodes, plugins) {
  const feasible = nodes.filter((node) => node.feasible);
  const winner = feasible.find((node) => node.isChosen);
  if (!winner) return pod.message ?? `It goes to ${pod.node}, where room was made or kept for it.`;
  const [rival, ...rest] = feasible.filter((node) => node !== winner);
  if (!rival) return `${winner.name} is the only node that passes every filter.`;
  if (rival.total > winner.total) return `${winner.name} was kept for it, although ${rival.name} has more points.`;

  const tied = [rival, ...rest].filter((node) => node.total === winner.total).map((node) => node.name);
  if (tied.length > 0) {
    return `${winner.name} ties at ${plural(winner.total, "point")} with ${someOf(tied)}, and is the first of them.`;
  }
  const leads = plugins.map((plugin, position) => ({ plugin, lead: winner.points[position] - rival.points[position] }));
  const { plugin, lead } = leads.sort((a, b) => b.lead - a.lead)[0];
  const margin = `${winner.name} beats ${rival.name} by ${number(winner.total)} points to ${number(rival.total)}`;
  return `${margin}. ${plugin} decides most, with ${plural(lead, "point")} more.`;
}

function verdictOf(node) {
  if (node.feasible) return node.isChosen ? "chosen" : "feasible";
  return node.plugin ? `${node.plugin}: ${node.reason}` : (node.reason ?? "");
}

// A dialog gives the keyboard's place back when it closes.
export function explain(pod) {
  const weights = Object.entries(pod.weights ?? {});
  const nodes = ranked(pod);
  const columns = [
    "Node",
    "Verdict",
    numeric("Total"),
    ...weights.map(([name, weight]) => numeric(`${name} ×${weight}`)),
  ];
  const pointsOf = (node) => [node.total, ...node.points].map((points) => (node.feasible ? number(points) : ""));
  const plugins = weights.map(([plugin]) => plugin);
  const close = button("Close", () => dialog.close(), "more");
  const dialog = element(
    "dialog",
    { id: "verdicts", ariaLabel: `Verdicts on ${podName(pod)}` },
    box("title", element("h2", {}, podName(pod)), close),
    element("p", { className: "why" }, whyChosen(pod, nodes, plugins)),
    element("p", { className: "hint" }, "A plugin's points are its score, from 0 to 100, times its weight."),
    longTable(columns, nodes, (node) => [node.name, verdictOf(node), ...pointsOf(node)]),
  );
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
}

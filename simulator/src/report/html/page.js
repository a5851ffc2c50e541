// Draws the report. Text only ever enters the page as text nodes and attribute values.

const data = JSON.parse(document.getElementById("data").textContent);
const ROWS_AT_ONCE = 100;
const FULLEST = "the fullest resource";

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function section(id, title, ...children) {
  const made = element("section", { id }, element("h2", {}, title), ...children);
  document.querySelector("main").append(made);
  return made;
}

function amount(resource, value) {
  if (resource === "cpu") return (value / 1000).toLocaleString("en");
  const isBytes = /^(memory|ephemeral-storage|hugepages-)/.test(resource);
  return isBytes ? `${(value / 2 ** 30).toFixed(1)} GiB` : value.toLocaleString("en");
}

function podName(pod) {
  return `${pod.namespace}/${pod.name}`;
}

// Shows the first rows, and more on request, so that a long table costs little.
function table(header, items, cellsOf) {
  const body = element("tbody");
  const more = element("button", { type: "button" });
  function showMore() {
    for (const item of items.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE)) {
      body.append(element("tr", {}, ...cellsOf(item).map((cell) => element("td", {}, cell))));
    }
    more.textContent = `Show more of ${items.length}`;
    more.hidden = body.rows.length === items.length;
  }
  more.onclick = showMore;
  showMore();
  const head = element("thead", {}, element("tr", {}, ...header.map((title) => element("th", {}, title))));
  return element("div", {}, element("table", {}, head, body), more);
}

function searchableTable(header, items, textOf, cellsOf) {
  const holder = element("div", {}, table(header, items, cellsOf));
  const search = element("input", { type: "search", placeholder: "Search", ariaLabel: "Search" });
  search.oninput = () => {
    const found = items.filter((item) => textOf(item).includes(search.value));
    holder.replaceChildren(table(header, found, cellsOf));
  };
  return element("div", {}, search, holder);
}

function drawSummary(id, title, summary) {
  const figure = (value, label) => element("div", {}, element("b", {}, value), label);
  const figures = element("div", { className: "figures" });
  figures.append(figure(summary.placed, "pods placed"), figure(summary.unplaced, "not placed"));
  figures.append(figure(`${summary.nodesUsed} of ${summary.nodes}`, `nodes used, ${summary.nodesUsedBefore} before`));
  const notes = [...summary.notes];
  if (summary.fit !== undefined) {
    figures.append(figure(summary.fit, "more copies fit"));
    notes.push(`No further copy fits: ${summary.fitLimit}`);
  }
  if (summary.moves !== undefined) {
    figures.append(figure(summary.moves, "pods move"));
    figures.append(figure(summary.nodesFreed.length, `nodes freed, with ${amount("cpu", summary.cpuFreed)} CPUs`));
  }
  if (summary.uncontrolled.length > 0) {
    notes.push(`These pods have no controller, so nothing would recreate them: ${summary.uncontrolled.join(", ")}`);
  }
  const resources = table(["Resource", "Requested", "Allocatable", ""], summary.resources, (resource) => [
    resource.name,
    amount(resource.name, resource.requested),
    amount(resource.name, resource.allocatable),
    element("meter", { max: resource.allocatable, value: resource.requested }),
  ]);
  section(id, title, figures, resources, ...notes.map((note) => element("p", { className: "note" }, note)));
}

function useOf(node, resource) {
  const resources = resource === FULLEST ? Object.keys(node.allocatable) : [resource];
  return Math.max(0, ...resources.map((name) => (node.requested[name] ?? 0) / (node.allocatable[name] ?? Infinity)));
}

function square(use, title) {
  const made = element("span", { className: "node", title });
  made.style.background = use === 0 ? "#e6e9ee" : `hsl(214 75% ${86 - 62 * Math.min(use, 1)}%)`;
  return made;
}

function nodeMap(title, nodes, resource) {
  const map = element("div", { className: nodes.length > 600 ? "dense" : "" }, element("b", {}, title));
  const zones = Map.groupBy(nodes, (node) => node.zone ?? "no zone");
  for (const zone of [...zones.keys()].sort()) {
    const squares = element("div", { className: "zone" });
    for (const node of zones.get(zone)) {
      const use = useOf(node, resource);
      const pods = node.requested.pods ?? 0;
      squares.append(square(use, `${node.name}: ${Math.round(100 * use)}%, ${pods} ${pods === 1 ? "pod" : "pods"}`));
    }
    map.append(element("h3", {}, `${zone} (${zones.get(zone).length})`), squares);
  }
  return map;
}

function drawMaps() {
  const names = [FULLEST, ...data.summary.resources.map((resource) => resource.name)];
  const choice = element("select", {}, ...names.map((name) => element("option", { value: name }, name)));
  const maps = element("div", { className: "maps" });
  const titles = data.comparison ? ["With the first config", "With the other config"] : ["Before", "After"];
  choice.onchange = () => {
    const sides = [data.maps.before, data.maps.after];
    maps.replaceChildren(...sides.map((nodes, side) => nodeMap(titles[side], nodes, choice.value)));
  };
  choice.onchange();
  const legend = element("span", { className: "hint" });
  for (const percent of [0, 25, 50, 75, 100]) legend.append(" ", square(percent / 100, ""), ` ${percent}%`);
  section("nodes", "Nodes", element("p", {}, element("label", {}, "Colour by ", choice), legend), maps);
}

function podCell(pod) {
  if (!pod.nodes) return podName(pod);
  return element("button", { type: "button", onclick: () => explain(pod) }, podName(pod));
}

function drawUnplaced() {
  const groups = Map.groupBy(data.pods, (_, position) => data.reasons[position]);
  const drawn = section("unplaced", "Pods that are not placed");
  for (const { reason, pods } of data.summary.reasons) {
    const details = element("details", {}, element("summary", {}, element("b", {}, pods), ` ${reason}`));
    const fill = () =>
      details.append(table(["Pod", "Message"], groups.get(reason), (pod) => [podCell(pod), pod.message]));
    details.addEventListener("toggle", fill, { once: true });
    drawn.append(details);
  }
}

function chart(title, valueIn, top) {
  const namespace = "http://www.w3.org/2000/svg";
  const end = data.timeline.at(-1).seconds || 1;
  const points = ["0,100"];
  let height = 100;
  for (const sample of data.timeline) {
    const across = (1000 * sample.seconds) / end;
    points.push(`${across},${height}`);
    height = 100 - (100 * valueIn(sample)) / top;
    points.push(`${across},${height}`);
  }
  const line = document.createElementNS(namespace, "polyline");
  line.setAttribute("points", `${points.join(" ")} 1000,${height} 1000,100`);
  const picture = document.createElementNS(namespace, "svg");
  picture.setAttribute("viewBox", "0 0 1000 100");
  picture.setAttribute("preserveAspectRatio", "none");
  picture.append(line);
  return element("div", {}, element("h3", {}, title), picture, element("div", { className: "hint" }, `0 to ${end} s`));
}

function drawReplay() {
  const most = data.timeline.reduce((most, sample) => Math.max(most, sample.waiting), 1);
  const drawn = section(
    "replay",
    "Over time",
    chart(`Waiting pods, 0 to ${most}`, (sample) => sample.waiting, most),
  );
  for (const { name, allocatable } of data.summary.resources) {
    const title = `Requested ${name}, 0 to ${amount(name, allocatable)}`;
    drawn.append(chart(title, (sample) => sample.requested[name] ?? 0, allocatable));
  }
  const waited = data.pods.filter((pod) => pod.waitSeconds !== null).sort((a, b) => b.waitSeconds - a.waitSeconds);
  drawn.append(
    element("h3", {}, "Longest waits"),
    table(["Pod", "Seconds"], waited, (pod) => [podCell(pod), pod.waitSeconds]),
  );
}

function explain(pod) {
  const totals = data.totals[data.pods.indexOf(pod)];
  const nodes = pod.nodes.map((node, position) => ({ ...node, total: totals[position] }));
  nodes.sort((a, b) => b.feasible - a.feasible || b.total - a.total);
  const plugins = [...new Set(nodes.flatMap((node) => Object.keys(node.scores)))];
  function verdict(node) {
    if (node.feasible) return node.name === pod.node ? "chosen" : "feasible";
    return node.plugin ? `${node.plugin}: ${node.reason}` : node.reason;
  }
  const textOf = (node) => `${node.name} ${verdict(node)}`;
  const cellsOf = (node) => [
    node.name,
    verdict(node),
    node.feasible ? node.total : "",
    ...plugins.map((name) => node.scores[name] ?? ""),
  ];
  document.getElementById("verdicts")?.remove();
  const verdicts = searchableTable(["Node", "Verdict", "Total", ...plugins], nodes, textOf, cellsOf);
  section("verdicts", `Each node's verdict on ${podName(pod)}`, verdicts).scrollIntoView();
}

function drawPods() {
  const notes = (pod) => [
    pod.from && `was on ${pod.from}`,
    pod.victims.length > 0 && `preempts ${pod.victims.join(", ")}`,
    pod.message,
  ];
  const cellsOf = (pod) => [podCell(pod), pod.node ?? "none", notes(pod).filter(Boolean).join("; ")];
  section(
    "pods",
    "Pods",
    searchableTable(["Pod", "Node", "Note"], data.pods, (pod) => `${podName(pod)} ${pod.node}`, cellsOf),
  );
}

function drawMoves() {
  const cellsOf = (pod) => [podName(pod), pod.from ?? "none", pod.to ?? "none"];
  section("moves", "Pods that would move", table(["Pod", "From", "To"], data.comparison.moved, cellsOf));
}

function drawPlan() {
  const { nodesFreed, nodesKept } = data.summary;
  const searchable = (header, rows) =>
    searchableTable(
      header,
      rows,
      (row) => row.join(" "),
      (row) => row,
    );
  const moves = data.moves.map((move) => [podName(move), move.from, move.to]);
  if (moves.length > 0) section("plan", "Moves, in order", searchable(["Pod", "From", "To"], moves));
  const freed = nodesFreed.map((name) => [name]);
  if (freed.length > 0) section("freed", "Nodes that are freed", searchable(["Node"], freed));
  const kept = nodesKept.map((node) => [node.name, node.reason, node.pod ?? ""]);
  if (kept.length > 0) section("kept", "Nodes that are kept", searchable(["Node", "Why", "Pod"], kept));
}

if (data.comparison) drawSummary("summary-before", "With the first config", data.comparison.summaryBefore);
drawSummary("summary", data.comparison ? "With the other config" : "Summary", data.summary);
drawMaps();
if (data.moves) drawPlan();
if (data.summary.unplaced > 0) drawUnplaced();
if (data.timeline) drawReplay();
if (data.comparison) drawMoves();
if (data.pods.length > 0) drawPods();

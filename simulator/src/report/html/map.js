// The nodes by zone, in two columns: before and after, or one for each config. A node has the same spot in both.

import { box, element, section } from "./dom.js";
import { amount, isDevice, percent, plural } from "./format.js";
import { drawFinder, drawPlace } from "./lookup.js";
import { drawNodeChanges } from "./summary.js";

const FULLEST = "the fullest resource";
const SHADES = 5;
const MARKS = ["removed", "added", "freed"];

function columnsOf({ sides, nodesBefore }) {
  const ofSide = ({ label, nodes, summary }) => ({ title: label, nodes, summary });
  if (sides.length > 1) return sides.map(ofSide);
  const titles = sides[0].summary.replay ? ["At the start", "At the end"] : ["Before", "After"];
  return [
    { title: titles[0], nodes: nodesBefore, summary: {} },
    { ...ofSide(sides[0]), title: titles[1] },
  ];
}

// Each mark by the node's name.
function marksOf({ nodesRemoved = [], nodesAdded = [], nodesFreed = [] }) {
  const lists = [nodesRemoved, nodesAdded, nodesFreed];
  return new Map(lists.flatMap((names, position) => names.map((name) => [name, MARKS[position]])));
}

function placesOf(data, columns) {
  const byName = (nodes) => new Map(nodes.map((node) => [node.name, node]));
  const known = columns.map(({ nodes, summary }) => ({ nodes: byName(nodes), marks: marksOf(summary) }));
  const placeOf = ({ name, zone }) => {
    const stateIn = ({ nodes, marks }) => ({
      node: nodes.get(name),
      mark: marks.get(name) ?? (nodes.has(name) ? null : "absent"),
    });
    return { name, zone, states: known.map(stateIn) };
  };
  return [...byName([...data.nodesBefore, ...data.sides[0].nodes]).values()].map(placeOf);
}

function useOf({ requested, allocatable }, resource) {
  const resources = resource === FULLEST ? Object.keys(allocatable) : [resource];
  return Math.max(0, ...resources.map((name) => (requested[name] ?? 0) / allocatable[name]));
}

// Of a device, what is idle matters, and so it gets the strong colour.
function lookOf({ node, mark }, resource) {
  if (!node || mark === "freed") return { shade: "", text: mark === "absent" ? "not there yet" : mark };
  if (resource !== FULLEST && !node.allocatable[resource]) return { shade: "none", text: "has none" };
  const use = Math.min(useOf(node, resource), 1);
  if (!isDevice(resource)) return { shade: `use-${Math.ceil(SHADES * use)}`, text: percent(use) };
  const idle = Math.max(node.allocatable[resource] - (node.requested[resource] ?? 0), 0);
  return { shade: idle === 0 ? "busy" : `idle-${Math.ceil(2 * (1 - use))}`, text: `${amount(resource, idle)} idle` };
}

function paint(places, resource, hasLabels) {
  for (const { name, states } of places) {
    for (const state of states) {
      const { shade, text } = lookOf(state, resource);
      state.square.className = `node ${shade} ${state.mark ?? ""}`;
      state.square.title = `${name}: ${text}${state.mark === "added" ? ", added" : ""}`;
      if (hasLabels) state.square.replaceChildren(element("b", {}, name), element("span", {}, text));
    }
  }
}

function legendOf(resource, places) {
  const marks = MARKS.filter((mark) => places.some(({ states }) => states.some((state) => state.mark === mark)));
  const ofUse = Array.from({ length: SHADES + 1 }, (_, shade) => [
    `use-${shade}`,
    shade === 0 ? "empty" : `up to ${percent(shade / SHADES)}`,
  ]);
  const ofDevices = [
    ["idle-2", "mostly idle"],
    ["idle-1", "partly idle"],
    ["busy", "all in use"],
    ["none", "has none"],
  ];
  const keys = [...(isDevice(resource) ? ofDevices : ofUse), ...marks.map((mark) => [mark, mark])];
  return keys.map(([look, text]) =>
    element("span", { className: "key" }, element("i", { className: `node ${look}` }), text),
  );
}

// The arrow keys move through one column of a zone, which is one stop for the Tab key.
function drawGrid(places, column, label, choose) {
  const grid = element("div", { className: "grid", role: "listbox", tabIndex: 0, ariaLabel: label });
  let position = 0;
  const select = (wanted) => {
    position = Math.max(0, Math.min(wanted, places.length - 1));
    grid.setAttribute("aria-activedescendant", grid.children[position].id);
    choose(places[position]);
  };
  for (const place of places) {
    place.states[column].square = element("span", { role: "option", id: `node-${column}-${place.name}` });
    grid.append(place.states[column].square);
  }
  grid.onclick = (event) => {
    const square = event.target.closest(".node");
    if (square) select([...grid.children].indexOf(square));
  };
  grid.onkeydown = (event) => {
    const top = grid.firstChild.offsetTop;
    const width = Math.max(
      [...grid.children].findIndex((square) => square.offsetTop > top),
      1,
    );
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -width, ArrowDown: width, Enter: 0, " ": 0 }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    select(grid.hasAttribute("aria-activedescendant") ? position + step : 0);
  };
  return grid;
}

function drawZones(places, titles, choose) {
  const zones = Map.groupBy(places, (place) => place.zone ?? "");
  const drawZone = (zone) => {
    const members = zones.get(zone);
    const name = zone === "" ? "No zone" : `Zone ${zone}`;
    const drawColumn = (title, column) => {
      const present = members.filter((place) => place.states[column].node).length;
      const caption = box("hint", `${title}: ${plural(present, "node")}`);
      return box("column", caption, drawGrid(members, column, `${name}, ${title}`, choose));
    };
    return box("zone", element("h3", {}, name), box("columns", titles.map(drawColumn)));
  };
  return [...zones.keys()].sort().map(drawZone);
}

export function drawMap(data) {
  const columns = columnsOf(data);
  const titles = columns.map((column) => column.title);
  const places = placesOf(data, columns);
  const hint = element("p", { className: "hint" }, "Pick a node to see its use and its pods.");
  const details = element("div", { className: "details", ariaLive: "polite" }, hint);
  let chosen = null;
  function choose(place, pod) {
    for (const { square } of chosen?.states ?? []) square.ariaSelected = "false";
    for (const { square } of place.states) square.ariaSelected = "true";
    chosen = place;
    const shortTitles = data.sides.length > 1 ? ["A", "B"] : titles;
    details.replaceChildren(...drawPlace(place, shortTitles, pod));
  }

  const size = places.length <= 48 ? "labelled" : places.length <= 600 ? "medium" : "dense";
  const map = box(`map ${size}`, drawZones(places, titles, choose));
  const { summary } = data.sides.at(-1);
  const resources = [FULLEST, ...summary.resources.map((resource) => resource.name)];
  const options = resources.map((name) => element("option", { value: name }, name));
  const choice = element("select", {}, options);
  const legend = box("legend");
  choice.onchange = () => {
    paint(places, choice.value, size === "labelled");
    legend.replaceChildren(...legendOf(choice.value, places));
  };
  choice.onchange();

  const controls = box("controls", element("label", {}, "Colour by ", choice), legend);
  const panel = element("aside", {}, drawFinder(places, choose), details);
  return section("nodes", "Nodes", drawNodeChanges(summary), controls, box("beside", map, panel));
}

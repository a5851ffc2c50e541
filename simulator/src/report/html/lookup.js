// Finding a node by its name or by a pod's, and showing what it holds.
// A place is one node through all columns of the map: { name, zone, states }, with a state for each column.

import { box, button, element } from "./dom.js";
import { amount, isDevice, number, plural } from "./format.js";
import { numeric, plainTable } from "./table.js";

const MATCHES_SHOWN = 6;

function drawUse({ states }, titles) {
  const resources = Object.keys(states.find((state) => state.node).node.allocatable);
  const useOf = (resource, { node }) => {
    if (!node) return "-";
    return `${amount(resource, node.requested[resource] ?? 0)} of ${amount(resource, node.allocatable[resource])}`;
  };
  const rows = resources.map((resource) => [resource, ...states.map((state) => useOf(resource, state))]);
  return plainTable(["Resource", ...titles.map(numeric)], rows);
}

function describeRequests({ requested }) {
  const shown = Object.keys(requested).filter((name) => name === "cpu" || name === "memory" || isDevice(name));
  const describe = (name) =>
    name === "memory" ? amount(name, requested[name]) : `${amount(name, requested[name])} ${name}`;
  return shown.map(describe).join(", ");
}

function drawResidents({ states }, titles, wantedPod) {
  const lists = states.map(({ node }) => new Map((node?.pods ?? []).map((pod) => [pod.name, pod])));
  const all = new Map(lists.flatMap((list) => [...list]));
  if (all.size === 0) return element("p", { className: "hint" }, "It has no pods.");
  const rowOf = (pod) => {
    const name = element(pod.name === wantedPod ? "mark" : "span", {}, pod.name);
    return [
      box("", name, box("hint", describeRequests(pod))),
      ...lists.map((list) => (list.has(pod.name) ? "✓" : "-")),
    ];
  };
  return plainTable(["Pod", ...titles.map(numeric)], [...all.values()].map(rowOf));
}

export function drawPlace(place, titles, wantedPod) {
  const marks = new Set(place.states.map((state) => state.mark).filter((mark) => mark && mark !== "absent"));
  const facts = [place.zone === null ? "No zone" : `Zone ${place.zone}`, ...marks].join(", ");
  const heading = [element("h3", {}, place.name), element("p", { className: "hint" }, facts)];
  return [...heading, drawUse(place, titles), drawResidents(place, titles, wantedPod)];
}

function entriesOf(place) {
  const pods = new Set(place.states.flatMap(({ node }) => (node?.pods ?? []).map((pod) => pod.name)));
  const ofPod = (pod) => ({ place, pod, text: `${pod} on ${place.name}`, key: pod.toLowerCase() });
  return [{ place, text: place.name, key: place.name.toLowerCase() }, ...[...pods].map(ofPod)];
}

// `choose` takes a place, and the name of the pod that was looked for, if one was.
export function drawFinder(places, choose) {
  const input = element("input", {
    type: "search",
    placeholder: "Find a node or a pod",
    ariaLabel: "Find a node or a pod",
  });
  const matches = element("div", { className: "matches", ariaLive: "polite" });
  let entries = null;
  let found = [];
  input.oninput = () => {
    entries ??= places.flatMap(entriesOf);
    const wanted = input.value.trim().toLowerCase();
    found = wanted === "" ? [] : entries.filter((entry) => entry.key.includes(wanted));
    found.sort((one, other) => Number(other.key.endsWith(wanted)) - Number(one.key.endsWith(wanted)));
    const shown = found.slice(0, MATCHES_SHOWN).map(({ text, place, pod }) => button(text, () => choose(place, pod)));
    const total = plural(found.length, "match", "matches");
    const count = found.length > shown.length ? `${number(shown.length)} of ${total}` : total;
    matches.replaceChildren(...shown, wanted === "" ? "" : box("hint", count));
  };
  input.onkeydown = (event) => {
    if (event.key === "Enter" && found.length > 0) choose(found[0].place, found[0].pod);
  };
  return box("finder", input, matches);
}

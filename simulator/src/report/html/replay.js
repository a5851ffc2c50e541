// A replay: use over time, and who waited.

import { drawChart } from "./chart.js";
import { box, section } from "./dom.js";
import { amount, duration, number, percent, podName, wait } from "./format.js";
import { podCell } from "./pods.js";
import { longTable, numeric } from "./table.js";

function resourcesInUse(sides) {
  const isUsed = ({ name }) => sides.some((side) => side.timeline.some((sample) => sample.requested[name] > 0));
  return sides[0].summary.resources.filter((resource) => resource.name !== "pods" && isUsed(resource));
}

function drawCharts(sides, resources) {
  const waiting = { title: "Waiting pods", sides, valueIn: (sample) => sample.waiting, format: number, limit: null };
  const ofResource = ({ name, allocatable }) => ({
    title: `Requested ${name}`,
    sides,
    valueIn: (sample) => sample.requested[name] ?? 0,
    format: (value) => amount(name, value),
    limit: allocatable,
  });
  return section("replay", "Over time", box("charts", [waiting, ...resources.map(ofResource)].map(drawChart)));
}

// All pods, the gangs if there are any, and the teams if there are several.
function groupsOf({ summary: { replay, evicted } }) {
  const { waits, gangWaits, meanUse, teams } = replay;
  const gangs = gangWaits.started + gangWaits.neverStarted > 0 ? [{ name: "Gangs", waits: gangWaits }] : [];
  const ofTeams = teams.length > 1 ? teams.map((team) => ({ ...team, name: `Team ${team.name}` })) : [];
  return [{ name: "All pods", waits, evicted, meanUse }, ...gangs, ...ofTeams];
}

function drawWaits(sides, resources) {
  const all = sides.flatMap((side) => groupsOf(side).map((group) => ({ ...group, side })));
  const groups = [...Map.groupBy(all, (group) => group.name).values()].flat();
  const isCompared = sides.length > 1;
  const cellsOf = ({ name, side, waits, evicted, meanUse }) => [
    name,
    ...(isCompared ? [side.label] : []),
    ...[waits.started, waits.neverStarted].map(number),
    ...[waits.median, waits.p95, waits.longest].map((seconds) => wait(seconds, waits)),
    evicted === undefined ? "" : number(evicted),
    ...resources.map((resource) => (meanUse ? percent(meanUse[resource.name] ?? 0) : "")),
  ];
  const titles = ["Start", "Never start", "Median wait", "95th percentile", "Longest", "Evicted"];
  const figures = [...titles, ...resources.map(({ name }) => `Mean ${name}`)].map(numeric);
  const columns = ["Who", ...(isCompared ? ["Config"] : []), ...figures];
  return section("waits", "Waits, use and evictions", longTable(columns, groups, cellsOf));
}

// Every side has the same pods, in the same order.
function drawLongestWaits(sides) {
  const waitsOf = (position) => sides.map((side) => side.pods[position].waitSeconds ?? Number.MAX_VALUE);
  const rows = sides[0].pods.map((pod, position) => ({ pod, waits: waitsOf(position) }));
  rows.sort((a, b) => Math.max(...b.waits) - Math.max(...a.waits));
  const describe = (seconds) => (seconds === Number.MAX_VALUE ? "never starts" : duration(seconds));
  const cellsOf = ({ pod, waits }) => [sides.length > 1 ? podName(pod) : podCell(pod), ...waits.map(describe)];
  const columns = ["Pod", ...sides.map((side) => numeric(sides.length > 1 ? side.label : "Wait"))];
  return section("longest", "Longest waits", longTable(columns, rows, cellsOf));
}

export function drawReplay(sides) {
  if (!sides[0].timeline || sides[0].pods.length === 0) return [];
  const resources = resourcesInUse(sides);
  return [drawCharts(sides, resources), drawWaits(sides, resources), drawLongestWaits(sides)];
}

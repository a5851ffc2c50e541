// A value over time, with a line for each side.

import { box, element } from "./dom.js";
import { duration } from "./format.js";

const SVG = "http://www.w3.org/2000/svg";
const WIDTH = 1000;
const HEIGHT = 100;
const TICK_SECONDS = [1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 14400, 21600, 43200];
const MAX_TICKS = 4;

function peakOf(timeline, valueIn) {
  const higher = (peak, sample) => (valueIn(sample) > valueIn(peak) ? sample : peak);
  const sample = timeline.reduce(higher);
  return { value: valueIn(sample), seconds: sample.seconds };
}

// A value holds until the next sample. Of the samples at one spot, the highest and the last are drawn.
function stepsOf(timeline, valueIn, end, top) {
  const heightOf = (sample) => HEIGHT * (1 - Math.min(valueIn(sample) / top, 1));
  const spots = Map.groupBy(timeline, (sample) => Math.round((WIDTH * sample.seconds) / end));
  const steps = [...spots].map(([across, samples]) => {
    const highest = samples.reduce((least, sample) => Math.min(least, heightOf(sample)), HEIGHT);
    return `H${across}V${highest.toFixed(1)}V${heightOf(samples.at(-1)).toFixed(1)}`;
  });
  return `M0,${HEIGHT}${steps.join("")}H${WIDTH}`;
}

function path(className, steps) {
  const made = document.createElementNS(SVG, "path");
  made.setAttribute("class", className);
  made.setAttribute("d", steps);
  return made;
}

function placed(className, text, offsets) {
  const made = element("span", { className }, text);
  for (const [side, share] of Object.entries(offsets)) made.style[side] = `${100 * share}%`;
  return made;
}

function timeTicks(end) {
  const days = 86400 * Math.ceil(end / MAX_TICKS / 86400);
  const step = TICK_SECONDS.find((seconds) => end / seconds <= MAX_TICKS) ?? days;
  const times = Array.from({ length: Math.floor(end / step) + 1 }, (_, position) => position * step);
  return times.map((seconds) => placed("x-tick", duration(seconds), { left: seconds / end }));
}

// `limit` is the top of the axis, or null to fit it to the peak.
export function drawChart({ title, sides, valueIn, format, limit }) {
  const end = Math.max(1, ...sides.map((side) => side.timeline.at(-1).seconds));
  const peaks = sides.map((side) => peakOf(side.timeline, valueIn));
  const top = limit ?? 2 * Math.ceil(Math.max(1, ...peaks.map((peak) => peak.value)) / 2);

  const picture = document.createElementNS(SVG, "svg");
  picture.setAttribute("viewBox", `0 0 ${WIDTH} ${HEIGHT}`);
  picture.setAttribute("preserveAspectRatio", "none");
  for (const [position, side] of sides.entries()) {
    const steps = stepsOf(side.timeline, valueIn, end, top);
    picture.append(path(`area side-${position}`, `${steps}V${HEIGHT}Z`), path(`line side-${position}`, steps));
  }
  const heights = [0, 0.5, 1].map((share) => placed("y-tick", format(share * top), { bottom: share }));
  const dotOf = ({ value, seconds }, position) =>
    placed(`dot side-${position}`, "", { left: seconds / end, bottom: Math.min(value / top, 1) });
  const describe = ({ value, seconds }, position) => {
    const label = sides.length > 1 ? `${sides[position].label}: peak` : "Peak";
    return element(
      "span",
      { className: `peak side-${position}` },
      `${label} ${format(value)}, at ${duration(seconds)}`,
    );
  };
  const caption = element("figcaption", {}, element("h3", {}, title), peaks.map(describe));
  return element("figure", {}, caption, box("plot", picture, heights, timeTicks(end), peaks.map(dotOf)));
}

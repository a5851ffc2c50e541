// Every number on the page is written by one of these.

const NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const CPUS = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
const TIME_UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["min", 60],
  ["s", 1],
];

export function number(value) {
  return NUMBER.format(value);
}

export function plural(value, one, many = `${one}s`) {
  return `${number(value)} ${value === 1 ? one : many}`;
}

export function percent(share) {
  return share > 0 && share < 0.005 ? "<1%" : `${number(Math.round(100 * share))}%`;
}

function bytes(value) {
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), BYTE_UNITS.length - 1);
  return value === 0 ? "0" : `${number(value / 1024 ** power)} ${BYTE_UNITS[power]}`;
}

function isInBytes(resource) {
  return /^(memory|ephemeral-storage|hugepages-)/.test(resource);
}

export function amount(resource, value) {
  if (resource === "cpu") return CPUS.format(value / 1000);
  return isInBytes(resource) ? bytes(value) : number(value);
}

// A GPU or the like, whether a node counts it or a driver lists it.
export function isDevice(resource) {
  return resource.includes("/");
}

// The two largest units.
export function duration(seconds) {
  const whole = Math.round(seconds);
  if (whole < 60) return `${number(seconds)} s`;
  const largest = TIME_UNITS.findIndex(([, size]) => whole >= size);
  const [[name, size], [nextName, nextSize]] = TIME_UNITS.slice(largest);
  const rest = Math.floor((whole % size) / nextSize);
  return `${number(Math.floor(whole / size))} ${name}${rest > 0 ? ` ${rest} ${nextName}` : ""}`;
}

// A percentile of some waits, which is null if it falls on what never starts.
export function wait(seconds, waits) {
  if (seconds !== null) return duration(seconds);
  return waits.neverStarted > 0 ? "never" : "-";
}

export function podName(pod) {
  return `${pod.namespace}/${pod.name}`;
}

export function someOf(names, shown = 3) {
  const more = names.length > shown ? ` and ${number(names.length - shown)} more` : "";
  return names.slice(0, shown).join(", ") + more;
}

// Making elements. Text only ever enters the page as text nodes and attribute values.

// Children that are null or false are left out.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) {
    if (child !== null && child !== false && child !== undefined) made.append(child);
  }
  return made;
}

export function box(className, ...children) {
  return element("div", { className }, ...children);
}

export function button(text, onclick, className = "link") {
  return element("button", { type: "button", className, onclick }, text);
}

export function section(id, title, ...children) {
  return element("section", { id }, element("h2", {}, title), ...children);
}

// Its content is made when it is first opened.
export function folded(summary, makeContent) {
  const details = element("details", {}, element("summary", {}, summary));
  details.addEventListener("toggle", () => details.append(makeContent()), { once: true });
  return details;
}

// Each side's part under the name of its config. A lone side needs no name.
export function bySide(sides, draw) {
  if (sides.length === 1) return draw(sides[0]);
  const drawSide = (side, position) => box(`side side-${position}`, element("h3", {}, side.label), draw(side));
  return box("sides", sides.map(drawSide));
}

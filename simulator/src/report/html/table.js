// Tables. A cell is text, or { text, onclick }. A column is { title, isNumeric }, or only its title.

import { box, button, element } from "./dom.js";
import { number } from "./format.js";

const ROWS_AT_ONCE = 50;

export function numeric(title) {
  return { title, isNumeric: true };
}

function textOf(cell) {
  return cell.text ?? cell;
}

function drawRow(tag, columns, cells) {
  const drawCell = (cell, position) => {
    const content = cell.onclick ? button(cell.text, cell.onclick) : cell;
    return element(tag, { className: columns[position].isNumeric ? "numeric" : "" }, content);
  };
  return element("tr", {}, cells.map(drawCell));
}

// A table that is wider than the window scrolls by itself.
function frame(columns, body) {
  const titles = columns.map((column) => column.title ?? column);
  return box("scroller", element("table", {}, element("thead", {}, drawRow("th", columns, titles)), body));
}

export function plainTable(columns, rows) {
  const drawn = rows.map((cells) => drawRow("td", columns, cells));
  return frame(columns, element("tbody", {}, drawn));
}

// It shows the first rows, and more on request, so that a long table costs little. A search looks at all that a row shows.
export function longTable(columns, items, cellsOf) {
  const body = element("tbody");
  const count = element("output", { className: "count" });
  const more = button("Show more", showMoreAndFollow, "more");
  let found = items;
  let texts = null;

  function showMore() {
    for (const item of found.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE)) {
      body.append(drawRow("td", columns, cellsOf(item)));
    }
    more.hidden = body.rows.length === found.length;
    const total = `${number(items.length)} ${items.length === 1 ? "row" : "rows"}`;
    count.value = found === items ? total : `${number(found.length)} of ${total}`;
  }

  // The button may go, and the keyboard's place must not go with it.
  function showMoreAndFollow() {
    const first = body.rows.length;
    showMore();
    body.rows[first].tabIndex = -1;
    body.rows[first].focus();
  }

  const search = element("input", { type: "search", placeholder: "Search", ariaLabel: "Search this table" });
  search.oninput = () => {
    texts ??= items.map((item) => cellsOf(item).map(textOf).join("\n").toLowerCase());
    const wanted = search.value.trim().toLowerCase();
    found = wanted === "" ? items : items.filter((_, position) => texts[position].includes(wanted));
    body.replaceChildren();
    showMore();
  };
  showMore();
  return box("long-table", box("controls", search, count), frame(columns, body), more);
}

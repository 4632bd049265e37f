// Draws one list as a card with a table. The server sorts it, since the page has only its first rows.

import { choices, choicesWith, choose } from "./address.js";
import { button, element, fill, keyed, withAttributes } from "./dom.js";
import { figure } from "./words.js";

function heading(name, { field, title, isText }) {
  const orders = choices().getAll("sort");
  const [up, down] = [`${name}:${field}`, `${name}:-${field}`];
  const [first, second] = isText ? [up, down] : [down, up];
  // A third click brings back the worker's own order.
  const next = orders.includes(first) ? second : orders.includes(second) ? "" : first;
  const sort = () =>
    choose({
      sort: [
        ...choices()
          .getAll("sort")
          .filter((each) => !each.startsWith(`${name}:`)),
        next,
      ],
    });
  const direction = orders.includes(up) ? "ascending" : orders.includes(down) ? "descending" : "none";
  const cell = element("th", isText ? "text" : "number", button("", [field, "sort"], sort, title));
  return withAttributes(cell, { "aria-sort": direction });
}

function tableRow(row, columns, { keyOf, onClick, isChosen }) {
  const cells = columns.map(({ field, isText, cell }) =>
    element("td", `${isText ? "text" : "number"} ${field}-cell`, ...[cell(row)].flat()),
  );
  // The button is for the keyboard. Its click reaches the row, as a click anywhere else in that does.
  cells[0].replaceChildren(keyed(element("button", "", ...cells[0].childNodes), keyOf(row)));
  const line = withAttributes(element("tr", "row", ...cells), { "aria-current": Boolean(isChosen?.(row)) });
  line.addEventListener("click", () => onClick(row));
  return line;
}

function partsOf(card) {
  if (!card.children.length) {
    const table = element("table", "", element("thead", ""), element("tbody", ""));
    card.append(element("h2", ""), element("div", "notes"), element("div", "rows", table));
  }
  return ["h2", ".notes", "thead", "tbody"].map((selector) => card.querySelector(selector));
}

// `layout` has the list's name, title, notes and columns, and says what a row stands for and does.
export function drawTable(card, list, layout) {
  const [title, notes, head, body] = partsOf(card);
  const { rows = [], total = 0, columns: fields = [] } = list ?? {};
  const columns = layout.columns.filter(({ field }) => fields.includes(field));
  const size = element("small", "", (rows.length < total ? `first ${rows.length} of ` : "") + figure(total));
  const download = withAttributes(keyed(element("a", "", "CSV"), "csv"), {
    href: `${layout.name}.csv?${choicesWith({})}`,
    download: `${layout.name}.csv`,
  });
  const isFiltered = choices().has("search") || choices().has("item");
  const none = list && !rows.length ? [layout.none ?? (isFiltered ? "Nothing matches." : "None.")] : [];
  fill(title, [element("span", "", ...[layout.title].flat()), ...(rows.length ? [size, download] : [])]);
  fill(
    notes,
    [...(layout.notes ?? []), ...none].map((note) => element("p", "quiet", note)),
  );
  fill(
    head,
    rows.length ? [element("tr", "", ...columns.map((column) => heading(layout.name, column)))] : [],
  );
  fill(
    body,
    rows.map((row) => tableRow(row, columns, layout)),
  );
}

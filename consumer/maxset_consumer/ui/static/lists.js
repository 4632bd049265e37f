// The lists of itemsets, rules, changes and explanations: their columns, and what a click does.

import { choices } from "./address.js";
import { changeFigures } from "./changes.js";
import { byId, chip, chips, element } from "./dom.js";
import { chartItemset } from "./history.js";
import { drawTable } from "./table.js";
import { amount, figure, moment, percent } from "./words.js";

const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const withNote = (text, note) => [element("span", "", text), element("small", "", note)];
const ITEMS = { field: "items", title: "Items", isText: true, cell: (row) => chips(row.items) };

export const numbers = (field, title, spell) => ({
  field,
  title,
  cell: (row) => (row[field] == null ? "" : spell(row[field])),
});

export function withBar(field, title, rows) {
  const greatest = Math.max(...rows.map((row) => row[field]));
  const cell = (row) => {
    const bar = element("span", "bar");
    bar.style.width = `${(100 * row[field]) / (greatest || 1)}%`;
    return [element("span", "track", bar), percent(row[field])];
  };
  return { field, title, cell };
}

function itemsets({ named, chart, snapshot, lists }) {
  const isNamed = (row) => named.some((items) => same(items, row.items));
  const itemsCell = (row) =>
    element(
      "span",
      "items",
      ...row.items.map(chip),
      ...(isNamed(row) ? [element("small", "", "named")] : []),
    );
  const baseline = (count) => withNote(percent(count / (snapshot.baseline.baskets || 1)), figure(count));
  const isNarrowed = snapshot.kind === "maximal" && (choices().has("search") || choices().has("item"));
  return {
    title: choices().has("item") ? "Itemsets that it is in" : "Top itemsets",
    notes: isNarrowed ? ["These are maximal: a set is left out when a larger frequent one holds it."] : [],
    columns: [
      { ...ITEMS, cell: itemsCell },
      numbers("count", "Count", figure),
      withBar("support", "Share", lists.itemsets.rows),
      numbers("baseline_count", "Baseline", baseline),
      numbers("value", "Value", amount),
    ],
    keyOf: (row) => row.items,
    onClick: (row) => chartItemset(row.items),
    isChosen: (row) => same(row.items, chart?.items),
  };
}

function rules() {
  const ruleCell = (row) =>
    element(
      "span",
      "items",
      ...row.antecedent.map(chip),
      element("span", "quiet", "→"),
      ...row.consequent.map(chip),
    );
  return {
    title: choices().has("item") ? "Rules that it is in" : "Rules",
    columns: [
      { field: "antecedent", title: "Rule", isText: true, cell: ruleCell },
      numbers("count", "Count", figure),
      numbers("confidence", "Confidence", percent),
      numbers("lift", "Lift", (lift) => lift.toFixed(2)),
    ],
    keyOf: (row) => [row.antecedent, row.consequent],
    onClick: (row) => chartItemset([...row.antecedent, ...row.consequent]),
  };
}

function changes({ chart }) {
  return {
    title: "Changes",
    columns: [
      ITEMS,
      { field: "change", title: "Change", cell: (row) => element("span", `badge ${row.change}`, row.change) },
      { field: "new_count", title: "Baskets", cell: (row) => withNote(...changeFigures(row)) },
      numbers("time_ms", "Time", moment),
    ],
    keyOf: (row) => [row.items, row.time_ms],
    onClick: (row) => chartItemset(row.items, row.time_ms),
    isChosen: (row) => same(row.items, chart?.items) && String(row.time_ms) === choices().get("change"),
  };
}

function explanations() {
  const itemsCell = (row) =>
    element(
      "span",
      "items",
      ...row.items.map(chip),
      ...(row.primary ? [element("span", "badge alarm", "primary")] : []),
    );
  return {
    title: "Explanations",
    columns: [
      { ...ITEMS, cell: itemsCell },
      numbers("matching", "Observed", figure),
      numbers("expected", "Expected", figure),
      numbers("share", "Of the excess", percent),
    ],
    keyOf: (row) => row.items,
    onClick: (row) => chartItemset(row.items),
  };
}

export function drawLists(view) {
  for (const [name, layoutOf] of Object.entries({ itemsets, rules, changes, explanations })) {
    const list = view.lists[name];
    byId(name).hidden = !list;
    if (list) drawTable(byId(name), list, { name, ...layoutOf(view) });
  }
  const hints = {
    rules: "Rules need the worker's --rules.",
    changes: "No changes are known. They need the worker's --changes, and are of its widest scope.",
  };
  byId("unpublished").textContent = Object.keys(hints)
    .filter((name) => !view.lists[name])
    .map((name) => hints[name])
    .join(" ");
}

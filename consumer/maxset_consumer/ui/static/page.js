// Asks the server for the view each second and draws it. Users' text only ever becomes text nodes.

import { drawChart } from "./chart.js";

const REFRESH_MS = 1000;
const PATIENCE_MS = 10_000;

const byId = (id) => document.getElementById(id);
const whole = (number) => number.toLocaleString();
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

let chosenWindow = new URLSearchParams(location.search).get("window") ?? "";
let chosenItemset = [];
let latestRequest = 0;
let timer;
let pressing = false;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

// Leaves an unchanged list alone, so that an open menu stays open and screen readers stay quiet.
function fill(parent, nodes) {
  const old = [...parent.children];
  if (old.length === nodes.length && old.every((node, index) => node.isEqualNode(nodes[index]))) return;
  const focused = old.indexOf(document.activeElement);
  parent.replaceChildren(...nodes);
  nodes[focused]?.focus({ preventScroll: true });
}

function duration(ms) {
  const units = [[86_400_000, "d"], [3_600_000, "h"], [60_000, "min"]];
  const [size, unit] = units.find(([size]) => ms >= 2 * size) ?? [1000, "s"];
  return `${Math.round(ms / size)} ${unit}`;
}

function chips(items) {
  return items.map((item) => Object.assign(element("bdi", "item", item), { title: item }));
}

function chartButton(items, ...cells) {
  const button = element("button", "row", ...cells);
  button.addEventListener("click", () => {
    chosenItemset = items;
    refresh();
  });
  return button;
}

function itemsetRow({ items, count, support }, view) {
  const bar = element("span", "bar");
  bar.style.width = percent(count / Math.max(1, ...view.itemsets.rows.map((row) => row.count)));
  const named = view.named.some((name) => same(name, items)) ? [element("small", "", "named")] : [];
  const row = chartButton(
    items,
    element("span", "items", ...chips(items), ...named),
    element("span", "track", bar),
    element("span", "number count", whole(count)),
    element("span", "number quiet", percent(support)),
  );
  row.setAttribute("aria-pressed", same(items, view.chart.items));
  return row;
}

function changeRow({ change, items, old_count, new_count, time_ms }) {
  return chartButton(
    items,
    element("span", `badge ${change}`, change),
    element("span", "items", ...chips(items)),
    element("span", "number", `${old_count === null ? "?" : whole(old_count)} → ${whole(new_count)}`),
    element("time", "number", new Date(time_ms).toLocaleTimeString()),
  );
}

function ruleRow({ antecedent, consequent, confidence, lift }) {
  return element(
    "div",
    "row",
    element("span", "items", ...chips(antecedent), element("span", "quiet", "→"), ...chips(consequent)),
    element("span", "number", element("small", "", "conf. "), percent(confidence)),
    element("span", "number", element("small", "", "lift "), lift.toFixed(1)),
  );
}

function drawList(id, list, rowOf, when) {
  const rows = list?.rows.map(rowOf) ?? [];
  const none = byId("search").value.trim() ? "Nothing matches the search." : "None.";
  const empty = element("p", "empty", list ? none : `The worker publishes these ${when}.`);
  const shown = rows.length < list?.total ? `first ${rows.length} of ` : "";
  byId(id).querySelector("h2 small").textContent = rows.length ? shown + whole(list.total) : "";
  fill(byId(id).querySelector(".rows"), rows.length ? rows : [empty]);
}

function drawWindows({ windows, window_count, window: current }) {
  const keys = current === null || windows.includes(current) ? windows : [current, ...windows];
  const scope = (key) => (key === "topic" ? "Whole topic" : key[0].toUpperCase() + key.slice(1).replace("/", " "));
  const name = (key) => {
    const [, analysis, rest] = key.match(/^(?:analysis\/([^/]+)\/)?(.*)$/s);
    return analysis ? `${analysis}: ${scope(rest)}` : scope(rest);
  };
  fill(byId("window"), keys.map((key) => new Option(name(key), key)));
  byId("window").value = current;
  byId("window-search").hidden = window_count <= 20 && !byId("window-search").value;
}

function drawStatus(status, warnings) {
  byId("status").textContent = status;
  byId("status").className = status.toLowerCase();
  fill(byId("warnings"), warnings.map((warning) => element("p", "", warning)));
  document.querySelector("main").classList.toggle("old", status === "Stale" || status === "Offline");
}

function draw(view) {
  const warnings = view.problem ? [`Cannot read the results: ${view.problem}`] : [];
  drawWindows(view);
  byId("waiting").hidden = view.window !== null;
  document.querySelector("main").hidden = view.window === null;
  if (view.window === null) return drawStatus("Waiting", warnings);

  const doubt = view.has_status
    ? "A worker has stopped sending its status."
    : "Either nothing has changed lately, or the worker is not running.";
  if (view.stale) warnings.push(`STALE: this snapshot is ${duration(view.age_ms)} old. ${doubt}`);
  const freshStatus = view.caveats.length ? "Incomplete" : "Live";
  warnings.push(...view.caveats);
  if (view.rules_found > view.rule_count) {
    warnings.push(`The snapshot has the best ${whole(view.rule_count)} of ${whole(view.rules_found)} rules found.`);
  }
  drawStatus(view.stale || view.problem ? "Stale" : freshStatus, warnings);
  const figures = {
    topic: view.topic,
    baskets: whole(view.baskets),
    kind: `${view.kind.replace("_", " ")} itemsets`,
    "itemset-count": whole(view.itemset_count),
    "min-count": whole(view.min_count),
    age: duration(view.age_ms),
  };
  for (const [id, text] of Object.entries(figures)) byId(id).textContent = text;
  drawList("itemsets", view.itemsets, (itemset) => itemsetRow(itemset, view));
  drawList("changes", view.changes, changeRow, "with --changes, for its widest scope");
  drawList("rules", view.rules, ruleRow, "with --rules");
  fill(byId("charted"), [element("span", "items", ...chips(view.chart.items))]);
  drawChart(byId("chart"), view.chart.points, view.min_count);
}

async function refresh() {
  clearTimeout(timer);
  const request = ++latestRequest;
  const wish = new URLSearchParams([
    ["window", chosenWindow],
    ["window_search", byId("window-search").value],
    ["search", byId("search").value],
    ...chosenItemset.map((item) => ["itemset", item]),
  ]);
  const view = await fetch(`view?${wish}`, { signal: AbortSignal.timeout(PATIENCE_MS) })
    .then((response) => response.json())
    .catch(() => null);
  if (request !== latestRequest) return;
  timer = setTimeout(refresh, REFRESH_MS);
  if (view === null) drawStatus("Offline", ["The page's server does not answer. What is shown may be out of date."]);
  else if (!pressing) draw(view);
}

// Replacing a row between the press and the release would swallow the click.
document.querySelector("main").addEventListener("pointerdown", () => (pressing = true));
for (const name of ["pointerup", "pointercancel", "pointermove"]) {
  addEventListener(name, (event) => (pressing &&= event.buttons > 0));
}
byId("search").addEventListener("input", refresh);
byId("window-search").addEventListener("input", refresh);
byId("window").addEventListener("change", ({ target }) => {
  chosenWindow = target.value;
  history.replaceState(null, "", `?${new URLSearchParams({ window: chosenWindow })}`);
  refresh();
});
refresh();

// The chosen itemset's share of the baskets over time, with its changes marked.

import { choices, choose, itemButton } from "./address.js";
import { changeFigures, sharesOf } from "./changes.js";
import { drawChart } from "./chart.js";
import { byId, element, fill } from "./dom.js";
import { counted } from "./words.js";

let wantsSight = false;

export function chartItemset(itemset, change = "") {
  wantsSight = true;
  choose({ itemset, change });
}

function markOf(change) {
  const [before, after] = sharesOf(change);
  const isChosen = String(change.time_ms) === choices().get("change");
  const text = isChosen ? `${change.change} ${changeFigures(change)[0]}` : "";
  return { time: change.time_ms, before, after, name: change.change, text };
}

export function drawHistory({ chart, now_ms }) {
  const card = byId("history");
  card.hidden = !chart;
  if (!chart) return;
  fill(card.querySelector("h2"), [
    element("span", "", "Share over time"),
    element("span", "items", ...chart.items.map(itemButton)),
  ]);
  drawChart(card.querySelector("figure"), {
    lines: [
      { name: "threshold", title: "minimum", points: chart.minimum },
      { name: "bound", title: "at least, as part of a larger set", points: chart.at_least },
      { name: "curve", title: "share of the baskets", points: chart.listed },
      { name: "asked", title: "counted on request", points: chart.asked, hasDots: true },
    ],
    marks: chart.changes.map(markOf),
    untilMs: now_ms,
    format: { style: "percent" },
    notes: chart.count === null ? [] : [`Latest: ${counted(chart.count, "basket")}`],
  });
  if (wantsSight) card.scrollIntoView({ block: "nearest" });
  wantsSight = false;
}

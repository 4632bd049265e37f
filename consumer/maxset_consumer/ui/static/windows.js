// The choice of an analysis, and of one of its windows.

import { choices, chooseWindow } from "./address.js";
import { button, byId, element, fill, withAttributes } from "./dom.js";
import { capital, extentWords, progressWords, windowName } from "./words.js";

const MOST_BUTTONS = 12;

let revealed = null;

function analysisTab([name, health], view) {
  const isAlarmed = view.open_incidents.some((key) => key.startsWith(`analysis/${name}/`));
  const tab = button(
    "card",
    name,
    () => chooseWindow("", name),
    element(
      "strong",
      "",
      element("bdi", "", name || "unnamed"),
      ...(isAlarmed ? [element("span", "badge alarm", "incident")] : []),
    ),
    element("small", "", health.extent ? capital(extentWords(health.extent)) : ""),
    element("small", health.stale ? "stale" : "", capital(progressWords(health, view.now_ms))),
  );
  return withAttributes(tab, { "aria-pressed": name === view.analysis });
}

// Only when the choice changes, or the visitor could not scroll to the others.
function revealTab(analysis) {
  const tab = byId("analyses").querySelector('[aria-pressed="true"]');
  if (!tab || analysis === revealed) return;
  revealed = analysis;
  tab.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function windowButtons(keys, className, withAnalysis) {
  const buttonOf = (key) =>
    button(className, key, () => chooseWindow(key), element("bdi", "", windowName(key, withAnalysis)));
  const more = keys.length > MOST_BUTTONS ? [element("span", "quiet", "and more")] : [];
  return [...keys.slice(0, MOST_BUTTONS).map(buttonOf), ...more];
}

function drawMenu({ windows, window: current }) {
  const keys = current === null || windows.includes(current) ? windows : [current, ...windows];
  const prompt = current === null ? [new Option("Choose a scope", "")] : [];
  fill(byId("window"), [...prompt, ...keys.map((key) => new Option(windowName(key), key))]);
  if (byId("window").value !== (current ?? "")) byId("window").value = current ?? "";
  byId("window").hidden = !keys.length;
}

export function drawWindows(view) {
  const analyses = Object.entries(view.analyses);
  const hasNames = analyses.some(([name]) => name);
  fill(byId("analyses"), hasNames ? analyses.map((each) => analysisTab(each, view)) : []);
  revealTab(view.analysis);
  drawMenu(view);

  const isSearching = choices().has("window_search");
  const found = view.windows.length
    ? windowButtons(view.windows, "choice", false)
    : [element("span", "quiet", "No group matches.")];
  byId("window-search").hidden =
    !isSearching && !view.windows.some((key) => windowName(key).startsWith("Group"));
  fill(byId("found-windows"), isSearching ? found : []);

  const others = view.open_incidents.filter((key) => key !== view.window);
  const alarms = [
    element("strong", "alarm", "Open incidents:"),
    ...windowButtons(others, "choice alarm", true),
  ];
  fill(byId("other-incidents"), others.length ? alarms : []);
}

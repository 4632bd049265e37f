// Asks the server for the view each second, and whenever the visitor chooses something.

import { NO_CHART, choices, choose, chooseWindow, noteShownWindow } from "./address.js";
import { byId } from "./dom.js";
import { drawHistory } from "./history.js";
import { drawIncident } from "./incident.js";
import { drawItem } from "./item.js";
import { drawLists } from "./lists.js";
import { drawSign, drawStatus } from "./status.js";
import { drawWindows } from "./windows.js";

const REFRESH_MS = 1000;
const PATIENCE_MS = 10_000;
const TYPING_MS = 200;
const BOXES = { search: byId("search"), window_search: byId("window-search") };

let latestRequest = 0;
let timer;
let typing = null;
let pressing = false;

function draw(view) {
  noteShownWindow(view.window);
  drawWindows(view);
  drawStatus(view);
  if (view.window === null) return;
  for (const drawPart of [drawIncident, drawItem, drawLists, drawHistory]) drawPart(view);
}

async function fetchView() {
  try {
    const response = await fetch(`view${location.search}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
    return response.status === 400 ? { refusal: await response.text() } : await response.json();
  } catch {
    return { refusal: "The page's server does not answer. What is shown may be out of date." };
  }
}

async function refresh() {
  clearTimeout(timer);
  if (document.hidden) return; // a tab that nobody looks at must not keep the worker busy
  const request = ++latestRequest;
  const view = await fetchView();
  if (request !== latestRequest) return;
  timer = setTimeout(refresh, REFRESH_MS);
  if (view.refusal) drawSign("Offline", [view.refusal]);
  else if (!pressing) draw(view);
}

function followAddress() {
  if (typing === null) for (const [name, box] of Object.entries(BOXES)) box.value = choices().get(name) ?? "";
  refresh();
}

function takeTyping() {
  typing = null;
  const [search, window_search] = [BOXES.search.value, BOXES.window_search.value];
  const isNewSearch = search !== (choices().get("search") ?? "");
  choose({ search, window_search, ...(isNewSearch && { item: "", ...NO_CHART }) });
}

// Replacing a row between the press and the release would swallow the click.
addEventListener("pointerdown", ({ target }) => (pressing = !target.closest("header")));
for (const name of ["pointerup", "pointercancel", "pointermove"]) {
  addEventListener(name, (event) => (pressing &&= event.buttons > 0));
}
for (const box of Object.values(BOXES)) {
  box.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(takeTyping, TYPING_MS);
  });
}
byId("window").addEventListener("change", ({ target }) => chooseWindow(target.value));
document.addEventListener("visibilitychange", refresh);
for (const name of ["choice", "popstate"]) addEventListener(name, followAddress);
followAddress();

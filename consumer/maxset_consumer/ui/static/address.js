// The visitor's choices live in the address alone, so a link, a reload and Back give the same view.

import { button, chip } from "./dom.js";

let shownWindow = null;

export const choices = () => new URLSearchParams(location.search);

export function noteShownWindow(key) {
  shownWindow = key;
}

// The address with these choices. It names the window, since an incident can change the default one.
export function choicesWith(changes) {
  const next = choices();
  if (shownWindow && !next.has("window") && !next.has("analysis")) next.set("window", shownWindow);
  for (const [name, values] of Object.entries(changes)) {
    next.delete(name);
    for (const value of [values].flat()) if (value) next.append(name, value);
  }
  return next;
}

// A move to another window or item is a step for Back. Typing, sorting and charting are not.
export function choose(changes) {
  const isStep = "window" in changes || changes.item;
  history[isStep ? "pushState" : "replaceState"](null, "", `?${choicesWith(changes)}`);
  dispatchEvent(new Event("choice"));
}

export const NO_CHART = { itemset: [], change: "" };

export function chooseWindow(window, analysis = "") {
  choose({ window, analysis, window_search: "", ...NO_CHART });
}

export function chooseItem(item) {
  choose({ item, search: "", ...NO_CHART });
  scrollTo({ top: 0 });
}

export const itemButton = (item) => button("link", item, () => chooseItem(item), chip(item));

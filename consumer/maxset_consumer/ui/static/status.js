// Says whether what is shown can be trusted, and why not.

import { choices, chooseWindow } from "./address.js";
import { button, byId, element, fill } from "./dom.js";
import { capital, counted, duration, extentWords, figure, progressWords, windowName } from "./words.js";

const DOUBTFUL = ["Stale", "No broker", "Offline"];

export function drawSign(sign, warnings) {
  if (byId("status").textContent !== sign) byId("status").textContent = sign;
  byId("status").className = sign.toLowerCase().replace(" ", "-");
  fill(
    byId("warnings"),
    warnings.map((warning) => element("p", "", warning)),
  );
  document.querySelector("main").classList.toggle("old", DOUBTFUL.includes(sign));
}

function isGone(view) {
  const isAsked = choices().get("window") || choices().get("analysis");
  const isStarting = view.health && !view.health.stale && !view.window_count;
  return view.window === null && isAsked && !view.reading_back && !isStarting;
}

function signOf(view) {
  if (view.problem?.is_outage) return "No broker";
  if (view.window === null) return isGone(view) ? "Gone" : "Waiting";
  if (view.problem || view.health.stale) return "Stale";
  if (view.snapshot.loading) return "Catching up";
  return view.caveats.length ? "Incomplete" : "Live";
}

function* warningsOf({ problem, window, health, snapshot, caveats, rule_count, now_ms }) {
  if (problem?.is_outage)
    yield `Kafka does not answer, so nothing here is new. The page keeps trying. (${problem.cause})`;
  else if (problem) yield `Cannot read the results: ${problem.cause}`;
  if (window === null) return;
  if (health.stale && !problem) {
    const doubt =
      health.lag === null
        ? "Either nothing has changed lately, or the worker is not running."
        : "A worker has stopped sending its status.";
    yield `STALE: this snapshot is ${duration(now_ms - snapshot.time_ms)} old. ${doubt}`;
  }
  yield* caveats;
  if (snapshot.rules_found > rule_count) {
    yield `The snapshot has the best ${figure(rule_count)} of ${figure(snapshot.rules_found)} rules found.`;
  }
}

function absence(view) {
  if (view.reading_back) return [element("p", "", "Reading the recent results.")];
  if (!isGone(view)) {
    const progress = view.health ? ` It is ${progressWords(view.health, view.now_ms)}.` : "";
    return [element("p", "", `There are no results. Waiting for the worker's next snapshot.${progress}`)];
  }
  const key = choices().get("window");
  const name = key ? windowName(key, true) : `Analysis ${choices().get("analysis")}`;
  return [
    element("h2", "", element("span", "", element("bdi", "", name), " is gone")),
    element(
      "p",
      "",
      "It is not among the recent results. Its baskets may all have left, the deployment may have been reset or changed, or the name may be misspelt.",
    ),
    button("choice", "home", () => chooseWindow(""), "Show what there is"),
  ];
}

function figures({ snapshot, health, itemset_count, lists, quiet, changed_ms, now_ms }) {
  const card = (id, title, value, note) =>
    Object.assign(
      element(
        "div",
        "card",
        element("dt", "", title),
        element("dd", "", value),
        element("dd", "quiet", note),
      ),
      { id },
    );
  const extent = health.extent ?? snapshot.window;
  const kind = `${capital(snapshot.kind.replace("_", " "))} itemsets`;
  const [state, detail] = progressWords(health, now_ms).split(", ");
  const news = quiet && !health.stale ? "Quiet: nothing new for" : "Last changed";
  const age = `${news} ${duration(now_ms - changed_ms)}${quiet && !health.stale ? "" : " ago"}`;
  return [
    card(
      "baskets",
      "Baskets in the window",
      figure(snapshot.baskets),
      extent ? capital(extentWords(extent, snapshot.scope)) : "",
    ),
    ...(lists.itemsets
      ? [
          card(
            "found",
            kind,
            figure(itemset_count),
            `Minimum count: ${counted(snapshot.min_count, "basket")}`,
          ),
        ]
      : []),
    card("progress", "Worker", capital(state), detail ?? age),
  ];
}

export function drawStatus(view) {
  drawSign(signOf(view), [...warningsOf(view)]);
  byId("absent").hidden = view.window !== null;
  document.querySelector("main").hidden = view.window === null;
  byId("topic").textContent = view.snapshot?.topic ?? "";
  if (view.window === null) fill(byId("absent"), absence(view));
  else fill(byId("figures"), figures(view));
}

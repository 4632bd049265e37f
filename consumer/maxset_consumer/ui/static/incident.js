// What an analysis that explains has found: each primary cause in a sentence, and the excess over time.

import { drawChart } from "./chart.js";
import { byId, chip, element, fill } from "./dom.js";
import { counted, figure, moment, percent } from "./words.js";

const causeWords = (items) =>
  items.length ? items.flatMap((item) => [" ", chip(item)]) : [" all the traffic"];
const causesWords = (causes) => causes.flatMap((items, index) => [index ? " and" : "", ...causeWords(items)]);

// `whose` narrows the records, as in "with region=eu".
function findings({ matching, baskets, expected }, { explain, trending }, whose) {
  const usual = expected === null ? "." : `, where ${figure(expected)} would be expected.`;
  if (trending) return ["There are ", element("strong", "", counted(matching, "record")), ...whose, usual];
  const found = element(
    "strong",
    "",
    `${figure(matching)} match `,
    element("bdi", "", [explain].flat().join(" and ")),
  );
  return [`Of ${counted(baskets, "record")}`, ...whose, ", ", found, usual];
}

function causeSentence(cause, { question, topic }) {
  const places = cause.examples.map(({ partition, offset }) => `partition ${partition} offset ${offset}`);
  const examples = places.length ? `Examples${topic ? ` in ${topic}` : ""}: ${places.join(", ")}` : "";
  const sentence = [
    ...findings(cause, question, [" with", ...causeWords(cause.items)]),
    ` That is ${percent(cause.share)} of the excess.`,
  ];
  return element("div", "cause", element("p", "", ...sentence), element("p", "quiet examples", examples));
}

function* verdict({ snapshot, causes, ended_incidents }, isOpen) {
  const { explained, incident, question } = snapshot;
  const standsOut = causes.length || explained.general;
  const calm = standsOut ? "What stands out" : snapshot.baseline ? "No incident" : "Nothing stands out";
  yield element("h2", "", isOpen ? `Incident since ${moment(incident.opened_ms)}` : calm);
  yield* causes.map((cause) => causeSentence(cause, snapshot));
  if (explained.general)
    yield element("p", "cause", "The rise is general: no combination stands out from the rest.");
  if (isOpen && !standsOut) {
    yield element(
      "p",
      "cause",
      "It was put down to",
      ...causesWords(incident.causes),
      ", but nothing stands out now. It ends if that holds for a whole window.",
    );
  }
  yield element("p", "", ...findings(explained, question, [" in all"]));
  for (const ended of ended_incidents) {
    const blamed = ended.causes.length ? ended.causes : ended.previous;
    yield element(
      "p",
      "quiet ended",
      `Earlier, from ${moment(ended.opened_ms)} to ${moment(ended.time_ms)}:`,
      ...causesWords(blamed),
    );
  }
}

export function drawIncident(view) {
  const card = byId("incident");
  card.hidden = !view.excess;
  if (!view.excess) return;
  const { incident } = view.snapshot;
  const isOpen = Boolean(incident) && incident.change !== "ended";
  card.classList.toggle("open", isOpen);
  fill(byId("verdict"), [...verdict(view, isOpen)]);
  drawChart(card.querySelector("figure"), {
    lines: [
      { name: "curve", title: "observed in the window", points: view.excess.observed },
      { name: "expected", title: "expected", points: view.excess.expected },
    ],
    untilMs: view.now_ms,
    format: { notation: "compact" },
  });
}

// Draws lines, dots and marks over time. A line is a list of [time, value], and breaks at each null.

import { element, fill, withAttributes } from "./dom.js";
import { moment } from "./words.js";

const MARGIN = { left: 48, right: 12, top: 20, bottom: 22 };

function shape(tag, attributes, text = "") {
  const node = withAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);
  node.textContent = text;
  return node;
}

const label = (text, x, y, anchor) => shape("text", { x, y, "text-anchor": anchor }, text);

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10, 20].find((multiple) => multiple * power >= least);
}

function unbrokenRuns(points) {
  const runs = [[]];
  for (const point of points) {
    if (point === null) runs.push([]);
    else runs.at(-1).push(point);
  }
  return runs.filter((run) => run.length);
}

function lineShapes({ name, points, hasDots }, { x, y }) {
  const dot = ([time, value]) => shape("circle", { class: `dot ${name}`, cx: x(time), cy: y(value), r: 3.5 });
  if (hasDots) return points.map(dot);
  return unbrokenRuns(points).flatMap((run) => {
    const corners = run.map(([time, value]) => `${x(time)},${y(value)}`).join(" ");
    const line = shape("polyline", { class: name, points: corners });
    if (name !== "curve") return run.length > 1 ? [line] : [dot(run[0])];
    const area = shape("polygon", {
      class: "area",
      points: `${x(run[0][0])},${y(0)} ${corners} ${x(run.at(-1)[0])},${y(0)}`,
    });
    return [area, line, dot(run.at(-1))];
  });
}

// A stroke from the value before to the value after. Only the mark with a `text` is stressed.
function markShape({ time, before, after, name, text }, { x, y, middle }) {
  const mark = shape("g", { class: `mark ${name}${text ? " chosen" : ""}` });
  mark.append(
    shape("line", { x1: x(time), x2: x(time), y1: y(before ?? after), y2: y(after) }),
    shape("circle", { cx: x(time), cy: y(after), r: text ? 5.5 : 3 }),
  );
  if (text) {
    const guide = shape("line", { class: "guide", x1: x(time), x2: x(time), y1: MARGIN.top - 4, y2: y(0) });
    mark.append(guide, label(text, x(time), 11, x(time) > middle ? "end" : "start"));
  }
  return mark;
}

export function drawChart(figure, { lines, marks = [], untilMs, format, notes = [] }) {
  const svg = figure.querySelector("svg");
  const { width, height } = svg.getBoundingClientRect();
  const [left, right, bottom] = [MARGIN.left, width - MARGIN.right, height - MARGIN.bottom];
  const drawn = lines.filter(({ points }) => points.some(Boolean));
  const all = [
    ...drawn.flatMap(({ points }) => points.filter(Boolean)),
    ...marks.map(({ time, before, after }) => [time, Math.max(before, after)]),
  ];
  const times = [untilMs, ...all.map(([time]) => time)];
  const [first, last] = [Math.min(...times), Math.max(...times)];
  const highest = Math.max(0, ...all.map(([, value]) => value)) || 1;
  const step = roundStep(highest / 4);
  const steps = Math.ceil(highest / step);
  const scale = {
    x: (time) => (last === first ? right : left + ((right - left) * (time - first)) / (last - first)),
    y: (value) => bottom - ((bottom - MARGIN.top) * value) / (step * steps),
    middle: (left + right) / 2,
  };
  const grid = Array.from({ length: steps + 1 }, (_, index) => index * step).flatMap((value) => [
    shape("line", { class: "grid", x1: left, x2: right, y1: scale.y(value), y2: scale.y(value) }),
    label(
      value.toLocaleString(undefined, { maximumSignificantDigits: 3, ...format }),
      left - 8,
      scale.y(value) + 4,
      "end",
    ),
  ]);
  svg.replaceChildren(
    ...grid,
    ...drawn.flatMap((line) => lineShapes(line, scale)),
    ...marks.map((mark) => markShape(mark, scale)),
    label(moment(first), left, height - 4, "start"),
    label(moment(last), right, height - 4, "end"),
  );
  const keys = drawn.map(({ name, title }) => element("span", `key ${name}`, title));
  fill(figure.querySelector("figcaption"), [...keys, ...notes.map((note) => element("span", "", note))]);
}

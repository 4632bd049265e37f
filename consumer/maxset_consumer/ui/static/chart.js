// Draws one itemset's count over time. The line breaks where a snapshot did not list the itemset.

const MARGIN = { left: 52, right: 10, top: 10, bottom: 22 };

function shape(tag, attributes, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return power * [1, 2, 5, 10].find((multiple) => multiple * power >= least);
}

function unbrokenRuns(points) {
  const runs = [[]];
  for (const point of points) {
    if (point[1] === null) runs.push([]);
    else runs.at(-1).push(point);
  }
  return runs.filter((run) => run.length);
}

export function drawChart(svg, points, minCount) {
  const { width, height } = svg.getBoundingClientRect();
  const [left, right, bottom] = [MARGIN.left, width - MARGIN.right, height - MARGIN.bottom];
  const [first, last] = [points[0][0], points.at(-1)[0]];
  const highest = Math.max(minCount, ...points.map(([, count]) => count));
  const step = roundStep(highest / 5);
  const ceiling = step * Math.ceil(highest / step);
  const x = (time) => (last === first ? right : left + ((right - left) * (time - first)) / (last - first));
  const y = (count) => bottom - ((bottom - MARGIN.top) * count) / ceiling;
  const level = (count, name) => shape("line", { class: name, x1: left, x2: right, y1: y(count), y2: y(count) });
  const label = (text, atX, atY, anchor) => shape("text", { x: atX, y: atY, "text-anchor": anchor }, text);

  const shapes = [];
  for (let count = 0; count <= ceiling; count += step) {
    const text = count.toLocaleString(undefined, { notation: "compact" });
    shapes.push(level(count, "grid"), label(text, left - 8, y(count) + 4, "end"));
  }
  const runs = unbrokenRuns(points);
  for (const run of runs) {
    const line = run.map(([time, count]) => `${x(time)},${y(count)}`).join(" ");
    const [endTime, endCount] = run.at(-1);
    shapes.push(
      shape("polygon", { class: "area", points: `${x(run[0][0])},${bottom} ${line} ${x(endTime)},${bottom}` }),
      shape("polyline", { class: "curve", points: line }),
      shape("circle", { class: "dot", cx: x(endTime), cy: y(endCount), r: 3.5 }),
    );
  }
  if (!runs.length) shapes.push(label("Not listed in these snapshots", (left + right) / 2, height / 2, "middle"));
  svg.replaceChildren(
    ...shapes,
    level(minCount, "threshold"),
    label("minimum count", right - 6, y(minCount) + (bottom - y(minCount) > 16 ? 13 : -5), "end"),
    label(new Date(first).toLocaleTimeString(), left, height - 4, "start"),
    label(new Date(last).toLocaleTimeString(), right, height - 4, "end"),
  );
}

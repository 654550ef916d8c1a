"use strict";
// Everything in `data` is foreign text, so it only ever goes into textContent and attributes.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const OUTCOMES = { p: "pass", b: "bug", o: "other", s: "skip", f: "flaky" };
const MARKS = { p: "✓", b: "✕", o: "?", s: "–", f: "~" };
const PAGE = 100;
// With more builds than this, neighbours with one outcome share a bar.
const apart = data.builds.length <= 14;
let matching = [], drawn = 0, opened = null;

function element(tag, className, text) {
  const node = document.createElement(tag);
  node.className = className;
  node.textContent = text ?? "";
  return node;
}

function bar(row, line, first, count) {
  const code = line.cells[first];
  const node = code === "." ? element("span", "n") : element("button", code, MARKS[code]);
  node.style.flexGrow = count;
  if (code === ".") return node;
  const span = new Set([data.builds[first][0], data.builds[first + count - 1][0]]);
  node.title = node.ariaLabel = `${OUTCOMES[code]} on ${[...span].join(" to ")}`;
  node.classList.toggle("change", !line.with && row.changes.includes(first));
  node.onclick = (event) => {
    const box = node.getBoundingClientRect();
    const share = event.detail ? (event.clientX - box.left) / box.width : 0;
    openCell(row, line, first + Math.max(0, Math.min(count - 1, Math.floor(share * count))));
  };
  return node;
}

function drawLine(row, line) {
  const about = element("div", ""), state = element("div", ""), strip = element("div", "strip");
  if (line.with) {
    about.append(element("div", "quiet", `with ${line.with}`));
  } else {
    const name = element("div", "name", row.issue ? "" : row.name);
    if (row.issue) {
      name.append(Object.assign(element("a", "", row.name), { href: row.issue, rel: "noreferrer" }));
    }
    name.append(element("span", "quiet", ` ${row.device}`));
    about.append(name, element("div", "quiet", row.title));
    state.append(element("div", "", row.headline), element("div", row.flag ? "flag" : "quiet", row.flag || row.detail));
    if (findings(row)) about.append(element("div", "quiet", findings(row)));
    about.title = row.title;
    state.title = row.detail;
  }
  for (const run of line.cells.matchAll(apart ? /./g : /(.)\1*/g)) {
    strip.append(bar(row, line, run.index, run[0].length));
  }
  const node = element("div", line.with ? "row patched" : "row");
  node.append(about, state, strip);
  return node;
}

function drawMore() {
  const rows = matching.slice(drawn, drawn + PAGE);
  byId("rows").append(...rows.flatMap((row) => row.lines.map((line) => drawLine(row, line))));
  drawn += rows.length;
  byId("more").hidden = drawn >= matching.length;
}

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const [state, tag, device] = ["state", "tag", "device"].map((id) => byId(id).value);
  matching = data.rows.filter((row) => {
    row.text ??= [row.name, row.title, row.failure, row.issue, row.headline, row.flag, row.layer, row.culprit, ...row.tags].join(" ").toLowerCase();
    return (!state || row.state === state) && (!tag || row.tags.includes(tag))
      && (!device || row.device === device) && words.every((word) => row.text.includes(word));
  });
  drawn = 0;
  byId("rows").replaceChildren();
  byId("shown").textContent = `${matching.length} of ${data.rows.length}`;
  drawMore();
}

function neighbour(step) {
  let place = opened.place + step;
  while (opened.line.cells[place] === ".") place += step;
  return place in data.builds ? place : null;
}

function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

function plot([name, points]) {
  const top = Math.max(...points.map((point) => Math.abs(point[1]))) || 1;
  const x = (place) => 6 + (288 * place) / Math.max(data.builds.length - 1, 1);
  const y = (value) => 44 - (38 * Math.max(value, 0)) / top;
  const chart = shape("svg", { viewBox: "0 0 300 50", role: "img", "aria-label": name });
  chart.append(shape("polyline", { points: points.map(([place, value]) => `${x(place)},${y(value)}`).join(" ") }));
  const steps = [];
  points.forEach(([place, value, step], n) => {
    chart.append(shape("circle", { cx: x(place), cy: y(value), r: step ? 4 : 1.5, class: step ? "step" : "" }));
    if (step) steps.push(`${+points[n - 1][1].toPrecision(4)} to ${+value.toPrecision(4)} by ${data.builds[place][1]}`);
  });
  const figure = element("figure", "");
  figure.append(element("figcaption", "", `${name}: ${steps.slice(-4).join(", ") || +points[0][1].toPrecision(4)}`), chart);
  return figure;
}

function findings(row) {
  return [row.layer && `Layer: ${row.layer}`, row.culprit && `Proven culprit: ${row.culprit}`].filter(Boolean).join(" · ");
}

function openCell(row, line, place) {
  opened = { row, line, place };
  const trial = line.trials[place], counts = line.counts[place], log = data.logs[trial];
  const repeats = counts ? ` (${counts[0]} bug, ${counts[1]} pass)` : "";
  byId("cell-title").textContent = `${row.name} on ${data.builds[place][0]}`;
  byId("cell-outcome").textContent =
    `${OUTCOMES[line.cells[place]]}${repeats} · ${row.device} · ${line.with || "stock"} · trial ${trial}`;
  byId("cell-failure").textContent = data.messages[line.failures[place]];
  byId("cell-log").textContent = log === undefined
    ? `This log did not fit in the page. Run: regtrack log ${trial}`
    : log || "The trial printed nothing, or its log was pruned.";
  byId("cell-findings").textContent = findings(row);
  byId("cell-reduced").textContent = row.reduced;
  byId("cell-short").hidden = !row.reduced;
  byId("plots").replaceChildren(...Object.entries(row.metrics).map(plot));
  byId("cell-plots").hidden = !byId("plots").children.length;
  byId("cell-source").textContent = row.source;
  byId("older").disabled = neighbour(-1) === null;
  byId("newer").disabled = neighbour(1) === null;
  if (!byId("cell").open) byId("cell").showModal();
  byId("cell-log").scrollTop = byId("cell-log").scrollHeight;
}

function drawAxis() {
  const step = apart ? 1 : Math.ceil(data.builds.length / 6);
  for (let place = 0; place < data.builds.length; place += step) {
    const label = element("span", "", data.builds[place][1]);
    label.style.flexGrow = Math.min(step, data.builds.length - place);
    label.title = data.builds[place][0];
    byId("axis").append(label);
  }
}

document.body.classList.toggle("apart", apart);
byId("filters").oninput = filter;
byId("more").onclick = drawMore;
byId("older").onclick = () => openCell(opened.row, opened.line, neighbour(-1));
byId("newer").onclick = () => openCell(opened.row, opened.line, neighbour(1));
byId("close").onclick = () => byId("cell").close();
new IntersectionObserver((seen) => seen[0].isIntersecting && drawMore()).observe(byId("more"));
drawAxis();
filter();

// Makes the charts zoom and pan on one time axis, and shows what happened around a moment.
// The page is whole without it. Times are seconds, and the view lives in the URL's fragment.
"use strict";

const NARROWEST = 0.002;
const ROWS_AROUND = 60;

const charts = [...document.querySelectorAll(".chart")].map(readChart);
const whole = { from: Math.min(...charts.map((c) => c.from)), to: Math.max(...charts.map((c) => c.to)) };
const view = { ...whole, at: null };

function readChart(figure) {
  const [from, to] = [Number(figure.dataset.from), Number(figure.dataset.to)];
  const seconds = (percent) => (parseFloat(percent) / 100) * (to - from);
  const marks = [...figure.querySelectorAll(".rows .mark, .shade")].map((element) => {
    const start = from + seconds(element.style.left);
    return { element, start, end: start + seconds(element.style.width) };
  });
  return { figure, from, to, marks, rows: figure.querySelector(".rows"), backdrop: figure.querySelector(".backdrop") };
}

function make(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

const percent = (time) => (100 * (time - view.from)) / (view.to - view.from);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

function spell(chart, time, digits) {
  const clock = chart.figure.dataset.clock;
  if (!clock) return `${time.toFixed(digits)} s`;
  const date = new Date(Number(clock) + Math.round(time * 1000)).toISOString();
  return view.to - view.from > 86400 ? date.slice(5, 16).replace("T", " ") : date.slice(11, digits ? 23 : 19);
}

function drawAxis(chart) {
  const least = (view.to - view.from) / 9;
  const power = 10 ** Math.floor(Math.log10(least));
  const steps = least > 10 && chart.figure.dataset.clock ? [30, 60, 300, 600, 1800, 3600, 21600, 86400] : [];
  const step = [...steps, power, 2 * power, 5 * power, 10 * power].find((step) => step >= least);
  const phase = (Number(chart.figure.dataset.clock ?? 0) / 1000) % step;
  const [labels, rules] = [[], []];
  for (let nth = Math.ceil((view.from + phase) / step); nth * step - phase <= view.to; nth++) {
    const time = nth * step - phase;
    labels.push(make("span", spell(chart, time, Math.max(0, -Math.floor(Math.log10(step) + 1e-9)))));
    rules.push(make("span", "", "rule"));
    labels.at(-1).style.left = rules.at(-1).style.left = `${percent(time)}%`;
  }
  chart.rows.querySelector(".axis").replaceChildren(...labels);
  chart.rows.querySelector(".rules").replaceChildren(...rules);
}

function drawCursor(chart, kind, time) {
  const cursor = chart.backdrop.querySelector(kind);
  cursor.hidden = time === null || time < view.from || time > view.to;
  if (cursor.hidden) return;
  cursor.style.left = `${percent(time)}%`;
  if (cursor.firstChild) cursor.firstChild.textContent = spell(chart, time, 3);
}

function draw(chart) {
  for (const { element, start, end } of chart.marks) {
    const [left, right] = [start, end].map((time) => clamp(percent(time), 0, 100));
    element.hidden = end < view.from || start > view.to;
    Object.assign(element.style, { left: `${left}%`, width: `${right - left}%` });
    if (element.firstChild) element.firstChild.hidden = right - left < 3;
  }
  const scale = 100 / (chart.to - chart.from);
  for (const plot of chart.rows.querySelectorAll(".track svg")) {
    plot.setAttribute("viewBox", `${(view.from - chart.from) * scale} 0 ${(view.to - view.from) * scale} 100`);
  }
  drawAxis(chart);
  drawCursor(chart, ".picked", view.at);
}

// Rows begin with their time in microseconds. Those from before that `lasts` accepts are shown too.
function fill(box, rows, cells, lasts = () => false) {
  const found = rows.findIndex((row) => row[0] >= Math.floor(view.at * 1e6) - 1);
  const next = found < 0 ? rows.length : found;
  const first = Math.max(0, next - ROWS_AROUND);
  const earlier = rows.slice(0, first).filter(lasts).slice(-ROWS_AROUND);
  const lines = [...earlier, ...rows.slice(first, next + ROWS_AROUND)].map((row) => {
    const line = make("tr", "", `${row === rows[next] ? "next" : ""} ${row[7] ? "conflict" : ""}`);
    line.append(make("td", (row[0] / 1e6).toFixed(3)), ...cells(row).map((text) => make("td", text)));
    return line;
  });
  box.querySelector("tbody").replaceChildren(...lines);
  box.scrollTop = (box.querySelector(".next")?.offsetTop ?? box.scrollHeight) - box.clientHeight / 2;
}

function drawMoment(chart) {
  const panel = chart.figure.querySelector(".moment");
  if (!panel) return;
  panel.hidden = view.at === null;
  if (panel.hidden || chart.shown === view.at) return;
  chart.shown = view.at;
  chart.data ??= JSON.parse(chart.figure.querySelector("script").textContent);
  panel.querySelector("h3").textContent = `Around ${spell(chart, view.at, 3)}, which the dark line marks`;
  fill(panel.querySelector(".logs"), chart.data.logs, ([, node, number, text]) => [`${node}:${number}`, text]);
  const cells = ([, took, process, node, key, action, outcome]) => {
    return [took === null ? "" : `${(took / 1000).toFixed(1)} ms`, `${process} on ${node}`, key, action, outcome];
  };
  fill(panel.querySelector(".operations"), chart.data.operations, cells, ([call, took]) => call + took >= view.at * 1e6);
}

let saving;
function show(from, width, at = view.at) {
  width = clamp(width, NARROWEST, whole.to - whole.from);
  view.from = clamp(from, whole.from, whole.to - width);
  Object.assign(view, { to: view.from + width, at });
  charts.forEach(draw);
  charts.forEach(drawMoment);
  // Browsers refuse to rewrite the URL at every frame of a drag.
  clearTimeout(saving);
  saving = setTimeout(save, 100);
}

function save() {
  const isWhole = view.to - view.from >= whole.to - whole.from - 1e-6;
  const parts = Object.entries(isWhole ? { at: view.at } : view).filter(([, time]) => time !== null);
  const fragment = parts.map(([name, time]) => `${name}=${Number(time.toFixed(6))}`).join("&");
  history.replaceState(null, "", fragment ? `#${fragment}` : location.href.split("#")[0]);
}

function open(fragment) {
  const given = new URLSearchParams(fragment.slice(1));
  const [from, to, at] = ["from", "to", "at"].map((name) => parseFloat(given.get(name))).map((n) => (isFinite(n) ? n : null));
  if (from !== null && to !== null) show(from, to - from, at);
  else show(whole.from, Infinity, at);
}

function zoom(factor, around) {
  const width = clamp((view.to - view.from) * factor, NARROWEST, whole.to - whole.from);
  show(around - (percent(around) / 100) * width, width);
}

function press(key) {
  const width = view.to - view.from;
  const centre = view.at !== null && view.at >= view.from && view.at <= view.to ? view.at : view.from + width / 2;
  const step = (by) => {
    const at = clamp(centre + (by * width) / 50, whole.from, whole.to);
    show(clamp(view.from, at - width, at), width, at);
  };
  const action = {
    "+": () => zoom(0.5, centre),
    "=": () => zoom(0.5, centre),
    "-": () => zoom(2, centre),
    0: () => show(whole.from, Infinity),
    PageUp: () => show(view.from - width / 2, width),
    PageDown: () => show(view.from + width / 2, width),
    ArrowLeft: () => step(-1),
    ArrowRight: () => step(1),
    Escape: () => show(view.from, width, null),
  }[key];
  action?.();
  return Boolean(action);
}

function listen(chart) {
  const { rows, backdrop, figure } = chart;
  const timeAt = ({ clientX }) => {
    const box = backdrop.getBoundingClientRect();
    return view.from + clamp((clientX - box.left) / box.width, 0, 1) * (view.to - view.from);
  };
  let drag = null;
  rows.onpointerdown = (event) => {
    if (event.button !== 0) return;
    drag = { x: event.clientX, time: timeAt(event), moved: false };
    rows.setPointerCapture(event.pointerId);
  };
  rows.onpointermove = (event) => {
    if (drag && (drag.moved ||= Math.abs(event.clientX - drag.x) > 4)) {
      show(view.from + drag.time - timeAt(event), view.to - view.from);
    }
    charts.forEach((each) => drawCursor(each, ".hover", timeAt(event)));
  };
  rows.onpointerup = (event) => {
    if (drag && !drag.moved) show(view.from, view.to - view.from, timeAt(event));
    drag = null;
  };
  rows.onpointercancel = () => (drag = null);
  rows.onpointerleave = () => charts.forEach((each) => drawCursor(each, ".hover", null));
  // A plain wheel is left to scroll the page. A pinch on a touchpad comes with Ctrl.
  const wheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(Math.exp(clamp(event.deltaY, -50, 50) / 100), timeAt(event));
  };
  rows.addEventListener("wheel", wheel, { passive: false });
  rows.onkeydown = (event) => {
    if (!event.ctrlKey && !event.metaKey && !event.altKey && press(event.key)) event.preventDefault();
  };
  for (const button of figure.querySelectorAll("button")) button.onclick = () => press(button.dataset.key);
  figure.querySelector(".tools").hidden = false;
  figure.classList.add("live");
}

function follow(link) {
  const at = Number(link.hash.slice("#at=".length));
  const named = charts.find((chart) => chart.figure.dataset.system === link.dataset.system);
  const chart = named ?? charts.find((chart) => link.closest("section")?.contains(chart.figure)) ?? charts[0];
  const width = Math.min(10, whole.to - whole.from);
  show(at - width / 2, width, at);
  chart.figure.scrollIntoView();
  chart.rows.focus({ preventScroll: true });
}

if (charts.length) {
  charts.forEach(listen);
  for (const link of document.querySelectorAll(".jump")) {
    link.hidden = false;
    link.onclick = (event) => {
      event.preventDefault();
      follow(link);
    };
  }
  addEventListener("hashchange", () => open(location.hash));
  open(location.hash);
  if (location.hash) charts[0].figure.scrollIntoView();
}

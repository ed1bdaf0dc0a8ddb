// Makes the charts zoom and pan on one time axis, and shows what happened around a moment.
// The page is complete without this script. Times are in seconds unless their names say otherwise.
// The view is kept in the URL's fragment, so that a reader can share it.
"use strict";

const NARROWEST_VIEW = 0.002;
// How much time is shown after following a link to a moment.
const JUMP_VIEW = 10;
// How many rows a table shows on each side of the picked moment.
const ROWS_AROUND = 60;
// A press that moves the pointer no further than this is a click, and not a drag.
const CLICK_PIXELS = 4;
// A click this near to a marker picks the marker's own time.
const SNAP_PIXELS = 8;
// A mark that takes a smaller percentage of the axis has no room for its text.
const NARROWEST_LABELLED_MARK = 3;
const DAY = 86400;
// The round lengths between ticks, on an axis that shows times of day.
const CLOCK_STEPS = [30, 60, 300, 600, 1800, 3600, 21600, DAY];

const charts = [...document.querySelectorAll(".chart")].map(readChart);
const whole = {
  from: Math.min(...charts.map((chart) => chart.from)),
  to: Math.max(...charts.map((chart) => chart.to)),
};
// What all charts show. `at` is the moment that the reader has picked, or null.
const view = { from: whole.from, to: whole.to, at: null };

const lengthOf = (range) => range.to - range.from;
const isInView = (time) => time !== null && time >= view.from && time <= view.to;
const percentOfView = (time) => (100 * (time - view.from)) / lengthOf(view);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

// Recovers the marks' times from the positions at which the page drew them.
function readChart(figure) {
  const from = Number(figure.dataset.from);
  const to = Number(figure.dataset.to);
  const toSeconds = (percent) => (parseFloat(percent) / 100) * (to - from);
  const marks = [...figure.querySelectorAll(".rows .mark, .shade")].map((element) => {
    const start = from + toSeconds(element.style.left);
    return { element, start, end: start + toSeconds(element.style.width) };
  });
  return {
    figure,
    from,
    to,
    marks,
    // Only a chart of logs has a clock: its time 0, in milliseconds since 1970.
    clockMs: figure.dataset.clock ? Number(figure.dataset.clock) : null,
    rows: figure.querySelector(".rows"),
    backdrop: figure.querySelector(".backdrop"),
  };
}

// Drawing

function createElement(tag, text, className = "") {
  const element = document.createElement(tag);
  element.textContent = text;
  element.className = className;
  return element;
}

function formatTime(chart, time, decimals) {
  if (chart.clockMs === null) return `${time.toFixed(decimals)} s`;
  // The slices are of a date such as 2026-12-24T02:00:00.000Z.
  const date = new Date(chart.clockMs + Math.round(time * 1000)).toISOString();
  if (lengthOf(view) > DAY) return date.slice(5, 16).replace("T", " ");
  return date.slice(11, decimals ? 23 : 19);
}

// The shortest round length that cuts the view into at most nine parts.
function tickStep(chart) {
  const shortest = lengthOf(view) / 9;
  const powerOfTen = 10 ** Math.floor(Math.log10(shortest));
  const clockSteps = chart.clockMs !== null && shortest > 10 ? CLOCK_STEPS : [];
  const decimalSteps = [1, 2, 5, 10].map((factor) => factor * powerOfTen);
  return [...clockSteps, ...decimalSteps].find((step) => step >= shortest);
}

function drawAxis(chart) {
  const step = tickStep(chart);
  const decimals = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
  // On a clock, ticks fall on round times of day, and not at round distances from the time 0.
  const offset = ((chart.clockMs ?? 0) / 1000) % step;
  const labels = [];
  const rules = [];
  const firstTick = Math.ceil((view.from + offset) / step);
  for (let tick = firstTick; tick * step - offset <= view.to; tick++) {
    const time = tick * step - offset;
    const label = createElement("span", formatTime(chart, time, decimals));
    const rule = createElement("span", "", "rule");
    label.style.left = `${percentOfView(time)}%`;
    rule.style.left = label.style.left;
    labels.push(label);
    rules.push(rule);
  }
  chart.rows.querySelector(".axis").replaceChildren(...labels);
  chart.rows.querySelector(".rules").replaceChildren(...rules);
}

function drawCursor(chart, selector, time) {
  const cursor = chart.backdrop.querySelector(selector);
  cursor.hidden = !isInView(time);
  if (cursor.hidden) return;
  cursor.style.left = `${percentOfView(time)}%`;
  const label = cursor.firstChild;
  if (label) label.textContent = formatTime(chart, time, 3);
}

function drawHoverCursors(time) {
  for (const chart of charts) drawCursor(chart, ".hover", time);
}

function drawMark({ element, start, end }) {
  const left = clamp(percentOfView(start), 0, 100);
  const width = clamp(percentOfView(end), 0, 100) - left;
  element.hidden = end < view.from || start > view.to;
  element.style.left = `${left}%`;
  element.style.width = `${width}%`;
  const label = element.firstChild;
  if (label) label.hidden = width < NARROWEST_LABELLED_MARK;
}

function drawChart(chart) {
  chart.marks.forEach(drawMark);
  // A plot's paths span 100 units for the whole chart, and its viewBox picks the part in view.
  const unitsPerSecond = 100 / lengthOf(chart);
  const left = (view.from - chart.from) * unitsPerSecond;
  const width = lengthOf(view) * unitsPerSecond;
  for (const plot of chart.rows.querySelectorAll(".track svg")) {
    plot.setAttribute("viewBox", `${left} 0 ${width} 100`);
  }
  drawAxis(chart);
  drawCursor(chart, ".picked", view.at);
}

// The tables of log lines and operations. report/page_data.rs writes their rows.

function readLogLine([startUs, node, number, text]) {
  return { startUs, endUs: startUs, cells: [`${node}:${number}`, text] };
}

function readOperation([startUs, tookUs, process, node, key, action, outcome, number]) {
  const took = tookUs === null ? "" : `${(tookUs / 1000).toFixed(1)} ms`;
  const cells = [`#${number}`, took, `${process} on ${node}`, key, action, outcome];
  return { startUs, endUs: startUs + (tookUs ?? 0), cells, number };
}

function readViolation([momentUs, numbers]) {
  return { time: momentUs / 1e6, numbers };
}

// The tables are large, so they are read when the reader first picks a moment.
function tablesOf(chart) {
  if (!chart.tables) {
    const data = JSON.parse(chart.figure.querySelector("script")?.textContent ?? "{}");
    chart.tables = {
      logs: (data.logs ?? []).map(readLogLine),
      operations: (data.operations ?? []).map(readOperation),
      violations: (data.violations ?? []).map(readViolation),
    };
  }
  return chart.tables;
}

function formatRowTime(chart, time) {
  if (chart.clockMs === null) return time.toFixed(3);
  return new Date(chart.clockMs + Math.round(time * 1000)).toISOString().slice(11, 23);
}

function createRow(chart, row, className) {
  const tableRow = createElement("tr", "", className);
  const cells = [formatRowTime(chart, row.startUs / 1e6), ...row.cells];
  tableRow.append(...cells.map((text) => createElement("td", text)));
  return tableRow;
}

// Shows the rows around the picked moment, and the earlier operations that were still going then.
function fillTable(chart, box, rows) {
  const pickedUs = view.at * 1e6;
  // The URL rounds the moment to a microsecond, which must not put a link past its own row.
  const found = rows.findIndex((row) => row.startUs >= Math.floor(pickedUs) - 1);
  const next = found < 0 ? rows.length : found;
  const first = Math.max(0, next - ROWS_AROUND);
  const stillGoing = rows.slice(0, first).filter((row) => row.endUs >= pickedUs);
  const shown = [...stillGoing.slice(-ROWS_AROUND), ...rows.slice(first, next + ROWS_AROUND)];
  const tableRows = shown.map((row) => createRow(chart, row, row === rows[next] ? "next" : ""));
  box.querySelector("tbody").replaceChildren(...tableRows);
  const momentTop = box.querySelector(".next")?.offsetTop ?? box.scrollHeight;
  box.scrollTop = momentTop - box.clientHeight / 2;
}

// If the picked moment is a violation's, its operations go above the others, however far apart
// in time they were.
function pinViolation(chart, box) {
  const { operations, violations } = tablesOf(chart);
  const violation = violations.find(({ time }) => Math.abs(time - view.at) < 2e-6);
  if (!violation) return;
  const own = operations.filter((row) => violation.numbers.includes(row.number));
  const divider = createElement("tr", "", "divider");
  divider.append(createElement("td", "Above: the violation. Below: all operations around it."));
  divider.firstChild.colSpan = box.querySelectorAll("th").length;
  const body = box.querySelector("tbody");
  body.prepend(...own.map((row) => createRow(chart, row, "conflict")), divider);
  box.scrollTop = 0;
}

function drawMoment(chart) {
  const panel = chart.figure.querySelector(".moment");
  if (!panel) return;
  panel.hidden = view.at === null;
  if (panel.hidden || chart.shownMoment === view.at) return;
  chart.shownMoment = view.at;
  const time = formatTime(chart, view.at, 3);
  panel.querySelector("h3").textContent = `Around ${time}, which the solid line marks`;
  fillTable(chart, panel.querySelector(".logs"), tablesOf(chart).logs);
  // A chart of logs has no table of operations.
  const operations = panel.querySelector(".operations");
  if (!operations) return;
  fillTable(chart, operations, tablesOf(chart).operations);
  pinViolation(chart, operations);
}

// The view

let saveTimer;
// How many folders up the page is that linked here, if one did. report/links.rs writes it.
const foldersUp = Number(/(?:#|&)up=(\d\d?)(?:&|$)/.exec(location.hash)?.[1] ?? 0);

// Shows `length` seconds from `from`, as far as the charts reach, with the moment `at` picked.
function setView(from, length, at = view.at) {
  const shownLength = clamp(length, NARROWEST_VIEW, lengthOf(whole));
  view.from = clamp(from, whole.from, whole.to - shownLength);
  view.to = view.from + shownLength;
  view.at = at;
  charts.forEach(drawChart);
  charts.forEach(drawMoment);
  // Browsers refuse to rewrite the URL at every frame of a drag.
  clearTimeout(saveTimer);
  saveTimer = setTimeout(saveViewInUrl, 100);
}

// Opening the panel is a step in the browser's history, so that Back closes it again.
function pickMoment(from, length, at) {
  if (view.at === null) {
    saveViewInUrl();
    history.pushState(null, "", location.href);
  }
  setView(from, length, at);
}

function saveViewInUrl() {
  const isZoomed = lengthOf(view) < lengthOf(whole) - 1e-6;
  const names = isZoomed ? ["from", "to"] : [];
  if (view.at !== null) names.push("at");
  const parameters = names.map((name) => `${name}=${Number(view[name].toFixed(6))}`);
  if (foldersUp) parameters.push(`up=${foldersUp}`);
  const fragment = parameters.join("&");
  const bareUrl = location.href.split("#")[0];
  history.replaceState(null, "", fragment ? `#${fragment}` : bareUrl);
}

function loadViewFromUrl() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const read = (name) => {
    const time = parseFloat(parameters.get(name));
    return isFinite(time) ? time : null;
  };
  const from = read("from");
  const to = read("to");
  const wanted = read("at");
  const at = wanted !== null && wanted >= Math.min(whole.from, 0) && wanted <= whole.to ? wanted : null;
  if (from !== null && to !== null) setView(from, to - from, at);
  else setView(whole.from, Infinity, at);
}

// Multiplies the view's length by `factor`. The time `fixed` stays where it is on the screen.
function zoom(factor, fixed) {
  const length = clamp(lengthOf(view) * factor, NARROWEST_VIEW, lengthOf(whole));
  setView(fixed - (percentOfView(fixed) / 100) * length, length);
}

// The reader's actions

// Does what a key or a button stands for, and says whether it stands for anything.
function handleKey(key) {
  const length = lengthOf(view);
  const centre = isInView(view.at) ? view.at : view.from + length / 2;
  const moveMoment = (direction) => {
    const at = clamp(centre + (direction * length) / 50, whole.from, whole.to);
    pickMoment(clamp(view.from, at - length, at), length, at);
  };
  const actions = {
    "+": () => zoom(0.5, centre),
    "=": () => zoom(0.5, centre),
    "-": () => zoom(2, centre),
    0: () => setView(whole.from, Infinity),
    PageUp: () => setView(view.from - length / 2, length),
    PageDown: () => setView(view.from + length / 2, length),
    ArrowLeft: () => moveMoment(-1),
    ArrowRight: () => moveMoment(1),
    Escape: () => setView(view.from, length, null),
  };
  actions[key]?.();
  return key in actions;
}

function timeUnderPointer(chart, event) {
  const box = chart.backdrop.getBoundingClientRect();
  const share = clamp((event.clientX - box.left) / box.width, 0, 1);
  return view.from + share * lengthOf(view);
}

function revealPanel(chart) {
  chart.figure.querySelector(".moment")?.scrollIntoView({ block: "nearest" });
}

// The time of the loss, violation or start of a fault that is nearest to `time`, if one is near.
function snapToMarker(chart, time) {
  const markers = chart.marks.filter(({ element }) => element.matches(".needless, .forced, .fault"));
  const times = [
    ...tablesOf(chart).violations.map((violation) => violation.time),
    ...markers.map((marker) => marker.start),
  ];
  const distance = (other) => Math.abs(other - time);
  const reach = (SNAP_PIXELS / chart.backdrop.offsetWidth) * lengthOf(view);
  const near = times.filter((other) => distance(other) <= reach);
  return near.sort((a, b) => distance(a) - distance(b))[0] ?? time;
}

// A drag pans, a click picks a moment, and Ctrl with the wheel zooms.
function listenToPointer(chart) {
  const rows = chart.rows;
  let press = null;
  rows.onpointerdown = (event) => {
    if (event.button !== 0) return;
    press = { x: event.clientX, time: timeUnderPointer(chart, event), isDrag: false };
    // A click on a signal picks the time of its log line, wherever on the mark it falls.
    const loggedNs = event.target.closest(".mark")?.dataset.logged;
    press.logged = loggedNs === undefined ? null : Number(loggedNs) / 1e9;
    rows.setPointerCapture(event.pointerId);
  };
  rows.onpointermove = (event) => {
    if (press && Math.abs(event.clientX - press.x) > CLICK_PIXELS) press.isDrag = true;
    if (press?.isDrag) {
      setView(view.from + press.time - timeUnderPointer(chart, event), lengthOf(view));
    }
    drawHoverCursors(timeUnderPointer(chart, event));
  };
  rows.onpointerup = (event) => {
    if (press && !press.isDrag) {
      pickMoment(view.from, lengthOf(view), press.logged ?? snapToMarker(chart, press.time));
      revealPanel(chart);
    }
    press = null;
  };
  rows.onpointercancel = () => {
    press = null;
  };
  rows.onpointerleave = () => drawHoverCursors(null);
  const onWheel = (event) => {
    // A plain wheel is left to scroll the page. A pinch on a touchpad comes with Ctrl.
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(Math.exp(clamp(event.deltaY, -50, 50) / 100), timeUnderPointer(chart, event));
  };
  rows.addEventListener("wheel", onWheel, { passive: false });
}

function makeInteractive(chart) {
  listenToPointer(chart);
  chart.rows.onkeydown = (event) => {
    const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
    if (!hasModifier && handleKey(event.key)) event.preventDefault();
  };
  for (const button of chart.figure.querySelectorAll("button")) {
    button.onclick = () => handleKey(button.dataset.key);
  }
  chart.figure.querySelector(".tools").hidden = false;
  chart.figure.classList.add("live");
}

// Shows a link's moment on the chart of the system that it names, or else of its own section.
function jumpTo(link) {
  const at = Number(link.hash.slice("#at=".length));
  const ofSystem = charts.find((chart) => chart.figure.dataset.system === link.dataset.system);
  const ofSection = charts.find((chart) => link.closest("section")?.contains(chart.figure));
  const chart = ofSystem ?? ofSection ?? charts[0];
  const length = Math.min(JUMP_VIEW, lengthOf(whole));
  pickMoment(at - length / 2, length, at);
  chart.figure.scrollIntoView();
  revealPanel(chart);
  chart.rows.focus({ preventScroll: true });
}

// On a narrow screen, a counterexample opens with its first conflicting operation in view.
function scrollToConflict(lanes) {
  const bars = [...lanes.querySelectorAll(".conflict rect")];
  const lefts = bars.map((bar) => bar.getBoundingClientRect().left);
  const offset = Math.min(...lefts) - lanes.getBoundingClientRect().left;
  if (bars.length && offset > lanes.clientWidth / 2) lanes.scrollLeft += offset - 16;
}

document.querySelectorAll(".counterexample .lanes").forEach(scrollToConflict);

const backLink = document.querySelector(".back");
if (backLink && foldersUp) {
  backLink.href = `${"../".repeat(foldersUp)}index.html`;
  backLink.hidden = false;
}

// A hunt's page has charts of several runs, which share no time axis and stay as they are drawn.
if (document.querySelector(".moment")) {
  charts.forEach(makeInteractive);
  for (const link of document.querySelectorAll(".jump")) {
    link.hidden = false;
    link.onclick = (event) => {
      event.preventDefault();
      jumpTo(link);
    };
  }
  addEventListener("popstate", loadViewFromUrl);
  loadViewFromUrl();
  if (/(from|at)=/.test(location.hash)) charts[0].figure.scrollIntoView();
}

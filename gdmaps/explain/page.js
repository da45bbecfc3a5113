"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const drawn = data.fitted.x.length;
const explained = Boolean(data.overall?.length);
const MOST_IN_LEGEND = 12;

// Plotly reads tags in any text that it is given; the rest of the page only sets textContent.
const escaped = (text) => text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
// A long name in the legend would leave the picture no room. Hovering shows all of it.
const shortened = (text) => ([...text].length > 30 ? `${[...text].slice(0, 29).join("")}…` : text);
const percent = (share) => `${Math.round(100 * share)}%`;

function add(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = element.title = text;
  return element;
}

// Cliff's delta of each column between some fitted rows and the others, from the mean of its ranks.
function contrast(rows) {
  const chosen = new Set(rows), best = new Map();
  for (const { column, label, ranks } of data.ranked) {
    const sums = [0, 0], counts = [0, 0];
    for (let i = 0; i < drawn; i++) {
      const code = ranks.charCodeAt(i), side = Number(chosen.has(i));
      if (code !== 32) (sums[side] += code / 91), counts[side]++;
    }
    const effect = 2 * (sums[1] / counts[1] - sums[0] / counts[0]);
    const size = label === null ? Math.abs(effect) : effect;
    const name = label === null ? `${effect < 0 ? "low" : "high"} ${column}` : `${column} = ${label}`;
    if (size > (best.get(column)?.[1] ?? 0)) best.set(column, [name, size]);
  }
  return [...best.values()].sort((a, b) => b[1] - a[1]);
}

function showBars(heading, sizes, written) {
  byId("drivers").hidden = !heading;
  byId("selection").textContent = heading;
  byId("bars").replaceChildren();
  for (const [name, size] of sizes.slice(0, 12)) {
    const row = add(byId("bars"), "tr");
    add(row, "td", name);
    add(row, "td", written(size));
    add(add(row, "td"), "div").style.width = `${(100 * size) / sizes[0][1]}%`;
  }
}

function hoverText(set, i) {
  const lines = [`<b>${escaped(set.names[i])}</b>`];
  if (data.overall) {
    lines.push(`${set.outside ? "prediction" : "label"}: ${escaped(set.labels[i])}`);
    lines.push(...(set.reasons[i] || []).map(escaped));
  }
  if (set.outside) lines.push(`outside score: ${set.outside[i]}`);
  return lines.join("<br>");
}

function trace(set, rows, marker, name) {
  return {
    type: drawn > 5000 ? "scattergl" : "scatter", mode: "markers", hoverinfo: "text",
    x: rows.map((i) => set.x[i]), y: rows.map((i) => set.y[i]), customdata: rows,
    text: rows.map((i) => hoverText(set, i)), meta: set.outside ? "new" : "fitted",
    marker, name, showlegend: Boolean(name),
  };
}

// The fitted rows come shuffled and are one trace, so that no class is drawn over the rest.
const size = Math.max(3, Math.min(10, 45 / drawn ** 0.28));
const all = (set) => [...set.x.keys()];
const traces = [];
let annotations = [];
if (data.classes) {
  traces.push(trace(data.fitted, all(data.fitted), { size, color: data.colours.map((c) => data.palette.at(c)) }));
  if (data.classes.length <= MOST_IN_LEGEND)
    data.classes.forEach((name, c) => traces.push({
      x: [null], y: [null], mode: "markers", name: escaped(shortened(name)), marker: { size: 10, color: data.palette[c] },
    }));
  else
    annotations = data.classes.slice(0, 100).map((name, c) => ({
      x: data.centres[c][0], y: data.centres[c][1], text: escaped(name), showarrow: false,
      font: { size: 10 }, bgcolor: "rgba(255,255,255,0.6)",
    }));
} else {
  const known = all(data.fitted).filter((i) => data.colours[i] !== null);
  const unknown = all(data.fitted).filter((i) => data.colours[i] === null);
  traces.push(trace(data.fitted, unknown, { size, color: data.palette.at(-1) }));
  traces.push(trace(data.fitted, known, {
    size, color: known.map((i) => data.colours[i]), colorscale: "Viridis",
    cmin: data.limits[0], cmax: data.limits[1], colorbar: { thickness: 12, len: 0.6 },
  }));
}
if (data.new) {
  const where = (outside) => all(data.new).filter((i) => data.new.outside[i] > 1 === outside);
  traces.push(trace(data.new, where(false), { size: size + 2, color: "black", symbol: "circle-open" }, "new row"));
  traces.push(trace(data.new, where(true), { size: size + 2, color: "black", symbol: "x" }, "outside the fitted data"));
}

byId("hint").textContent =
  (drawn < data.total ? `A random ${drawn.toLocaleString("en")} of ` : "") +
  `${data.total.toLocaleString("en")} rows. ` +
  `Hover for a row's ${explained ? `reasons: how far its values move ${data.explains}` : "name"}. ` +
  (data.ranked.length ? "Drag round some rows to see what sets them apart; double-click to clear." : "");
data.summary.forEach((line) => add(byId("summary"), "p", line));
for (const cells of data.doubts || []) {
  const row = add(byId("doubts"), "tr");
  cells.forEach((cell) => add(row, "td", cell));
  byId("doubtful").hidden = false;
}

const layout = {
  dragmode: "lasso", hovermode: "closest", hoverlabel: { align: "left", bgcolor: "white" }, annotations,
  margin: { l: 0, r: 0, t: 30, b: 0 }, legend: { itemclick: false, itemdoubleclick: false },
  xaxis: { visible: false }, yaxis: { visible: false, scaleanchor: data.equalAxes && "x" },
};
const config = { responsive: true, displaylogo: false, scrollZoom: true, modeBarButtonsToRemove: ["sendChartToCloud"] };
Plotly.newPlot("picture", traces, layout, config).then((picture) => {
  const select = (event) => {
    const rows = (event?.points || []).filter((p) => p.data.meta === "fitted").map((p) => p.customdata);
    if (data.ranked.length && rows.length && rows.length < drawn) {
      const heading = `What sets the ${rows.length} selected rows apart (1 is wholly)`;
      showBars(heading, contrast(rows), (size) => size.toFixed(2));
    } else showBars(explained ? "What drives the target overall" : "", data.overall || [], percent);
  };
  picture.on("plotly_selected", select);
  picture.on("plotly_deselect", () => select());
  select();
});

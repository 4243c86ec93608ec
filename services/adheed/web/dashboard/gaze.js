// Where viewers looked, and whether their minds wandered.
import { card, el, note, percent, plain, table, words } from "./parts.js";

function heatmap(map, prefix) {
  const most = Math.max(...map.cells.flat());
  const cell = (share) => el("span", { style: `background: rgb(230 159 0 / ${(0.85 * share) / most})` }, percent(share));
  const grid = el("div", { className: "heatmap", style: `grid-template-columns: repeat(${map.cells[0].length}, 1fr)` }, map.cells.flat().map(cell));
  return el("figure", {}, grid, el("figcaption", {}, `${prefix}${map.name}; ${percent(map.off_screen)} fell outside the screen`));
}

export function heatmaps(result) {
  const maps = result.groups.flatMap(({ group, whole, scenes }) =>
    [{ ...whole, name: "Whole ad" }, ...scenes].filter((map) => map.cells.flat().some(Boolean)).map((map) => [map, result.groups.length > 1 ? `${group}: ` : ""]),
  );
  const phones = result.groups.reduce((sum, group) => sum + group.phones_left_out, 0);
  const error = note(
    `Only gaze while the ad was visible and attended counts. A gaze point is off by about ${percent(result.error_across)} of the screen across and ${percent(result.error_down)} down, so nothing finer is drawn. ` +
      `${phones} viewers on phones are left out, as their error is not measured.`,
  );
  if (!maps.length) return card("Where they looked", note("No attentive gaze was read on a desktop."), error);
  const rows = maps.flatMap(([map, prefix]) =>
    map.dwell.map((one) => [prefix + map.name, words(one.area) + (one.enlarged ? " (enlarged to the error)" : ""), percent(one.share), `${one.seconds.toFixed(1)} s`]),
  );
  const dwell = rows.length ? table(["", "Area", "Share of gaze", "Dwell"], rows) : null;
  return card("Where they looked", el("div", { className: "heatmaps" }, maps.map((pair) => heatmap(...pair))), dwell, error);
}

export function wandering(result) {
  const chart = el("div", { className: "chart short", role: "img", ariaLabel: "Probability of mind wandering, by second" });
  const curves = result.curves.filter((curve) => curve.points.length);
  chart.addEventListener("shown", () => {
    const traces = curves.map(({ group, points }) => ({
      name: plain(group),
      x: points.map((point) => point.second + 0.5),
      y: points.map((point) => point.probability),
      error_y: { array: points.map((point) => (point.high ?? point.probability) - point.probability), arrayminus: points.map((point) => point.probability - (point.low ?? point.probability)), thickness: 1, width: 0 },
    }));
    const axes = { xaxis: { title: { text: "seconds" }, rangemode: "tozero", fixedrange: true }, yaxis: { tickformat: ".0%", range: [0, 1], fixedrange: true } };
    Plotly.newPlot(chart, traces, { ...axes, margin: { l: 60, r: 10, t: 10, b: 40 } }, { displayModeBar: false, responsive: true });
  });
  const stale = result.curves.reduce((sum, curve) => sum + curve.to_rescore, 0);
  const skill = note(`An estimate, and no part of the verdicts. On people it had not seen, the model's AUC was ${result.model_auc?.toFixed(2) ?? "not given"}; chance is 0.50.`);
  return card("Mind wandering", curves.length ? chart : note("No second has a probability yet."), skill, stale ? note(`${stale} exposures ended before this model: rescore the study.`) : null);
}

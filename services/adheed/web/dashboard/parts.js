// What the dashboard and the one-file report both show. Users' text only ever becomes text nodes.

export function el(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter((child) => child !== null && child !== undefined && child !== false));
  return node;
}

export const card = (title, ...children) => el("section", {}, title && el("h2", {}, title), ...children);
export const note = (text) => el("p", { className: "note" }, text);
export const words = (name) => name.replaceAll("_", " ");
export const percent = (share) => (share === null ? "–" : `${(100 * share).toFixed(0)}%`);
const seconds = (value) => (value === null ? "–" : `${value.toFixed(1)} s`);
const points = (share) => `${share > 0 ? "+" : ""}${(100 * share).toFixed(1)}`;
// Plotly reads a few HTML tags in labels.
export const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll("%", "&#37;");

export function table(headings, rows, empty) {
  if (!rows.length) return note(empty);
  const line = (tag, cells) => el("tr", {}, cells.map((cell) => el(tag, {}, cell)));
  return el("table", {}, el("thead", {}, line("th", headings)), el("tbody", {}, rows.map((row) => line("td", row))));
}

export function funnel(counts) {
  const bar = (count) => el("div", { style: `width: ${(100 * count) / (counts.invited || 1)}%` });
  const steps = Object.entries(counts).flatMap(([step, count]) => [el("span", {}, words(step)), bar(count), el("b", {}, count)]);
  return card("Fieldwork", el("div", { className: "funnel" }, steps), note("Usable: finished, and of good or fair quality."));
}

export function leftOut(result) {
  const why = { filter: "by the filter", viewing: "as another viewing", quality: "for their quality", inattentive: "as inattentive" };
  const parts = Object.entries(result.left_out).filter(([, count]) => count).map(([rule, count]) => `${count} ${why[rule]}`);
  const mixed = result.versions.length > 1 ? " Sessions were measured or scored by different models. Rescoring mends only the scoring." : "";
  const length = result.length_known === false ? "The ad's length is not set, so it is guessed from the viewings. " : "";
  return note(`${length}Left out: ${parts.join(", ") || "nobody"}. ${result.versions.join("; ")}${mixed}`);
}

const GROUP_COLOURS = ["#1f56d6", "#d1495b", "#00897b", "#b26a00", "#7b4fc9", "#566173"];
const REASON_COLOURS = ["#e69f00", "#d55e00", "#56b4e9", "#cc79a7", "#7b4fc9", "#566173", "#009e73"];

/** The share with its band, above the reasons. Call once `node` is in the page. */
export function drawCurves(node, result, scenes) {
  const x = result.curves[0].points.map((point) => point.second + 0.5);
  const traces = result.curves.flatMap(({ group, exposures, points: found }, index) => {
    const color = GROUP_COLOURS[index % GROUP_COLOURS.length];
    const of = (name) => ({ x, y: found.map((point) => point[name]), mode: "lines", legendgroup: group });
    const edge = { line: { width: 0 }, showlegend: false, hoverinfo: "skip" };
    const name = `${result.curves.length > 1 ? plain(group) : "attentive"} (n = ${exposures})`;
    const band = { ...of("high"), ...edge, fill: "tonexty", fillcolor: `${color}28` };
    const lines = [{ ...of("low"), ...edge }, band, { ...of("share"), name, line: { color, width: 2.5 } }];
    if (!found.some((point) => point.n_left)) return lines;
    const stayed = found.map((point) => 1 - point.n_left / exposures);
    const label = result.curves.length > 1 ? `${plain(group)}: not yet left` : "not yet left";
    return [...lines, { x, y: stayed, mode: "lines", legendgroup: group, name: label, line: { color, width: 1.5, dash: "dash" } }];
  });
  const total = (index, count) => result.curves.reduce((sum, curve) => sum + count(curve.points[index]), 0);
  const missed = (point) => point.n_left + point.n_skipped;
  const bars = (name, count, color) => {
    const y = x.map((_, index) => total(index, count) / total(index, (point) => point.n_measured + missed(point)));
    if (y.some(Boolean)) traces.push({ x, y, type: "bar", yaxis: "y2", name, marker: { color } });
  };
  Object.keys(result.curves[0].points[0].reasons).forEach((reason, order) => bars(words(reason), (point) => point.reasons[reason], REASON_COLOURS[order]));
  bars("left or skipped", missed, "#c3c9d4");
  const line = (at, style) => ({ type: "line", x0: at, x1: at, yref: "paper", y0: 0, y1: 1, line: style });
  const axis = { tickformat: ".0%", fixedrange: true, gridcolor: "#e8ebf1" };
  const layout = {
    font: { family: "system-ui, sans-serif", color: "#1b2330" },
    margin: { l: 60, r: 10, t: 28, b: 40 },
    barmode: "stack",
    hovermode: "x unified",
    legend: { orientation: "h", y: -0.16, traceorder: "normal" },
    xaxis: { title: { text: "seconds", standoff: 4 }, range: [0, x.length], anchor: "y2", fixedrange: true },
    yaxis: { ...axis, title: { text: "attentive" }, domain: [0.34, 1], range: [0, 1.02] },
    yaxis2: { ...axis, title: { text: result.curves.length > 1 ? "why not, in all" : "why not" }, domain: [0, 0.27], rangemode: "nonnegative" },
    shapes: [line(0, { color: "#1b2330", width: 1.5 }), ...scenes.map((scene) => line(scene.start_seconds, { color: "#9aa3b2", width: 1, dash: "dot" }))],
    annotations: scenes.map((scene) => ({ text: plain(scene.name), x: scene.start_seconds, xanchor: "left", yref: "paper", y: 1, yanchor: "bottom", showarrow: false })),
  };
  return Plotly.newPlot(node, traces, layout, { displayModeBar: false, responsive: true });
}

export function measures(result) {
  const parts = result.groups.flatMap(({ group, whole, scenes }) => {
    const prefix = result.groups.length > 1 ? `${group}: ` : "";
    return [{ ...whole, name: `${prefix}Whole ad`, whole: true }, ...scenes.map((scene) => ({ ...scene, name: prefix + scene.name }))];
  });
  const row = (part) => [
    part.whole ? el("b", {}, part.name) : part.name,
    percent(part.attentive_share),
    seconds(part.attentive_seconds),
    part.first_lapse_seconds === null && part.attentive_share !== null ? "most never" : seconds(part.first_lapse_seconds),
    seconds(part.longest_run_seconds),
    percent(part.dropout_share),
    percent(part.attentive_share_while_watching),
    percent(part.attentive_at_end_share),
    [part.mean_span_seconds, part.first_span_seconds, part.longest_span_seconds].map(seconds).join(" / "),
    part.shifts.screen_to_away.toFixed(1),
    percent(part.focus_on_screen_share),
  ];
  const headings = ["", "Attentive", "Attentive time", "Half have lapsed by", "Longest run", "Left before the end", "Attentive while it played", "Attentive at the end", "Span: mean / first / longest", "Shifts away", "Mainly attentive"];
  const drops = parts.filter((part) => part.whole).flatMap((part) => part.drops.map((drop) => [part.name, `${drop.second} s`, points(-drop.points), words(drop.reason), drop.beyond_chance ? "yes" : "no: could be chance"]));
  return [
    card("By scene", table(headings, parts.map(row), ""), note("Everyone who started the ad counts in each scene. Seconds that they left or skipped are not attentive.")),
    card("Steepest drops", table(["", "At", "Points", "Mostly", "A real drop?"], drops, "Attention never falls.")),
  ];
}

export function comparison(result, nameOf) {
  const answer = (one) =>
    ({
      first_higher: el("b", {}, `${nameOf(one.first)} is higher`),
      second_higher: el("b", {}, `${nameOf(one.second)} is higher`),
      no_detectable_difference: "No detectable difference",
      too_few_people: "Too few people to say",
    })[one.answer];
  const rows = result.differences.map((one) => [
    answer(one),
    `${nameOf(one.first)}: ${percent(one.first_share)} (n = ${one.first_people})`,
    `${nameOf(one.second)}: ${percent(one.second_share)} (n = ${one.second_people})`,
    one.people_in_both,
    one.over,
    one.difference === null ? "–" : `${points(one.difference)} (${points(one.low)} to ${points(one.high)})`,
  ]);
  const headings = ["Answer", "Attentive share", "Against", "People in both", "Compared over", "Difference, in points"];
  const method = note("Seconds that a viewer left or skipped are not attentive. The intervals hold together at 95%, however many pairs there are.");
  const beside = result.differences.map((one) => [
    `${nameOf(one.first)} against ${nameOf(one.second)}`,
    `${seconds(one.first_attentive_seconds)} of ${one.first_ad_seconds} against ${seconds(one.second_attentive_seconds)} of ${one.second_ad_seconds}`,
    `${percent(one.first_dropout_share)} against ${percent(one.second_dropout_share)}`,
    ({ first_higher: `More leave ${nameOf(one.first)}`, second_higher: `More leave ${nameOf(one.second)}`, no_detectable_difference: "No clear difference" })[one.dropout_answer] ?? "Too few to say",
  ]);
  const dropout = beside.length ? [el("h2", {}, "Attentive time and drop-out"), table(["", "Attentive in the whole ad", "Left in the compared seconds", "Drop-out"], beside)] : null;
  return card("Comparison", table(headings, rows, "It takes two ads, or two groups, to compare."), method, dropout, leftOut(result));
}

export const hasPoints = (curves) => curves.curves.some((curve) => curve.exposures && curve.points.length);
export const adNames = (study) => (id) => study.ads.find((ad) => ad.id === id)?.name ?? id;

export function report(data) {
  const main = document.querySelector("main");
  main.append(el("h1", {}, data.study.name), funnel(data.funnel), comparison(data.comparison, adNames(data.study)));
  data.study.ads.forEach((ad, index) => {
    const [curves, chart] = [data.curves[index], el("div", { className: "chart" })];
    main.append(el("h1", {}, ad.name), card(null, hasPoints(curves) ? chart : note("No exposures."), leftOut(curves)));
    if (!hasPoints(curves)) return;
    main.append(...measures(data.measures[index]));
    if (Object.hasOwn(data.groups, ad.id)) main.append(comparison(data.groups[ad.id], String));
    drawCurves(chart, curves, ad.scenes);
  });
  main.append(card("How this was chosen", table(["Setting", "Value"], Object.entries(data.about))));
  main.append(card("Data dictionary", table(["Name", "Meaning"], Object.entries(data.dictionary))));
}

// The dashboard's pages. The address after the # says which is shown, so that any view can be shared.
import { heatmaps, wandering } from "./gaze.js";
import { adNames, card, comparison, drawCurves, el, funnel, hasPoints, leftOut, measures, note, table, words } from "./parts.js";

const SELECTION = ["filter", "split", "viewing", "min_quality", "without", "min_attentive_share"];
const SIGNALS = ["gaze", "speaking", "yawning", "eyes_closed", "no_face", "page"];
const [main, nav] = ["main", "nav"].map((tag) => document.querySelector(tag));
let place, refresh;
let turn = 0;

const address = (fields) => `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value))}`;
const link = (text, fields) => el("a", { href: address({ study: place.study, ...fields }) }, text);
const selection = () => Object.fromEntries(SELECTION.filter((name) => place[name]).map((name) => [name, place[name]]));
const span = () => (place.over ? Object.fromEntries([place.over.split(/:(.*)/s, 2)]) : {});
const why = (verdict) => words([verdict.state, verdict.cause ?? verdict.reasons.join(", ")].filter(Boolean).join(": "));

async function request(path, query = {}) {
  const headers = { Authorization: `Bearer ${sessionStorage.adheedKey}` };
  const response = await fetch(`../v1/${path}?${new URLSearchParams(query)}`, { headers }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  throw Object.assign(new Error((await response.json().catch(() => ({}))).detail ?? response.statusText), { status: response.status });
}

const get = async (path, query) => (await request(path, query)).json();
const inStudy = (...parts) => ["studies", place.study, ...parts].map(encodeURIComponent).join("/");

async function everything(path) {
  const items = [];
  for (let after = ""; after !== null; ) {
    const page = await get(path, { after, limit: 1000 });
    items.push(...page.items);
    after = page.next;
  }
  return items;
}

function login(message) {
  const key = el("input", { type: "password", required: true, pattern: "\\s*[\\w\\-]+\\s*", autocomplete: "off" });
  const form = el("form", {}, el("label", {}, "Key", key), el("button", {}, "Sign in"));
  form.onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.adheedKey = key.value.trim();
    show();
  };
  const help = note("Ask the operator for an analyst's key: adheed keys create --role analyst. It stays in this tab only.");
  return [el("h1", {}, "Sign in"), card(null, form, message && el("p", { role: "alert" }, message), help)];
}

function choice(label, name, options) {
  const select = el("select", {}, options.map(([value, text]) => el("option", { value, selected: value === (place[name] ?? "") }, text)));
  select.onchange = () => (location.hash = address({ ...place, [name]: select.value }));
  return el("label", {}, label, select);
}

function controls(values, ...more) {
  const title = (name) => (name === "position" ? "place in the order" : name.replace(/^segment\./, ""));
  const filters = Object.entries(values).filter(([name]) => name !== "viewing").flatMap(([name, found]) => found.map((value) => [`${name}:${value}`, `${title(name)}: ${value || "(blank)"}`]));
  const fields = [
    choice("Only", "filter", [["", "everyone"], ...filters]),
    choice("Split by", "split", [["", "nothing"], ...Object.keys(values).map((name) => [name, title(name)])]),
    choice("Viewing", "viewing", [["", "first"], ["repeat", "repeats"], ["all", "all"]]),
    choice("Quality", "min_quality", [["", "good or fair"], ["good", "good"], ["poor", "any"]]),
    choice("Ignore signal", "without", [["", "none"], ...SIGNALS.map((name) => [name, words(name)])]),
    choice("Drop viewers", "min_attentive_share", [["", "none"], ["0.25", "under 25% attentive"], ["0.5", "under 50% attentive"]]),
  ];
  const warning = place.min_attentive_share && el("p", { role: "alert" }, "Dropping inattentive viewers flatters a dull ad.");
  return card(null, el("form", {}, more, fields), warning);
}

function downloads(study) {
  const status = el("span", { role: "alert" });
  const button = (text, format, tableName = "curves") =>
    el("button", {
      async onclick() {
        try {
          const href = URL.createObjectURL(await (await request(inStudy("export"), { ...selection(), format, table: tableName })).blob());
          el("a", { href, download: `${study.name}${format === "csv" ? ` ${tableName}` : ""}.${format}` }).click();
          setTimeout(() => URL.revokeObjectURL(href), 60_000);
        } catch (error) {
          status.textContent = error.message;
        }
      },
    }, text);
  const buttons = [button("Workbook", "xlsx"), button("Report", "html"), button("Curves CSV", "csv"), button("Exposures CSV", "csv", "exposures"), button("Seconds CSV", "csv", "seconds")];
  return card("Export the study", el("div", { className: "row" }, buttons, status));
}

async function studiesPage() {
  const rows = (await everything("studies")).reverse().map((study) => [link(study.name, { study: study.id }), study.ads.length, study.created_at.slice(0, 10)]);
  return [el("h1", {}, "Studies"), card(null, table(["Name", "Ads", "Created"], rows, "No studies yet. Make one with: adheed study create"))];
}

async function studyPage(study) {
  const [counts, ...curves] = await Promise.all([get(inStudy("funnel")), ...study.ads.map((ad) => get(inStudy("ads", ad.id, "curve")))]);
  const rows = study.ads.map((ad, index) => [link(ad.name, { page: "ad", ad: ad.id }), curves[index].curves[0].exposures, ad.duration_seconds ? `${ad.duration_seconds} s` : "–", ad.scenes.length]);
  return [el("h1", {}, study.name), card("Ads", table(["Ad", "Usable first viewings", "Length", "Scenes"], rows, "This study has no ads yet.")), funnel(counts), downloads(study)];
}

async function adPage(study) {
  const ad = study.ads.find((one) => one.id === place.ad) ?? study.ads[0];
  if (!ad) return studyPage(study);
  const of = (what, query) => get(inStudy("ads", ad.id, what), query);
  const parts = ["curve", "measures", "heatmap", ...(study.wandering_model ? ["wandering"] : [])];
  const [{ url }, curves, measured, looked, wandered] = await Promise.all([of("address"), ...parts.map((part) => of(part, selection()))]);
  const top = [el("h1", {}, ad.name), controls(curves.values, choice("Ad", "ad", study.ads.map((one) => [one.id, one.name])))];
  if (!hasPoints(curves)) return [...top, card(null, note("No exposures match. They appear as sessions end."), leftOut(curves))];

  const chart = el("div", { className: "chart", role: "img", ariaLabel: "Attention curve; the tables below give its figures" });
  const video = url && el("video", { src: url, controls: true, muted: true, playsInline: true });
  const hint = note("Point at the curve to see that moment, or play the ad to move along the curve.");
  chart.addEventListener("shown", async () => {
    await drawCurves(chart, curves, ad.scenes);
    if (!video) return;
    video.onerror = () => (hint.textContent = "The ad's video could not be loaded.");
    video.ontimeupdate = () => Plotly.relayout(chart, { "shapes[0].x0": video.currentTime, "shapes[0].x1": video.currentTime });
    chart.on("plotly_hover", ({ points }) => video.paused && (video.currentTime = points[0].x));
  });
  const band = note("The band is the 95% interval. One viewer can have several reasons.");
  const beside = el("div", { className: "beside" }, card(null, chart, band, leftOut(curves)), video && card(null, video, hint));
  return [...top, beside, ...measures(measured), heatmaps(looked), ...(wandered ? [wandering(wandered)] : []), downloads(study)];
}

async function comparePage(study) {
  if (!study.ads.length) return studyPage(study);
  const ad = (study.ads.find((one) => one.id === place.ad) ?? study.ads[0]).id;
  const [{ values }, result] = await Promise.all([get(inStudy("ads", ad, "curve")), get(inStudy("comparison"), { ...selection(), ...span(), ...(place.split && { ad }) })]);
  const whose = place.split ? [choice("Ad", "ad", study.ads.map((one) => [one.id, one.name]))] : [];
  const scenes = new Set(study.ads.filter((one) => !place.split || one.id === ad).flatMap((one) => one.scenes.map((scene) => scene.name)));
  const spans = [["", "the seconds that both have"], ...[3, 5, 10].map((end) => [`end_seconds:${end}`, `the first ${end} s`]), ...[...scenes].map((name) => [`scene:${name}`, `the scene ${name}`])];
  return [el("h1", {}, place.split ? "Compare groups" : "Compare ads"), controls(values, ...whose, choice("Over", "over", spans)), comparison(result, place.split ? String : adNames(study))];
}

async function sessionsPage() {
  const [live, page] = await Promise.all([get(inStudy("live")), get(inStudy("sessions"), { after: place.after ?? "", limit: 100 })]);
  const who = (participant, session) => link(participant, { page: "session", session });
  const liveTable = ({ items }) => table(["Participant", "Ad", "Second", "Latest"], items.map((one) => [who(one.participant, one.session), one.latest?.ad ?? "–", one.latest?.second ?? "–", one.latest ? why(one.latest) : "not yet watching"]), "Nobody is connected.");
  const now = el("div", {}, liveTable(live));
  const again = () => get(inStudy("live")).then(liveTable, (error) => note(error.message)).then((node) => now.replaceChildren(node));
  now.addEventListener("shown", () => (refresh = setInterval(again, 2000)));
  now.className = "live";
  const rows = page.items.map((one) => [who(one.participant, one.id), one.ending ?? (one.consent ? "under way" : one.opened_at ? "opened" : "invited"), one.quality ?? "–", Object.entries(one.segments).map((pair) => pair.join(": ")).join(", ")]);
  const more = page.next && el("p", {}, link("Next 100", { page: "sessions", after: page.next }));
  return [el("h1", {}, "Sessions"), card("Live now", now), card("All", table(["Participant", "State", "Quality", "Segments"], rows, "Nobody has been invited yet."), more)];
}

async function sessionPage(study) {
  const of = (...parts) => inStudy("sessions", place.session, ...parts);
  const [session, exposures, verdicts] = await Promise.all([get(of()), everything(of("exposures")), everything(of("verdicts"))]);
  const timelines = [...Map.groupBy(verdicts, (verdict) => verdict.exposure)].map(([number, found]) => {
    const exposure = exposures.find((one) => one.number === number);
    const lapses = [];
    for (const verdict of found.filter((one) => one.state !== "attentive")) {
      const last = lapses.at(-1);
      if (last?.end === verdict.second && last.what === why(verdict)) last.end++;
      else lapses.push({ start: verdict.second, end: verdict.second + 1, what: why(verdict) });
    }
    const facts = exposure ? [exposure.device, `${exposure.quality.grade} quality`, ...exposure.quality.reasons.map(words), exposure.calibrated ? "calibrated" : "uncalibrated"] : ["live, not yet final"];
    const strip = el("ol", { className: "seconds" }, found.map((one) => el("li", { className: one.state, title: why(one) }, one.second)));
    const length = Math.round(exposure?.duration_seconds ?? 0);
    if (found.at(-1).second + 1 < length) lapses.push({ start: found.at(-1).second + 1, end: length, what: "had left" });
    return card(`${number}. ${adNames(study)(found[0].ad)}`, strip, table(["Seconds", "What happened"], lapses.map((one) => [`${one.start}–${one.end}`, one.what]), "Attentive in every second that played."), note(facts.join(", ")));
  });
  return [el("h1", {}, session.participant), ...(timelines.length ? timelines : [card(null, note("This participant has not watched an ad."))])];
}

const PAGES = { study: studyPage, ad: adPage, compare: comparePage, sessions: sessionsPage, session: sessionPage };

async function page() {
  if (!sessionStorage.adheedKey) return [login(), []];
  const out = el("a", { href: "#", onclick: () => (sessionStorage.clear(), setTimeout(show)) }, "Sign out");
  try {
    if (!place.study) return [await studiesPage(), [out]];
    const study = await get(inStudy());
    const tabs = Object.entries({ study: study.name, ad: "Curves", compare: "Compare", sessions: "Sessions" });
    const links = tabs.map(([name, text]) => Object.assign(link(text, { page: name }), { ariaCurrent: name === (place.page ?? "study") ? "page" : null }));
    return [await (Object.hasOwn(PAGES, place.page) ? PAGES[place.page] : studyPage)(study), [...links, out]];
  } catch (error) {
    if (error.status === 401) return sessionStorage.clear(), [login("That key was refused."), []];
    const back = el("a", { href: place.page ? address({ study: place.study }) : "#" }, "Go back");
    return [[el("h1", {}, "This cannot be shown"), card(null, el("p", { role: "alert" }, error.message), back)], [out]];
  }
}

async function show() {
  const { key, ...rest } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (key) {
    sessionStorage.adheedKey = key;
    history.replaceState(null, "", address(rest)); // so that the key is in no link that gets shared
  }
  place = rest;
  const mine = ++turn;
  const [content, links] = await page();
  if (mine !== turn) return; // A later page was asked for meanwhile.
  clearInterval(refresh);
  main.querySelectorAll(".chart").forEach((chart) => Plotly.purge(chart));
  nav.replaceChildren(...links);
  main.replaceChildren(...content);
  document.title = `${main.querySelector("h1").textContent} – adheed`;
  main.querySelectorAll(".chart, .live").forEach((node) => node.dispatchEvent(new Event("shown")));
}

addEventListener("hashchange", show);
show();

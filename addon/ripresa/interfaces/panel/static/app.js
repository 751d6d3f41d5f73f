// Picks the page for the address, and keeps it up to date, through restarts of the engine too.

import { call, Refusal, takeTokenFromLink, useToken } from "./api.js";
import { h, patch } from "./dom.js";
import { flowPage, newFlowPage } from "./flow.js";
import { flowsPage, importPage } from "./flows.js";
import { followTheme, hostLanguage } from "./host.js";
import { inboxPage } from "./inbox.js";
import { card, note } from "./parts.js";
import { runPage } from "./run.js";
import { runsPage } from "./runs.js";
import { setEngineTime, speak, t, tOr } from "./words.js";

// A busy engine changes all the time, and the page need not.
const PAUSE_MS = 300;
const RETRY_MS = 1000;
// The engine answers within 25 s. After a power cut nothing tells us that it never will.
const SILENCE_MS = 35_000;
const CLOCKS_MS = 10_000;

// For each first part of an address: its tab, its page, and the page of one of its items.
const ROUTES = {
  "": ["inbox", inboxPage],
  runs: ["runs", runsPage, runPage],
  flows: ["flows", flowsPage, flowPage],
  new: ["flows", newFlowPage],
  import: ["flows", importPage],
};
const TABS = { inbox: "#/", runs: "#/runs", flows: "#/flows" };

const engine = { session: null, news: null, isAway: false, refusal: null };
let current = null;

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function signIn() {
  const onsubmit = (event) => {
    event.preventDefault();
    useToken(event.target.elements.token.value);
    location.reload();
  };
  return card(t("sign_in"), h("p", t("sign_in.how")), h("pre", "ripresa panel"),
    h("form", { onsubmit },
      h("label.field", h("span", t("sign_in.token")), h("input", { name: "token", type: "password", required: true })),
      h("div.buttons", h("button.primary", t("sign_in")))));
}

function content() {
  if (engine.refusal?.code === "unauthorized") return signIn();
  if (engine.refusal?.code === "not_allowed") return note("bad", t("admins_only"));
  if (current?.refusal) return note("bad", current.refusal.message);
  return current?.isLoaded ? current.page.view(current.data) : h("p.muted", t("loading"));
}

function warnings() {
  if (engine.isAway) return h("p.banner", t(engine.refusal ? "waiting_for_home" : "engine_away"));
  const down = Object.entries(engine.news?.connections ?? {}).filter(([, isUp]) => !isUp);
  return down.map(([name]) => h("p.banner", t("link_down", { name: tOr("link.", name) })));
}

function draw() {
  const count = engine.news?.questions ?? 0;
  const tab = ([name, href]) =>
    h("a", { href, "aria-current": current?.tab === name && "page" }, t(name), name === "inbox" && count > 0 && h("span.count", count));
  patch(document.getElementById("app"), [
    h("header.top", h("a.brand", { href: "#/" }, h("img", { src: "static/icon.svg", alt: "Ripresa" }), h("span", { "aria-hidden": "true" }, "Ripresa")),
      engine.session && h("nav", Object.entries(TABS).map(tab))),
    h("div.banners", { role: "status" }, warnings()),
    h("main", { key: current?.address }, content()),
  ]);
  document.title = count ? `(${count}) Ripresa` : "Ripresa";
}

async function refresh() {
  const visit = current;
  if (!visit) return;
  const turn = ++visit.asked;
  let outcome;
  try {
    outcome = { data: await visit.page.load(), isLoaded: true, refusal: null };
  } catch (error) {
    if (!(error instanceof Refusal)) {
      // So that the next look for changes ends at once, and the page is fetched again.
      if (engine.news) engine.news.version = "";
      return;
    }
    outcome = { refusal: error };
  }
  if (turn < visit.answered) return;
  Object.assign(visit, outcome, { answered: turn });
  draw();
}

async function route(event) {
  if (takeTokenFromLink()) return location.reload();
  if (!engine.session) return;
  const [path, search] = location.hash.slice(2).split("?");
  const [section, item] = path.split("/");
  const [tab, listing, single] = Object.hasOwn(ROUTES, section) ? ROUTES[section] : ROUTES[""];
  const page = ((item && single) || listing)(decodeURIComponent(item ?? ""), new URLSearchParams(search), engine.session);
  current = { tab, page, address: location.hash, asked: 0, answered: 0 };
  draw();
  await refresh();
  if (event) document.querySelector("h1")?.focus();
}

async function look() {
  if (!engine.session) {
    engine.session = await call(`session?${new URLSearchParams({ language: hostLanguage() })}`);
    speak(engine.session.language, engine.session.texts);
    route();
  }
  const after = engine.isAway ? "" : engine.news?.version ?? "";
  engine.news = await call(`changes?after=${after}`, undefined, AbortSignal.timeout(SILENCE_MS));
  Object.assign(engine, { isAway: false, refusal: null });
  setEngineTime(engine.news.now);
}

async function follow() {
  for (;;) {
    try {
      await look();
    } catch (error) {
      engine.refusal = error instanceof Refusal ? error : null;
      engine.isAway = !engine.refusal || error.code === "unavailable";
      draw();
      if (!engine.isAway) return;
      await sleep(RETRY_MS);
      continue;
    }
    draw();
    await refresh();
    await sleep(PAUSE_MS);
    // A page that nobody sees costs the engine nothing.
    if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

takeTokenFromLink();
followTheme();
speak(hostLanguage());
addEventListener("hashchange", route);
addEventListener("redraw", draw);
addEventListener("reload", refresh);
setInterval(draw, CLOCKS_MS);
draw();
follow();

// Polls the JobManager once a second for the page that the URL names, and draws it.

import { submit } from "./actions.js";
import { ApiError, get, getJobData, hasToken, setToken } from "./api.js";
import { field } from "./dialog.js";
import { h, render } from "./dom.js";
import { jobPage } from "./job.js";
import { overviewPage } from "./overview.js";
import { banner, button } from "./widgets.js";

const POLL_MS = 1000;
const THEME = "weir-theme";

/**
 * @typedef {object} Page
 * @property {string} key Tells one page from another.
 * @property {string} [title]
 * @property {JobManagerInfo} [info]
 * @property {() => Child} view
 */

/** @type {Page} */
let page = { key: "", view: () => null };
/** @type {string | null} Why `page` is out of date. */
let trouble = null;
let polls = 0;
let timer = 0;

/**
 * @param {string} title
 * @param {Child[]} content
 */
const notice = (title, ...content) => h("section.card.notice", {}, h("h1", {}, title), content);

/** @param {boolean} refused */
function signInView(refused) {
  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    setToken(
      String(new FormData(/** @type {HTMLFormElement} */ (event.target)).get("token")).trim(),
    );
    void poll();
  }
  const input = h("input", {
    name: "token",
    type: "password",
    required: true,
    autofocus: true,
    pattern: "[ -~]+",
  });
  return notice(
    "This cluster needs its token",
    h(
      "form.fields",
      { onsubmit },
      field(
        "Token",
        input,
        "The one that the JobManager was started with. This tab keeps it until it closes.",
      ),
      refused && h("p.refusal", { role: "alert" }, "That token is wrong."),
      h("button.button.primary", {}, "Open the dashboard"),
    ),
  );
}

/** @param {JobManagerInfo} info */
function standbyView({ leader, leader_url: url, trouble: why }) {
  const link = url && /^https?:\/\//.test(url) && h("a", { href: url + location.hash }, url);
  return notice(
    "This JobManager stands by",
    leader
      ? h("p", {}, "The leader is at ", link || leader, ".")
      : h("p", {}, `None leads just now${why ? `: ${why}` : ""}.`),
    h("p.note", {}, "The jobs appear here if this one takes over."),
  );
}

/** @returns {Promise<Page>} */
async function load() {
  /** @type {JobManagerInfo} */
  const info = await get("jobmanager");
  if (!info.leads) return { key: "standby", info, view: () => standbyView(info) };
  const reference = /^#\/jobs\/(.+)/.exec(location.hash)?.[1];
  if (reference) {
    const data = await getJobData(decodeURIComponent(reference));
    return { key: data.job.id, title: data.job.name, info, view: () => jobPage(data, info.now_ms) };
  }
  const [jobs, hosts] = await Promise.all([get("jobs"), get("taskmanagers")]);
  return { key: "overview", info, view: () => overviewPage(jobs, hosts, info) };
}

/**
 * The error page for a permanent error, or null.
 * @param {unknown} error
 * @returns {Page | null}
 */
function pageFor(error) {
  if (!(error instanceof ApiError) || error.status === 0 || error.status >= 500) return null;
  const refused = hasToken();
  if (error.status === 401) return { key: "sign-in", view: () => signInView(refused) };
  const home = h("a", { href: "#/" }, "Show the cluster");
  return { key: "refused", view: () => notice("Nothing to show", h("p", {}, error.message), home) };
}

async function poll() {
  // A link may have the token in its fragment, which is never sent. Remove it from the address bar.
  if (location.hash.startsWith("#token=")) {
    setToken(location.hash.slice("#token=".length));
    history.replaceState(null, "", location.pathname);
  }
  clearTimeout(timer);
  const number = ++polls;
  const outcome = await load().catch(
    (error) => pageFor(error) ?? String(error instanceof Error ? error.message : error),
  );
  if (number !== polls) return;
  trouble = typeof outcome === "string" ? outcome : null;
  if (typeof outcome !== "string") {
    if (outcome.key !== page.key) scrollTo(0, 0);
    page = outcome;
  }
  if (page.key !== "sign-in" && !document.hidden) timer = setTimeout(poll, POLL_MS);
  draw();
}

function isDark() {
  const chosen = localStorage.getItem(THEME);
  return chosen ? chosen === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
}

function switchTheme() {
  localStorage.setItem(THEME, isDark() ? "light" : "dark");
  draw();
}

function signOut() {
  setToken(null);
  void poll();
}

function topBar() {
  const { info, title } = page;
  return h(
    "header.top",
    {},
    h(
      "nav",
      {},
      h("a.brand", { href: "#/" }, h("img", { src: "assets/icon.svg", alt: "" }), "Weir"),
      title && h("span.crumb.clamp", {}, title),
    ),
    h(
      "div.buttons",
      {},
      info && h("span.note.version", {}, `v${info.version}`),
      button(isDark() ? "Light" : "Dark", switchTheme, "quiet"),
      info && hasToken() && button("Sign out", signOut, "quiet"),
      info?.leads && button("Submit a job", submit, "primary"),
    ),
  );
}

function draw() {
  document.title = page.title ? `${page.title} · Weir` : "Weir";
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  render(/** @type {Element} */ (document.getElementById("app")), [
    topBar(),
    h(
      "div.trouble",
      { role: "alert" },
      trouble && banner("bad", "Out of date", `${trouble} Trying again.`),
    ),
    h("main", { key: page.key, class: trouble && "stale" }, page.view()),
  ]);
}

addEventListener("hashchange", poll);
addEventListener("resize", draw);
addEventListener("weir-redraw", draw);
document.addEventListener("visibilitychange", poll);
draw();
void poll();

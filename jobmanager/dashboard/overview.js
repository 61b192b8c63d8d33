// The first page: jobs and TaskManagers.

import { h } from "./dom.js";
import { bytes, counted, duration, short, whole } from "./format.js";
import { card, hasEnded, jobPill, nothing, parallelismOf, table, tiles } from "./widgets.js";

const MOST_SLOTS_DRAWN = 32;
const SUSPICIOUS_SILENCE_MS = 1000;
const MOURNING_MS = 600_000;

/**
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => number} figure
 */
const sum = (items, figure) => items.reduce((total, item) => total + figure(item), 0);

/** @param {Job} job */
function jobName(job) {
  const why = job.failure ?? job.why;
  return [
    h("a.job-link", { href: `#/jobs/${job.id}` }, job.name),
    h("div.note.clamp", { title: why }, why ?? h("code", {}, job.id)),
  ];
}

/**
 * @param {Job[]} jobs
 * @param {number} nowMs
 */
function jobTable(jobs, nowMs) {
  if (jobs.length === 0) {
    return nothing(
      "No job yet. Submit one above, or with ",
      h("code", {}, "weir submit FILE"),
      ".",
    );
  }
  const ordered = jobs.toReversed().sort((a, b) => Number(hasEnded(a)) - Number(hasEnded(b)));
  return table(ordered, [
    ["Job", jobName, "wide"],
    ["State", jobPill],
    ["Parallelism", parallelismOf, "number"],
    ["Read", (job) => short(job.counts?.read ?? 0), "number"],
    ["Written", (job) => short(job.counts?.written ?? 0), "number"],
    ["Checkpoints", (job) => whole(job.checkpoints.completed), "number"],
    ["Restarts", (job) => whole(job.restarts), "number"],
    ["Duration", (job) => duration((job.ended_at_ms ?? nowMs) - job.submitted_at_ms), "number"],
  ]);
}

/** @param {TaskManager} host */
function hostCard(host) {
  const used = host.slots - host.free_slots;
  const drawn = Math.min(host.slots, MOST_SLOTS_DRAWN);
  const slots = Array.from({ length: drawn }, (_, slot) =>
    h("i", { class: slot < (used * drawn) / host.slots && "used" }),
  );
  const silent = host.silent_ms > SUSPICIOUS_SILENCE_MS;
  return h(
    "li.host",
    {},
    h(
      "header",
      {},
      h("strong.clamp", { title: host.id }, host.id),
      silent
        ? h("span.pill.warn", {}, `silent for ${duration(host.silent_ms)}`)
        : h("span.pill.good", {}, "alive"),
    ),
    h("code.note.clamp", {}, `${host.address} · pid ${host.pid}`),
    h("div.slots", {}, slots),
    h(
      "footer.note",
      {},
      h("span", {}, `${used} of ${counted(host.slots, "slot")}`),
      h("span", {}, `state ${bytes(host.state_memory_bytes)} of ${bytes(host.memory_bytes)}`),
    ),
  );
}

/**
 * The TaskManagers that a job has recently lost, and that have not come back.
 * @param {Job[]} jobs
 * @param {TaskManager[]} hosts
 * @param {number} nowMs
 */
function lostCards(jobs, hosts, nowMs) {
  const losses = new Map(
    jobs.flatMap((job) =>
      job.recent_restarts
        .filter(({ at_ms }) => nowMs - at_ms < MOURNING_MS)
        .map(({ lost_taskmanager: id, at_ms }) => [id, { job, at_ms }]),
    ),
  );
  for (const id of [null, ...hosts.map((host) => host.id)]) losses.delete(id);
  return [...losses].map(([id, { job, at_ms }]) =>
    h(
      "li.host.lost",
      {},
      h("header", {}, h("strong.clamp", { title: id }, id), h("span.pill.bad", {}, "lost")),
      h("span.note", {}, `${duration(nowMs - at_ms)} ago`),
      h("a.note.clamp", { href: `#/jobs/${job.id}` }, `See what became of ${job.name}`),
    ),
  );
}

/**
 * @param {Job[]} jobs
 * @param {TaskManager[]} hosts
 * @param {JobManagerInfo} info
 */
export function overviewPage(jobs, hosts, info) {
  const live = jobs.filter((job) => !hasEnded(job));
  const ailing = live.filter((job) => !job.healthy).length;
  const slots = sum(hosts, (host) => host.slots);
  const free = sum(hosts, (host) => host.free_slots);
  const cards = [...hosts.map(hostCard), ...lostCards(jobs, hosts, info.now_ms)];
  return [
    h(
      "div.heading",
      {},
      h(
        "div",
        {},
        h("h1", {}, "Cluster"),
        h("p.note", {}, "Storage in ", h("code", {}, info.storage)),
      ),
    ),
    tiles([
      {
        label: "Jobs",
        value: live.length,
        note: ailing > 0 ? `${ailing} not healthy` : `${jobs.length - live.length} ended`,
        tone: ailing > 0 && "warn",
      },
      {
        label: "TaskManagers",
        value: hosts.length,
        note: `${bytes(sum(hosts, (host) => host.memory_bytes))} of memory`,
      },
      { label: "Slots in use", value: slots - free, note: `${free} free` },
      { label: "Restarts", value: sum(live, (job) => job.restarts), note: "of the jobs that run" },
    ]),
    card("jobs", "Jobs", null, jobTable(jobs, info.now_ms)),
    card(
      "taskmanagers",
      "TaskManagers",
      null,
      cards.length > 0
        ? h("ul.hosts", {}, cards)
        : nothing("None has joined. Start one with ", h("code", {}, "weir taskmanager"), "."),
    ),
  ];
}

// The page of one job.

import { cancel, checkpoint, rescale, savepoint } from "./actions.js";
import { chartsCard } from "./charts.js";
import { h } from "./dom.js";
import { bytes, clock, counted, duration, short, tally, whole } from "./format.js";
import { graphCard } from "./graph.js";
import { recoveriesCard } from "./recoveries.js";
import { sampleCard } from "./sample.js";
import {
  banner,
  button,
  card,
  hasEnded,
  jobPill,
  meter,
  nothing,
  parallelismOf,
  statePill,
  table,
  tiles,
} from "./widgets.js";

const PACE_POINTS = 30;

/**
 * @param {JobData} data
 * @param {number} nowMs
 */
function heading({ job, graph }, nowMs) {
  const age = duration((job.ended_at_ms ?? nowMs) - job.submitted_at_ms);
  return h(
    "div.heading",
    {},
    h(
      "div",
      {},
      h(
        "div.title",
        {},
        h("h1", {}, job.name),
        h("span", { id: "state", role: "status" }, jobPill(job)),
      ),
      h(
        "p.note",
        {},
        h("code", {}, job.id),
        hasEnded(job) ? ` · ran for ${age}` : ` · submitted ${age} ago`,
      ),
    ),
    !hasEnded(job) &&
      h(
        "div.buttons",
        {},
        button("Checkpoint…", () => checkpoint(job)),
        button("Savepoint…", () => savepoint(job)),
        button("Rescale…", () => rescale(job, graph)),
        button("Cancel…", () => cancel(job), "danger"),
      ),
  );
}

/** @param {Job} job */
function banners(job) {
  return h(
    "div.banners",
    {},
    job.failure !== null && banner("bad", "It failed", job.failure),
    job.savepoint !== null && banner("calm", "Stopped with", h("code", {}, job.savepoint)),
    job.warnings.map((warning) => banner("warn", "Warning", warning)),
  );
}

/**
 * The box is shown even when it is empty. Its text changes each time a window fires, and the layout
 * must not jump.
 * @param {Job} job
 */
function diagnosis(job) {
  if (hasEnded(job) && (job.why === null || job.failure !== null)) return null;
  const tone = job.healthy ? "calm" : "warn";
  return h(
    "div",
    { id: "why" },
    job.why === null
      ? banner("good", "Output", "Nothing holds it up.")
      : banner(tone, "Output", job.why),
  );
}

/** @param {JobData} data */
function figures({ job, graph, throughput }) {
  /** @param {(point: Throughput) => number} rate */
  function pace(rate) {
    const recent = throughput.slice(-PACE_POINTS);
    if (hasEnded(job) || recent.length === 0) return "in all";
    return `${short(recent.reduce((sum, point) => sum + rate(point), 0) / recent.length)} a second lately`;
  }
  const { read = 0, written = 0, late = 0, bad = 0, ahead = 0, missing = 0 } = job.counts ?? {};
  const astray = Object.entries({ late, bad, ahead, missing }).filter(([, count]) => count > 0);
  const { completed, failed } = job.checkpoints;
  const every = graph.checkpoint_interval_ms;
  const cadence = every > 0 ? `one every ${duration(every)}` : "only on request";
  const hosts = new Set(job.tasks.map((task) => task.taskmanager).filter(Boolean)).size;
  return tiles([
    { label: "Rows read", value: tally(read), note: pace((point) => point.read_per_second) },
    {
      label: "Rows written",
      value: tally(written),
      note: pace((point) => point.written_per_second),
    },
    {
      label: "Set aside",
      value: short(late + bad + ahead + missing),
      note:
        astray.map(([kind, count]) => `${short(count)} ${kind}`).join(", ") || "none late or bad",
      tone: astray.length > 0 && "warn",
    },
    {
      label: "Checkpoints",
      value: whole(completed),
      note: failed > 0 ? `${whole(failed)} failed` : cadence,
    },
    { label: "Restarts", value: whole(job.restarts), note: "after a failure" },
    {
      label: "Parallelism",
      value: parallelismOf(job),
      note: `on ${counted(hosts, "TaskManager")}`,
      tone: job.parallelism < job.wanted_parallelism && "warn",
    },
  ]);
}

/** @param {Job} job */
function tasksCard(job) {
  return card(
    "tasks",
    "Tasks",
    null,
    table(job.tasks, [
      ["Task", (task) => `${task.name}[${task.subtask}]`, "wide"],
      ["State", (task) => statePill(task.state)],
      ["TaskManager", (task) => task.taskmanager ?? "–"],
      ["Rows a second", (task) => short(task.rows_per_second), "number"],
      ["Busy", (task) => meter(task.busy)],
      ["Backpressure", (task) => meter(task.backpressured, "warn")],
    ]),
  );
}

/** @param {Checkpoint[]} checkpoints */
function historyCard(checkpoints) {
  /** @param {Checkpoint} one */
  const outcome = ({ path, failure }) =>
    failure ?? (path && h("code.clamp", { title: path }, path));
  return card(
    "checkpoints",
    "Checkpoint history",
    "Those with a path are kept",
    checkpoints.length === 0
      ? nothing("None has been taken yet.")
      : table(checkpoints.toReversed(), [
          ["Id", (one) => one.id, "number"],
          ["Status", (one) => statePill(one.status)],
          ["Triggered", (one) => clock(one.triggered_at_ms)],
          ["Took", (one) => duration(one.duration_ms), "number"],
          ["State", (one) => bytes(one.state_bytes), "number"],
          ["Uploaded", (one) => bytes(one.uploaded_bytes), "number"],
          ["Path or failure", outcome, "wide"],
        ]),
  );
}

/**
 * @param {JobData} data
 * @param {number} nowMs By the JobManager's clock.
 */
export function jobPage(data, nowMs) {
  const plan = h("pre", {}, data.graph.plan);
  return [
    heading(data, nowMs),
    banners(data.job),
    figures(data),
    graphCard(data, nowMs),
    diagnosis(data.job),
    h("div.pair", {}, chartsCard(data, nowMs), recoveriesCard(data)),
    sampleCard(data),
    tasksCard(data.job),
    historyCard(data.checkpoints),
    h("details.card.plan", {}, h("summary", {}, h("h2", {}, "Plan")), plan),
  ];
}

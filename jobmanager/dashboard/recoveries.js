// The timeline of each recovery: lost, noticed, restored, running.

import { h } from "./dom.js";
import { clock, duration, exactClock, whole } from "./format.js";
import { card, nothing } from "./widgets.js";

const LIST = new Intl.ListFormat("en-GB");

/**
 * @param {string} tone
 * @param {string} title
 * @param {number | null} at Null for a step that is yet to come.
 * @param {Child[]} detail
 */
function step(tone, title, at, ...detail) {
  return h(
    "li",
    { class: at === null ? "pending" : tone },
    h("header", {}, h("strong", {}, title), at !== null && h("time.note", {}, exactClock(at))),
    h("div.note", {}, detail),
  );
}

/** @param {Recovery} recovery */
function positionList({ positions, position_count: count }) {
  const several = new Set(positions.map(({ source }) => source)).size > 1;
  const items = positions.map(({ source, partition, position }) => {
    const name = several ? `${source}: ${partition}` : partition;
    return h("li", {}, h("span.clamp", { title: name }, name), h("code", {}, position));
  });
  const hidden = count - positions.length;
  return (
    count > 0 &&
    h("ul.positions", {}, items, hidden > 0 && h("li", {}, `and ${whole(hidden)} more`))
  );
}

/**
 * @param {Recovery} one
 * @param {string} waiting What is said of the first step that has not happened.
 */
function steps(one, waiting) {
  const { last_heard_at_ms: heard, deployed_at_ms: deployed, running_at_ms: running } = one;
  const checkpoint = one.restored_checkpoint;
  const origin = checkpoint === null ? "Started over" : `Restored checkpoint ${checkpoint}`;
  const noticed = one.kind === "takeover" ? "Taken over" : "Noticed";
  const hosts = one.taskmanagers.length > 0 ? ` on ${LIST.format(one.taskmanagers)}` : "";
  return h(
    "ol.steps",
    {},
    heard !== null && step("bad", "Lost", heard, `${one.lost_taskmanager} was last heard.`),
    step("warn", noticed, one.noticed_at_ms, `Because ${one.cause}.`),
    deployed === null && running === null
      ? step("calm", "Restore", null, waiting)
      : step("calm", origin, deployed ?? running, positionList(one)),
    running === null
      ? step("good", "Run", null, deployed !== null && waiting)
      : step("good", "Running", running, `Every task takes rows${hosts}.`),
  );
}

/** @param {Recovery} one */
function titleOf(one) {
  if (one.kind === "takeover") return "A JobManager took over";
  return one.lost_taskmanager === null ? "A task failed" : `${one.lost_taskmanager} was lost`;
}

/**
 * @param {Recovery} one
 * @param {boolean} newest
 * @param {Job} job
 */
function timeline(one, newest, job) {
  const underWay = newest && job.state === "RESTARTING";
  const { needed, free, waiting: lacksSlots } = job.slots;
  const obstacle = lacksSlots
    ? `Waiting for slots: it needs ${needed}, with ${free} free.`
    : "Under way.";
  const outcome =
    one.running_at_ms === null
      ? h("span.pill", { class: underWay && "warn" }, underWay ? "recovering" : "cut short")
      : h("span.pill.good", {}, `back in ${duration(one.running_at_ms - one.noticed_at_ms)}`);
  return h(
    "details.recovery",
    { key: one.noticed_at_ms, open: newest },
    h(
      "summary",
      {},
      h("strong.clamp", {}, titleOf(one)),
      h("time.note", {}, clock(one.noticed_at_ms)),
      outcome,
    ),
    steps(one, underWay ? obstacle : "It did not get this far."),
  );
}

/** @param {JobData} data */
export function recoveriesCard({ job, recoveries }) {
  const timelines = recoveries.toReversed().map((one, index) => timeline(one, index === 0, job));
  return card(
    "recoveries",
    "Recoveries",
    recoveries.length > 1 && "Newest first",
    timelines.length > 0
      ? h("div.timelines", {}, timelines)
      : nothing(
          "Nothing has failed. If a TaskManager is lost, each step of the recovery appears here.",
        ),
  );
}

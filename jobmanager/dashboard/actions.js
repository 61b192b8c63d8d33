// What the user can ask of the cluster.

import { post } from "./api.js";
import { field, openDialog, tick } from "./dialog.js";
import { h } from "./dom.js";
import { counted, duration, words } from "./format.js";

const LOOKS_LIKE_SQL = /^\s*(--[^-]|\/\*|(create|insert|select|set|use|with)\s)/i;

const EXAMPLE = `name: example
sources:
  views:
    connector: generator
    rate: 1000
    columns:
      page_id: {type: string, prefix: page_, min: 1, max: 5}
      user_id: {type: string, prefix: user_, min: 1, max: 10000}
      ts: timestamp
    time: {column: ts}
operators:
  uv:
    input: views
    key_by: [page_id]
    window: {type: sliding, size: 1m, slide: 5s}
    aggregate: {uv: count(distinct user_id)}
sinks:
  out: {input: uv, connector: stdout}
`;

/**
 * @param {FormData} form
 * @param {string} name
 */
const textOf = (form, name) => String(form.get(name) ?? "").trim();

/** @param {string} text A NAME=VALUE on each line. */
function readDefines(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  return Object.fromEntries(
    lines.map((line) => {
      const equals = line.indexOf("=");
      if (equals < 1) throw new Error(`The variable '${line}' is not NAME=VALUE.`);
      return [line.slice(0, equals).trim(), line.slice(equals + 1)];
    }),
  );
}

/** @param {FormData} form */
function readSubmission(form) {
  const text = String(form.get("text"));
  return {
    text,
    file: textOf(form, "file") || (LOOKS_LIKE_SQL.test(text) ? "job.sql" : "job.yaml"),
    defines: readDefines(textOf(form, "defines")),
    parallelism: Number(textOf(form, "parallelism")) || null,
    from: textOf(form, "from"),
    fresh: form.has("fresh"),
    allow_dropped_state: form.has("allow_dropped_state"),
    allow_duplicates: form.has("allow_duplicates"),
  };
}

/**
 * @param {Event} event From a control in the form.
 * @param {string} file
 * @param {string} text
 */
function fillIn(event, file, text) {
  const form = /** @type {HTMLInputElement} */ (event.target).form;
  if (!form) return;
  form.file.value = file;
  form.text.value = text;
}

/** @param {Event} event */
async function loadFile(event) {
  const file = /** @type {HTMLInputElement} */ (event.target).files?.[0];
  if (file) fillIn(event, file.name, await file.text());
}

/** @param {FormData} form */
async function check(form) {
  /** @type {{graph: Graph, notices: string[], state: {operators: Record<string, string>[]} | null}} */
  const { graph, notices, state } = await post("check", readSubmission(form));
  const fates = (state?.operators ?? []).map(
    ({ name, fate, why }) => `state of ${name}: ${words(fate)}${why ? `, ${why}` : ""}`,
  );
  return h(
    "pre",
    {},
    [...notices.map((notice) => `note: ${notice}`), ...fates, graph.plan].join("\n"),
  );
}

/** @param {FormData} form */
async function send(form) {
  const job = await post("jobs", readSubmission(form));
  location.hash = `#/jobs/${job.id}`;
  return null;
}

export function submit() {
  /** @param {Event} event */
  const onclick = (event) => fillIn(event, "example.yaml", EXAMPLE);
  const editor = {
    name: "text",
    rows: 20,
    required: true,
    autofocus: true,
    spellcheck: "false",
    wrap: "off",
  };
  const fields = [
    field("The job, in YAML or SQL", h("textarea", editor)),
    h(
      "div.fields",
      {},
      field(
        "Open a file",
        h("input", { type: "file", accept: ".yaml,.yml,.json,.sql", onchange: loadFile }),
      ),
      h("button.button", { type: "button", onclick }, "Use an example"),
      field(
        "File name",
        h("input", { name: "file", placeholder: "job.yaml or job.sql" }),
        "With a folder, relative paths start there.",
      ),
      field(
        "Variables",
        h("textarea", { name: "defines", rows: 2, placeholder: "NAME=VALUE", spellcheck: "false" }),
      ),
      field(
        "Parallelism",
        h("input", { name: "parallelism", type: "number", min: 1, placeholder: "the job's own" }),
      ),
      field("From a savepoint", h("input", { name: "from", placeholder: "path or URL" })),
      tick("fresh", "Start from nothing, though a job of this name has failed"),
      tick("allow_dropped_state", "Drop state that no longer fits"),
      tick("allow_duplicates", "Allow output to be repeated"),
    ),
  ];
  const choices = [
    { label: "Check", run: check, again: true },
    { label: "Submit", run: send, look: "primary" },
  ];
  openDialog("Submit a job", fields, choices, "editor");
}

/** @param {Job} job */
export function checkpoint(job) {
  async function run() {
    /** @type {Checkpoint} */
    const taken = await post(`jobs/${job.id}/checkpoints`);
    return h(
      "p",
      {},
      `Checkpoint ${taken.id} took ${duration(taken.duration_ms)}, and is committed.`,
    );
  }
  const text = h("p", {}, "This commits the output so far, without waiting for the next one.");
  openDialog("Take a checkpoint", text, [{ label: "Take it", look: "primary", run }]);
}

/** @param {Job} job */
export function savepoint(job) {
  /** @param {FormData} form */
  async function run(form) {
    const route = form.has("stop") ? "stop" : "savepoint";
    const { path } = await post(`jobs/${job.id}/${route}`, { to: textOf(form, "to") });
    return [h("p", {}, "The savepoint is in"), h("pre", {}, path)];
  }
  const fields = [
    field(
      "Folder",
      h("input", { name: "to", placeholder: "savepoints/ in the cluster's storage" }),
      "An absolute path or a URL, as the JobManager sees it.",
    ),
    tick("stop", "Stop the job with it"),
  ];
  openDialog("Take a savepoint", fields, [{ label: "Take it", look: "primary", run }]);
}

/**
 * @param {Job} job
 * @param {Graph} graph
 */
export function rescale(job, graph) {
  /** @param {FormData} form */
  async function run(form) {
    await post(`jobs/${job.id}/rescale`, { parallelism: Number(textOf(form, "parallelism")) });
    return null;
  }
  const input = {
    name: "parallelism",
    type: "number",
    required: true,
    min: 1,
    max: graph.key_groups,
    value: job.wanted_parallelism,
  };
  const hint = `The job keeps its state. The cluster has ${counted(job.slots.free, "free slot")}.`;
  openDialog("Rescale", field("Parallelism", h("input", input), hint), [
    { label: "Rescale", look: "primary", run },
  ]);
}

/** @param {Job} job */
export function cancel(job) {
  const run = () => post(`jobs/${job.id}/cancel`).then(() => null);
  const text = h(
    "p",
    {},
    h("strong", {}, job.name),
    " stops at once, and output since its last checkpoint is discarded. To go on later, stop it with a savepoint instead.",
  );
  openDialog("Cancel the job", text, [{ label: "Cancel the job", look: "danger", run }]);
}

// A few of the latest rows of each sink.

import { h } from "./dom.js";
import { clock } from "./format.js";
import { card, nothing, table } from "./widgets.js";

const TOKEN = /"(?:[^"\\]|\\.)*"?|[[\]{}:,]|[^"[\]{}:,]+/gs;

/** @param {string} json A string loses its quotes. Other values are shown unchanged. */
function textOf(json) {
  try {
    return json.startsWith('"') ? String(JSON.parse(json)) : json;
  } catch {
    return json;
  }
}

/**
 * The JSON of each member of an object, which may have been cut short. JSON.parse would round
 * large integers and decimals, and reorder the columns.
 * @param {string} json
 */
function membersOf(json) {
  /** @type {Map<string, string>} */
  const members = new Map();
  let depth = 0;
  /** @type {string | null} */
  let name = null;
  let text = "";
  for (const [token] of json.matchAll(TOKEN)) {
    if (token === "}" || token === "]") depth--;
    if (depth === 0 || (depth === 1 && token === ",")) [name, text] = [null, ""];
    else if (depth === 1 && token === ":") [name, text] = [textOf(text), ""];
    else text += token;
    if (name !== null) members.set(name, text);
    if (token === "{" || token === "[") depth++;
  }
  return members;
}

/** @param {string | undefined} json */
function cell(json) {
  if (json === undefined) return null;
  const text = textOf(json);
  return h("span.cell.clamp", { class: json === "null" && "note", title: text }, text);
}

/** @param {Sample} sample */
function sampleTable({ rows }) {
  const newest = rows.toReversed().map((row) => ({ at: row.at_ms, members: membersOf(row.json) }));
  const names = new Set(newest.flatMap(({ members }) => [...members.keys()]));
  /** @typedef {(typeof newest)[number]} Row */
  /** @type {[string, (row: Row) => Child, string?][]} */
  const columns = [["At", (row) => clock(row.at), "note"]];
  if (names.delete("$kind")) {
    columns.push(["Change", (row) => cell(row.members.get("$kind") ?? "+I")]);
  }
  for (const name of names) columns.push([name, (row) => cell(row.members.get(name))]);
  return table(newest, columns);
}

/** @param {JobData} data */
export function sampleCard({ samples }) {
  return card(
    "sample",
    "Recent output",
    "A sample, taken before the rows are committed",
    samples.map((sample) => [
      samples.length > 1 && h("h3", {}, sample.sink),
      sample.rows.length > 0 ? sampleTable(sample) : nothing(`No row of ${sample.sink} to show.`),
    ]),
  );
}

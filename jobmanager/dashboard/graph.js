// The live graph of a job. Only sources and sinks are drawn differently from other nodes.

import { h, redraw } from "./dom.js";
import { bytes, delay, eventTime, percent, short, whole, words } from "./format.js";
import { NODE_HEIGHT, NODE_WIDTH, layOut } from "./layout.js";
import { card, table } from "./widgets.js";

const BACKPRESSURED = 0.1; // The share of time from which backpressure is pointed out.
const SMALLEST_SCALE = 0.62;
const PAGE_WIDTH = 1360;
const PAGE_MARGINS = 106;

/** @type {string | null} */
let selected = null;

/** @param {GraphInput} input */
function edgeLabel({ aside, side, partitioning, keys }) {
  const hash = keys.length > 0 ? `by ${keys.join(", ")}` : "all to one";
  const way = { HASH: hash, ROUND_ROBIN: "in turn" }[partitioning];
  return [side, aside && `${aside} rows`, way].filter(Boolean).join(" · ");
}

/**
 * Curves between columns, and straight runs through them.
 * @param {[number, number][]} points
 */
function pathThrough(points) {
  const steps = points.slice(1).map(([x, y], index) => {
    const [fromX, fromY] = points[index];
    const middle = (fromX + x) / 2;
    return `C${middle},${fromY} ${middle},${y} ${x},${y}`;
  });
  return `M${points[0]} ${steps.join(" ")}`;
}

/**
 * @param {import("./layout.js").Edge} edge
 * @param {Operator | undefined} from
 */
function edgeLine({ input, points }, from) {
  const rate = input.aside ? 0 : (from?.rows_out_per_second ?? 0);
  const [x, y] = points[points.length - 1];
  const d = pathThrough(points);
  return h(
    "g.edge",
    { class: input.aside ? "aside" : (from?.backpressured ?? 0) >= BACKPRESSURED && "held" },
    h("path.bed", { d }),
    rate > 0 && h("path.flow", { d }),
    h("path.head", { d: `M${x - 8},${y - 5} l8,5 l-8,5z` }),
  );
}

/** @param {import("./layout.js").Edge} edge */
function edgeTag({ input, points }) {
  const text = edgeLabel(input);
  const [[fromX, fromY], [x, y]] = points.slice(-2);
  const style = { left: `${(fromX + x) / 2 - 3}px`, top: `${(fromY + y) / 2}px` };
  return text && h("span.edge-tag.clamp", { style, title: text }, text);
}

/**
 * @param {string} label
 * @param {Child} value
 */
const fact = (label, value) => h("span.fact", {}, h("span.note", {}, label), h("span", {}, value));

/**
 * @param {Operator} live
 * @param {number} nowMs
 */
function nodeFigures(live, nowMs) {
  const isSink = live.kind === "sink";
  const isSource = live.kind === "source";
  const held = live.backpressured >= BACKPRESSURED;
  return [
    h(
      "span.rates",
      {},
      !isSource && h("span", {}, h("b", {}, short(live.rows_in_per_second)), " in/s"),
      !isSink && h("span", {}, h("b", {}, short(live.rows_out_per_second)), " out/s"),
      live.lag_rows !== null && h("span", {}, h("b", {}, short(live.lag_rows)), " lag"),
    ),
    isSink
      ? fact("rows written", whole(live.counts?.written ?? 0))
      : fact("watermark", delay(live.watermark, nowMs)),
    h(
      "span.fact",
      {},
      h("span.note", {}, `busy ${percent(live.busy)}`),
      h("span", { class: held ? "warn" : "note" }, `backpressure ${percent(live.backpressured)}`),
    ),
    h(
      "span.load",
      {},
      h("i", { style: { width: percent(live.busy) } }),
      h("i.warn", { style: { width: percent(live.backpressured) } }),
    ),
  ];
}

/**
 * @param {GraphNode} node
 * @param {import("./layout.js").Box} box
 * @param {Operator | undefined} live
 * @param {number} nowMs
 */
function nodeBox(node, box, live, nowMs) {
  const kind = live?.kind ?? "operator";
  const props = {
    type: "button",
    class: kind === "source" || kind === "sink" ? kind : "inner",
    "aria-expanded": String(selected === node.name),
    style: {
      left: `${box.x}px`,
      top: `${box.y - NODE_HEIGHT / 2}px`,
      width: `${NODE_WIDTH}px`,
      height: `${NODE_HEIGHT}px`,
    },
    onclick() {
      selected = selected === node.name ? null : node.name;
      redraw();
    },
  };
  return h(
    "button.node",
    props,
    h(
      "span.node-head",
      {},
      h("strong.clamp", { title: node.name }, node.name),
      h("span.kind", {}, `${words(kind)} ×${node.parallelism}`),
    ),
    h("span.note.clamp", { title: node.description[0] }, node.description[0]),
    live && nodeFigures(live, nowMs),
  );
}

/** @param {Operator} live */
function splitTable(live) {
  const hidden = live.split_count - live.splits.length;
  return h(
    "div",
    {},
    table(live.splits, [
      ["Partition", (split) => split.name, "wide"],
      ["Activity", (split) => words(split.activity)],
      ["Position", (split) => split.position, "number"],
      ["Lag", (split) => (split.lag_rows === null ? "–" : whole(split.lag_rows)), "number"],
      ["Watermark", (split) => eventTime(split.watermark), "number"],
    ]),
    hidden > 0 && h("p.note", {}, `and ${whole(hidden)} more, which are further ahead`),
  );
}

/**
 * @param {GraphNode} node
 * @param {Operator} live
 */
function inspector(node, live) {
  const next = live.next_window;
  return h(
    "div.inspector",
    {},
    h(
      "div",
      {},
      h("h3", {}, node.name),
      h("pre", {}, node.description.join("\n")),
      fact("Runs in task", node.task),
      fact("Rows since the last restart", `${whole(live.rows_in)} in, ${whole(live.rows_out)} out`),
      fact("Watermark", eventTime(live.watermark)),
      next && fact("Next window ends", eventTime(next.end_ms)),
      fact("State in memory", bytes(live.state_memory_bytes)),
    ),
    live.splits.length > 0 && splitTable(live),
  );
}

/**
 * @param {JobData} data
 * @param {number} nowMs
 */
export function graphCard({ job, graph }, nowMs) {
  if (graph.nodes.length === 0) return null;
  const { boxes, edges, width, height } = layOut(graph.nodes);
  const live = new Map(job.operators.map((operator) => [operator.name, operator]));
  const room = Math.min(document.documentElement.clientWidth, PAGE_WIDTH) - PAGE_MARGINS;
  const scale = Math.max(Math.min(room / width, 1), SMALLEST_SCALE);
  const chosen = graph.nodes.find((node) => node.name === selected);
  const chosenLive = chosen && live.get(chosen.name);
  return card(
    "graph",
    "Operators",
    "Choose one for its details",
    h(
      "div.canvas",
      {},
      h(
        "div.drawing",
        { style: { width: `${width}px`, height: `${height}px`, zoom: scale } },
        h(
          "svg",
          { width, height, "aria-hidden": "true" },
          edges.map((edge) => edgeLine(edge, live.get(edge.input.from))),
        ),
        graph.nodes.map((node, index) => nodeBox(node, boxes[index], live.get(node.name), nowMs)),
        edges.map(edgeTag),
      ),
    ),
    chosen && chosenLive && inspector(chosen, chosenLive),
  );
}

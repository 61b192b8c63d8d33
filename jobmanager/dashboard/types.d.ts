// What /api/v1 answers, as far as the page uses it. Only the type checker reads this file.

interface JobManagerInfo {
  version: string;
  now_ms: number;
  storage: string;
  leads: boolean;
  leader: string | null;
  leader_url: string | null;
  trouble: string | null;
}

interface TaskManager {
  id: string;
  address: string;
  pid: number;
  slots: number;
  free_slots: number;
  memory_bytes: number;
  state_memory_bytes: number;
  silent_ms: number;
}

type Counts = Record<"read" | "written" | "late" | "bad" | "ahead" | "missing", number>;

interface Job {
  id: string;
  name: string;
  state: string;
  healthy: boolean;
  why: string | null;
  failure: string | null;
  parallelism: number;
  wanted_parallelism: number;
  submitted_at_ms: number;
  ended_at_ms: number | null;
  restarts: number;
  recent_restarts: { at_ms: number; lost_taskmanager: string | null }[];
  savepoint: string | null;
  checkpoints: { completed: number; failed: number; latest: number | null };
  slots: { needed: number; free: number; waiting: boolean };
  counts: Counts | null;
  warnings: string[];
  tasks: Task[];
  operators: Operator[];
}

interface Task {
  name: string;
  subtask: number;
  state: string;
  taskmanager: string | null;
  rows_per_second: number;
  busy: number;
  backpressured: number;
}

interface Operator {
  name: string;
  kind: string;
  rows_in: number;
  rows_out: number;
  rows_in_per_second: number;
  rows_out_per_second: number;
  busy: number;
  backpressured: number;
  watermark: number | null;
  lag_rows: number | null;
  state_memory_bytes: number;
  next_window: { start_ms: number; end_ms: number } | null;
  counts: Counts | null;
  split_count: number;
  splits: Split[];
}

interface Split {
  name: string;
  activity: string;
  watermark: number | null;
  position: string;
  lag_rows: number | null;
}

interface Graph {
  name: string;
  key_groups: number;
  checkpoint_interval_ms: number;
  nodes: GraphNode[];
  plan: string;
}

interface GraphNode {
  name: string;
  task: string;
  parallelism: number;
  description: string[];
  inputs: GraphInput[];
}

interface GraphInput {
  from: string;
  aside: string | null;
  side: string | null;
  partitioning: string;
  keys: string[];
}

interface Checkpoint {
  id: number;
  status: string;
  path: string | null;
  triggered_at_ms: number;
  duration_ms: number;
  state_bytes: number;
  uploaded_bytes: number;
  failure: string | null;
}

interface Throughput {
  at_ms: number;
  read_per_second: number;
  written_per_second: number;
  lag_rows: number | null;
}

interface Recovery {
  kind: "restart" | "takeover";
  cause: string;
  lost_taskmanager: string | null;
  last_heard_at_ms: number | null;
  noticed_at_ms: number;
  deployed_at_ms: number | null;
  running_at_ms: number | null;
  restored_checkpoint: number | null;
  taskmanagers: string[];
  positions: { source: string; partition: string; position: string }[];
  position_count: number;
}

interface Sample {
  sink: string;
  rows: { at_ms: number; json: string; cut: boolean }[];
}

/** All that the page of one job shows. */
interface JobData {
  job: Job;
  graph: Graph;
  throughput: Throughput[];
  checkpoints: Checkpoint[];
  recoveries: Recovery[];
  samples: Sample[];
}

/** A virtual element; see dom.js. */
interface View {
  tag: string;
  props: Record<string, unknown>;
  children: (View | string)[];
}

type Child = View | string | number | false | null | undefined | Child[];

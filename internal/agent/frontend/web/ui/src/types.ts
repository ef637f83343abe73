// What the API sends. The Go types of the same names explain the fields. They are in
// internal/agent/frontend/viewmodel, agent/team, internal/guard/activity and internal/guard/remedy.

export type Option = { label: string; detail?: string };
export type Home = { name: string; modes: Option[]; models: Option[]; presets: string[] };
export type Listed = { id: string; title: string; status: string; modified: string; origin?: string; detail?: string };
export type Usage = { inputTokens: number; outputTokens: number; cacheReadTokens?: number; cacheWriteTokens?: number };
export type State = "waiting" | "running" | "done" | "failed" | "refused";

export type Call = {
  id: string;
  name: string;
  subject?: string;
  state: State;
  output?: string;
  diff?: string;
  added?: number;
  removed?: number;
  conflict?: { summary: string; diff?: string };
  todos?: { content: string; status: string }[];
  plan?: string;
  millis?: number;
};

export type Change = { path: string; diff: string };
export type Job = { id: string; command: string };

export type Item = {
  index: number;
  rev: number;
  kind: "user" | "answer" | "reasoning" | "tool" | "notice" | "info" | "problem" | "withdrawn" | "unsent" | "command" | "changes";
  text?: string;
  topic?: string;
  streaming?: boolean;
  call?: Call;
  changes?: Change[];
  boundary?: number;
};

export type Ask = { id: string; title: string; text?: string; call?: Call; options?: Option[]; many?: boolean };

export type Update = {
  id: string;
  rev: number;
  title: string;
  actor: string;
  model: string;
  mode: string;
  preset: string;
  planning: boolean;
  usage: Usage;
  cost: string;
  context: number;
  window: number;
  running: boolean;
  unfinished: boolean;
  queued?: string[];
  subagents?: string[];
  jobs?: Job[];
  ask?: Ask;
  items?: Item[];
};

export type Span = { name: string; subject?: string; start: number; end: number; state?: State };
export type Step = {
  turn: number;
  step: number;
  start: number;
  firstToken: number;
  replied: number;
  end: number;
  input?: Span[];
  tools?: Span[];
  attempts: Span[];
  usage: Usage;
  request: number;
};

export type Remedy = { id: string; title: string; takenBack?: boolean };
export type Row = {
  key: string;
  time: string;
  actor: string;
  program?: string;
  refused?: boolean;
  verb: string;
  path: string;
  files: number;
  other?: string;
  others?: string[];
  outlook?: string;
  remedy?: Remedy;
};
export type Actor = { name: string; title?: string; saves: number; refusals: number; last: string; files: string[] };
export type Contested = { path: string; actors: string[]; saves: number; refusals: number };
export type Snapshot = {
  version: number;
  mounted: boolean;
  partial?: boolean;
  rows?: Row[];
  total: number;
  changes: number;
  skipped: number;
  newer: string;
  older: string;
  oldest: string;
  waiting?: Row[];
  latest?: Remedy;
  actors?: Actor[];
  contested?: Contested[];
};
export type Request = { action: string; command?: string };
export type Offer = { label: string; request: Request };
export type Detail = {
  diff: string;
  summary: string;
  refused?: string;
  files?: { verb: string; path: string }[];
  offers?: Offer[];
  problem?: string;
};
export type Preview = {
  request: Request;
  title: string;
  digest: string;
  items?: { verb: string; name: string; diff?: string }[];
  nothing?: string;
  leftAlone?: string[];
};
export type Done = { id?: string; title: string; lines: string[] };

export type Status = {
  name: string;
  task: string;
  session: string;
  state: string;
  activity?: string;
  answer?: string;
  error?: string;
  steps: number;
  refused: number;
  milliseconds: number;
  changes: Change[] | null;
  commits?: string[];
};
export type Team = { running: boolean; agents?: Status[]; error?: string };

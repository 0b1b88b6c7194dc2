import { asCommands, asFields, type Wording } from "../../core/hints/actions.ts";
import { snakeCase } from "../routing/snake.ts";

const pathOf = (kind: string, id?: string) => `/v1/${kind}/${id ? encodeURIComponent(id) : "{id}"}`;
const post = (session: string | undefined, rest: string, body?: object | "") =>
  `POST ${pathOf("sessions", session)}/${rest}${body ? ` ${JSON.stringify(body)}` : ""}`;
const decide = (session: string, action: string, content?: string) =>
  post(session, "events", { type: "approval", data: { elicitation_id: "ID", action, content } });

const terminalOnly = {
  ...asCommands("path", "exec", "commit", "forceArchive", "import", "listTranscripts", "export", "gc", "previewGc"),
  ...asCommands("listAgents", "trust", "startWorker", "here", "network", "noExtension", "attach"),
  ...asCommands("markdown", "keepSecrets", "dir", "claude", "codex", "signInToMcp"),
};

/** Next steps as routes and the fields of their bodies. */
export const apiWording: Required<Wording> = {
  ...asFields((field) => field.replace(/^\w+/, (key) => `"${snakeCase(key)}"`)),
  ...terminalOnly,
  start: "POST /v1/sessions",
  prompt: (session, content = "…") => post(session, "events", { type: "message", data: { content } }),
  resume: (session) => post(session, "resume"),
  resumeRace: (race) => `POST ${pathOf("races", race)}/resume`,
  stop: (session) => post(session, "events", { type: "interrupt" }),
  approve: (session) => decide(session, "accept"),
  deny: (session) => decide(session, "decline"),
  answer: (session) => decide(session, "accept", "…"),
  compact: post(undefined, "events", { type: "compact" }),
  fork: (session, at) => post(session, "fork", at && { at }),
  forkAndPrompt: (session) => post(session, "fork", { prompt: "…" }),
  rewind: (session) => post(session, "rewind", { to: "REF" }),
  list: "GET /v1/sessions",
  listAll: "GET /v1/sessions",
  show: (session) => `GET ${pathOf("sessions", session)}/entries`,
  diff: (session) => `GET ${pathOf("sessions", session)}/diff`,
  merge: (session) => post(session, "merge"),
  sync: (session, from) => post(session, "sync", from && { from }),
  push: (session) => post(session, "push"),
  pullRequest: (session) => post(session, "pull-request"),
  resolve: (session) => `${post(session, "resolve", { paths: ["PATH"], take: "session" })} (or "base")`,
  remove: "DELETE /v1/sessions/{id}",
  forceRemove: (session) => `DELETE ${pathOf("sessions", session)}?force=true`,
  undoRemove: (removed, name) => post(removed, "undelete", name && { name }),
  listTasks: "GET /v1/tasks",
  startTask: (task) => `POST ${pathOf("tasks", task)}/sessions`,
  undoRemoveTask: (task) => `POST ${pathOf("tasks", task)}/undelete`,
  model: '"model_override" ("model" for a task or a race)',
  agent: '"agent_id"',
  overwrite: `a dry run's overwrites as "confirmed"`,
  from: '"session_id"',
};

/** Next steps as the board's controls. The server words them, because warnings and failures reach the board as text. */
export const boardWording: Required<Wording> = {
  ...terminalOnly,
  // The board offers Undo only just after a deletion.
  ...asCommands("undoRemove", "undoRemoveTask", "compact", "base", "withChanges", "maxTurns", "maxCost"),
  ...asCommands("at", "before", "overwrite", "from"),
  start: "“New session”",
  prompt: (_, text) => (text ? `“Send” the message "${text}"` : "“Send”"),
  resume: "“Resume”",
  resumeRace: "“Resume”",
  stop: "“Stop”",
  approve: "“Approve”",
  deny: "“Deny”",
  answer: "“Answer”",
  fork: (_, at) => (at && at !== "REF" ? null : "“Fork”"),
  forkAndPrompt: "“Fork”",
  rewind: "“Rewind”",
  list: "the “Sessions” page",
  listAll: "the “Sessions” page",
  show: "the “Chat” tab",
  diff: "the “Changes” tab",
  merge: "“Merge”",
  sync: (_, from) => (from ? `“Sync with a branch” (${from})` : "“Sync”"),
  push: "“Only push”",
  pullRequest: "“Pull request”",
  remote: "“Remote”",
  branch: "“Branch”",
  fromAnyone: "“Include people who cannot write there”",
  resolve: "the buttons on the “Changes” tab",
  remove: "“Delete”",
  forceRemove: "“Delete”",
  listTasks: "the “Board” page",
  startTask: "“Start session”",
  model: "“Change agent or model”",
  agent: "“Change agent or model”",
  steer: "“Steer”",
  ignoreBlockers: "“Send anyway”",
  force: "“Take those back too”",
  undo: "“Undo”",
  message: "“Commit message”",
  squash: "“Squash into one commit”",
  noCommit: "“Leave it staged in my checkout”",
  noVerify: "“Skip the hooks”",
  allowMarkers: "“Accept lines that look like conflict markers”",
  allowSecrets: "“Accept files that hold a secret”",
  check: 'the “Check” field with "npm test"',
};

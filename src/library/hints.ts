import { asFields, type Wording } from "../core/hints/actions.ts";

const quoted = (text: string) => JSON.stringify(text);

/** Next steps as methods and their options. */
export const libraryWording: Wording = {
  start: "offshoot.createSession()",
  prompt: (_, text = "…") => `session.prompt(${quoted(text)})`,
  resume: "session.resume()",
  resumeRace: (race) => `offshoot.resumeRace(${quoted(race)})`,
  stop: "session.stop()",
  approve: "session.approve()",
  deny: "session.deny()",
  answer: 'session.answer("…")',
  compact: "session.compact()",
  fork: (_, at) => `session.fork(${at ? `{ at: ${quoted(at)} }` : ""})`,
  forkAndPrompt: "session.fork()",
  rewind: "session.rewind({ to })",
  list: "offshoot.listSessions()",
  listAll: "offshoot.listSessions()",
  show: "session.entries()",
  diff: "session.diff()",
  path: "session.path()",
  exec: (_, command = "…") => `session.exec(${quoted(command)})`,
  commit: "session.commit()",
  merge: "session.merge()",
  sync: (_, from) => `session.sync(${from ? `{ from: ${quoted(from)} }` : ""})`,
  resolve: "session.resolve({ paths, take })",
  forceArchive: "session.archive({ force: true })",
  remove: "session.remove()",
  forceRemove: "session.remove({ force: true })",
  undoRemove: (removed, name) => `offshoot.undoRemove(${quoted(removed)}${name ? ", { name }" : ""})`,
  listTasks: "offshoot.tasks.list()",
  startTask: (task) => `offshoot.tasks.start(${task})`,
  undoRemoveTask: (task) => `offshoot.tasks.undoRemove(${task})`,
  import: "offshoot.importSession()",
  listTranscripts: "offshoot.findTranscripts()",
  export: "session.export()",
  gc: "offshoot.gc()",
  previewGc: "offshoot.gc({ dryRun: true })",
  trust: "offshoot.trust(repo)",
  startWorker: "startWorker()",
  // `offshoot.listAgents()` leaves out the broken files, which are what a hint sends its reader to see.
  listAgents: null,

  ...asFields((field) => `{ ${field} }`),
  steer: "session.steer()",
  overwrite: "a dry run's overwrites as { confirmed }",
} satisfies Required<Wording>;

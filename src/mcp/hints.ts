import type { Wording } from "../core/hints/actions.ts";

/** Next steps as tools. Most act only on the session that the server is on, which is `current`. */
export function mcpWording(current?: string): Wording {
  const own = (words: string) => (session?: string) => (!session || session === current ? words : null);
  return {
    fork: (session, at) => own(`the fork tool${at ? ` (at: ${at})` : ""}`)(session),
    rewind: own("the rewind tool"),
    list: "the sessions tool",
    listAll: "the sessions tool",
    show: (session) => (session === current ? "the log tool" : "the transcript tool"),
    diff: own("the diff tool"),
    path: own("your sandbox"),
    exec: (session, command) => (command ? own(`the bash tool (${command})`)(session) : null),
    commit: own("the commit tool"),
    sync: (session, from) => (from ? null : own("the sync tool")(session)),
    message: "the commit tool",
    dir: "'--dir FOLDER'",
    // The merge tool is there only if the user has allowed it, and is never an agent's own choice.
    merge: null,
  };
}

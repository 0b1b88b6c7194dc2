import { asCommands, type Wording } from "../../core/hints/actions.ts";

/** Next steps as slash commands, which act on the `current` session, and as the flags that the chat starts with. */
export function chatWording(current: () => string | undefined): Wording {
  const own = (words: string) => (session?: string) => (!session || session === current() ? words : null);
  return {
    start: "/new",
    prompt: (session, text) => own(text ? `send "${text}"` : "a new message")(session),
    compact: "/compact",
    fork: (session, at) => (at && at !== "REF" ? null : own("/fork")(session)),
    rewind: own("/rewind"),
    list: "/resume",
    diff: own("/diff"),
    merge: own("/merge"),
    model: "/model",
    undo: "/rewind undo",
    message: "/merge MESSAGE",
    here: "--here",
    base: "--base",
    withChanges: "--with-changes",
    agent: "--agent",
    network: "--network",
    ...asCommands("resume", "resumeRace", "stop", "approve", "deny", "answer", "forkAndPrompt", "listAll", "show"),
    ...asCommands("path", "exec", "commit", "sync", "resolve", "forceArchive", "remove", "forceRemove", "undoRemove"),
    ...asCommands("listTasks", "startTask", "undoRemoveTask", "import", "listTranscripts", "export", "gc", "previewGc"),
    ...asCommands("listAgents", "trust", "startWorker", "noExtension", "maxTurns", "maxCost", "steer", "at", "before"),
    ...asCommands("force", "overwrite", "squash", "noCommit", "noVerify", "allowMarkers", "allowSecrets", "from"),
    ...asCommands("check", "markdown", "keepSecrets", "attach", "dir"),
  };
}

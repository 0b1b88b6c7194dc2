import type { Wording } from "../../core/hints/actions.ts";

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
    commit: own("/commit"),
    merge: own("/merge"),
    sync: (session, from) => own(from ? `/sync ${from}` : "/sync")(session),
    push: own("/push"),
    pullRequest: own("/pr"),
    model: "/model",
    undo: "/rewind undo",
    message: "/merge MESSAGE",
    here: "--here",
    base: "--base",
    withChanges: "--with-changes",
    agent: "/agent",
    network: "--network",
  };
}

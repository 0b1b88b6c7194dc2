// Compiled, and never run: an event and its answer follow from the event's name.
import type { Extension } from "offshoot";

export const typed: Extension = (api) => {
  api.on("input", ({ text }) => ({ action: "transform", text: text.trim() }));
  api.on("input", async () => ({ action: "handled" }));
  api.on("input", () => ({ action: "handled" }));
  api.on("context", async ({ messages }) => ({ messages: messages.slice(-9) }));
  api.on("session_before_fork", ({ position }) => {
    if (position === "at") return { cancel: true };
    return undefined;
  });
  api.on("message_end", ({ entry }) => entry.createdAt.startsWith("2"));
  api.registerCommand("fresh", {
    handler: (args, ctx) => ctx.newSession({ withSession: (next) => next.sendUserMessage(args) }),
  });

  // @ts-expect-error There is no such event.
  api.on("tool_calls", () => {});
  // @ts-expect-error A turn has no tool.
  api.on("turn_end", ({ toolName }) => toolName);
  // @ts-expect-error A call is blocked, and not cancelled.
  api.on("tool_call", () => ({ cancel: true }));
  // @ts-expect-error Only a command can replace the session.
  api.on("agent_end", (_, ctx) => ctx.newSession());
};

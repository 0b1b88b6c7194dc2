import { z } from "zod";
import { masksIn } from "../core/secrets/masking.ts";
import { plural } from "../core/text/text.ts";
import { namesForModel } from "../exec/commands/files.ts";
import type { CommandResult } from "../exec/commands/options.ts";
import { defineSandboxTool } from "./sandbox-tool.ts";

export const defaultTimeoutSeconds = 120;
export const maxTimeoutSeconds = 3600;

const maskInCommand =
  "[The command had a mask in it, which was taken as plain text. To get the secret, use its variable.]";

export const bash = defineSandboxTool({
  name: "bash",
  description: [
    "Runs a shell command, and gives its output (stdout and stderr together) and any exit code but 0.",
    "Each call starts a new shell in the sandbox's folder: cd and variables do not carry over.",
    "There is no terminal and no input, so pass the flags that skip prompts and watch modes.",
    "Whatever a command starts is ended when its shell exits, even with & or nohup.",
    "For a server or a watcher set background, and listen on $PORT.",
    "Long output is cut in the middle and saved, so there is no need to pipe it through head or tail.",
    "In all results a secret's value shows as the mask [secret:NAME:…]. Commands get the real one: use $NAME, after",
    "loading its .env file if it is from one.",
    "To look at, search or change files, prefer the tools made for that.",
  ].join(" "),
  schema: z.object({
    command: z.string().min(1).describe("The command, as for bash -c. It may have many lines."),
    timeout: z
      .number()
      .min(0)
      .optional()
      .describe(`Seconds until it is ended: ${defaultTimeoutSeconds} unless given, at most ${maxTimeoutSeconds}.`),
    background: z
      .boolean()
      .optional()
      .describe("Return soon and leave it running, with no time limit. The result says where its log is."),
  }),
  files: "any",
  async handler({ command, timeout, background }, { sandbox, signal, idempotencyKey: id, onOutput }) {
    const seconds = Math.min(timeout || defaultTimeoutSeconds, maxTimeoutSeconds);
    const result = await sandbox.run(command, { id, timeoutMs: seconds * 1000, background, signal, onOutput });
    const parts = [
      result.output.trimEnd(),
      footnote(result, id, seconds),
      masksIn(command).length > 0 && maskInCommand,
    ];
    return {
      text: parts.filter(Boolean).join("\n") || "[No output.]",
      isError: result.ending !== "running" && result.exitCode !== 0,
      keepLog: result.cut,
    };
  },
});

function footnote({ ending, exitCode }: CommandResult, id: string, seconds: number): string {
  switch (ending) {
    case "exited":
      return exitCode === 0 ? "" : `[Exit code ${exitCode}.]`;
    case "timed_out":
      return `[Timed out after ${plural(seconds, "second")}, and was ended. Give it a longer timeout, or set background if it is meant to keep running.]`;
    case "stopped":
      return "[Stopped before it finished.]";
    case "running": {
      const { log, stop } = namesForModel(id);
      return `[Running in the background. Its output goes to ${log}\nTo end it, run: echo > "${stop}"]`;
    }
  }
}

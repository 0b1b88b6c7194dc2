import { getSystemErrorMap } from "node:util";
import type { Schema } from "../core/schema.ts";
import type { SandboxAccess } from "../sandbox/access.ts";
import type { HandledTool } from "./tool.ts";

/** Like `defineTool`, for a tool whose errors may come from the system or from git, which name absolute paths. */
export function defineSandboxTool<Arguments extends Schema>(tool: HandledTool<Arguments>): HandledTool<Arguments> {
  return {
    ...tool,
    handler: (args, context) =>
      tool.handler(args, context).catch((error: unknown) => {
        if (error instanceof Error) hidePaths(error, context.sandbox);
        throw error;
      }),
  };
}

const plainCauses: Record<string, string> = {
  EEXIST: "A part of that path is a file, not a folder.",
  ENOTDIR: "A part of that path is a file, not a folder.",
  ELOOP: "That path leads through a loop of symlinks.",
  EACCES: "Permission to that path is denied. Look at its mode with ls -l.",
  ENOSPC: "The disk is full, and the file is unchanged. Free some space or tell the user.",
};

/** Changes the error in place, so that its class and code still say what happened. */
function hidePaths(error: NodeJS.ErrnoException, { folder, outputFolder }: SandboxAccess): void {
  const [code, meaning] = getSystemErrorMap().get(error.errno ?? 0) ?? [];
  const message = code
    ? (plainCauses[code] ?? `The system refused: ${meaning}.`)
    : error.message.replaceAll(outputFolder, "$OFFSHOOT_OUTPUT").replaceAll(folder, ".");
  if (message !== error.message) error.message = message;
}

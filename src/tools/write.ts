import { readFile } from "node:fs/promises";
import { z } from "zod";
import { masksIn } from "../core/secrets/masking.ts";
import { formatBytes } from "../core/text/text.ts";
import { refuseNewMasks } from "./files/masks.ts";
import { locateToWrite, requireFile, statIfThere } from "./files/paths.ts";
import { saveFile } from "./files/save.ts";
import { defineSandboxTool } from "./sandbox-tool.ts";

export const write = defineSandboxTool({
  name: "write",
  description:
    "Creates a file, with any missing folders, or replaces all of an existing one. To change part of a file, use edit.",
  schema: z.object({
    path: z.string().min(1).describe("Relative to the sandbox's folder."),
    content: z.string().describe("The whole file, exactly as it should be."),
  }),
  files: "writes",
  async handler({ path, content }, { sandbox }) {
    const { real, name } = await locateToWrite(sandbox, path);
    const before = await statIfThere(real);
    if (before) requireFile(name, before);
    if (masksIn(content).length > 0) refuseNewMasks(name, before ? await readFile(real, "utf8") : "", content);
    const bytes = Buffer.from(content);
    await saveFile(sandbox, real, bytes, before);
    return `${before ? "Replaced" : "Created"} ${name} (${formatBytes(bytes.length)}).`;
  },
});

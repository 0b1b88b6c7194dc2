// The built-in tools, offered unchanged. Each call is stored as an entry, and the loop runs it.
import { hasChanges } from "../../core/file-changes.ts";
import { fromOffshoot } from "../../core/repair/wording.ts";
import type { OnEvent } from "../../loop/events.ts";
import { builtinTools } from "../../tools/builtin.ts";
import type { Tool } from "../../tools/tool.ts";
import type { McpTool } from "../tool.ts";
import { howToReview } from "../wording.ts";

export function fileTools(): McpTool[] {
  /** The sessions whose client has been told, after its first change, how the user reviews the work. */
  const changed = new Set<string>();
  const offer = ({ name, description, schema, files }: Tool): McpTool => ({
    name,
    schema,
    description: `${description} It works in the sandbox of your session's branch, not in the user's checkout.`,
    effect: files === "reads" ? "reads" : "overwrites",
    isOpenWorld: files === "any" || undefined,
    async run(args, { mcpSession, session, client, signal, onOutput }) {
      const onEvent: OnEvent = (event) => event.type === "tool_output" && onOutput(event.delta);
      const result = await mcpSession.call({ client, tool: name, args }, signal, onEvent);
      const parts = [result.text];
      if (result.status === "interrupted")
        parts.push(fromOffshoot("The user stopped this call. Ask before you repeat it."));
      else if (hasChanges(result) && !changed.has(session.id)) {
        changed.add(session.id);
        parts.push(fromOffshoot(`Checkpointed, as every change is. ${howToReview(session.name)}.`));
      }
      return { text: parts.join("\n\n"), isError: result.status !== "ok", attachments: result.attachments };
    },
  });
  return builtinTools.filter((tool) => !tool.question).map(offer);
}

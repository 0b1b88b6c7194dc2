// The SDK refuses a whole list for one bad tool, and a provider a whole request for one bad schema. So each tool is
// checked by itself, before the SDK reads the list.
import type { JSONRPCMessage } from "@modelcontextprotocol/client";
import { z } from "zod";
import { getString } from "../../core/text/json.ts";
import { clip } from "../../core/text/text.ts";

const typeName = z.enum(["object", "array", "string", "number", "integer", "boolean", "null"]);
const subschema: z.ZodType = z.lazy(() => z.union([z.boolean(), schema]));
const list = z.array(subschema).optional();
const byName = z.record(z.string(), subschema).optional();

/** The keywords that give a schema its shape. Any others are left to the provider. */
const schema = z.looseObject({
  type: z.union([typeName, z.array(typeName)]).optional(),
  required: z.array(z.string()).optional(),
  enum: z.array(z.unknown()).optional(),
  items: z.union([subschema, list]).optional(),
  additionalProperties: subschema.optional(),
  ...{ properties: byName, $defs: byName, definitions: byName, anyOf: list, oneOf: list, allOf: list },
});

const optionalText = z.string().optional().catch(undefined);

/** Only what we use is kept, so a fault in any other field costs nothing. */
const usableTool = z.object({
  name: z.string().min(1),
  title: optionalText,
  description: optionalText,
  inputSchema: schema.extend({ type: z.literal("object") }),
  annotations: z.object({ readOnlyHint: z.boolean() }).optional().catch(undefined),
});

/** If the message is a page of tools, gives it without those that cannot be used, and reports each of them. */
export function withUsableTools(message: JSONRPCMessage, report: (problem: string) => void): JSONRPCMessage {
  if (!("result" in message) || !Array.isArray(message.result.tools)) return message;
  const tools = message.result.tools.flatMap((tool: unknown) => {
    const { data, error } = usableTool.safeParse(tool);
    // The schema goes on as it came, since parsing changes the order of its keys.
    if (data) return { ...data, inputSchema: Object(tool).inputSchema };
    const name = getString(tool, "name");
    const where = clip(error.issues[0]?.path.join(".") || "definition", 200);
    report(`${name ? `the tool '${clip(name, 80)}'` : "a tool"}, whose '${where}' is not valid`);
    return [];
  });
  return { ...message, result: { ...message.result, tools, nextCursor: message.result.nextCursor ?? undefined } };
}

import { z } from "zod";
import { version } from "../../package.ts";
import type { Route } from "./route.ts";
import { ErrorReply } from "./wire.ts";

type JsonSchema = z.core.JSONSchema.JSONSchema;

/** The OpenAPI 3.1 document of `routes`, from the schemas that check their requests. */
export function openApiOf(routes: readonly Route[]): object {
  const schemas: Record<string, unknown> = {};

  /** A schema with an id goes among the components. It is described as input, so that replies may gain fields. */
  function describe(schema: z.ZodType): JsonSchema {
    // The schema is wrapped, since one at the root would be written out in place even with an id.
    const whole = z.toJSONSchema(z.object({ it: schema }), { io: "input", override: dropSafeBounds });
    const { properties, $defs } = JSON.parse(JSON.stringify(whole).replaceAll('"#/$defs/', '"#/components/schemas/'));
    Object.assign(schemas, $defs);
    return properties.it;
  }

  function requestBody({ body, upload }: Route) {
    const schema = body && describe(body);
    const file = upload && { [upload]: { type: "string", contentMediaType: "application/octet-stream" } };
    const form = file && { type: "object", properties: { ...file, metadata: schema }, required: [upload] };
    const content = { "application/json": schema && { schema }, "multipart/form-data": form && { schema: form } };
    return schema || form ? { content } : undefined;
  }

  function parameters(path: string, { query }: Route) {
    const { properties = {}, required = [] } = query ? describe(query) : {};
    const inPath = [...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => ({ name, in: "path", required: true }));
    const all = [
      ...inPath.map((parameter) => ({ ...parameter, schema: { type: "string" } })),
      ...Object.entries(properties).map(([name, schema]) => ({
        name,
        in: "query",
        schema,
        required: required.includes(name) || undefined,
      })),
    ];
    return all.length > 0 ? all : undefined;
  }

  const paths: Record<string, object> = {};
  for (const route of routes) {
    const { on, summary, status = 200, reply, replyType = "application/json", isPublic } = route;
    const [method = "", path = ""] = on.split(" ");
    const operation = {
      operationId: [method.toLowerCase(), ...(path.replace(/^\/v1/, "").match(/[a-z\d]+/g) ?? [])].join("_"),
      summary,
      security: isPublic && [],
      parameters: parameters(path, route),
      requestBody: requestBody(route),
      responses: {
        [status]: { description: "Done", content: { [replyType]: { schema: reply && describe(reply) } } },
        default: { $ref: "#/components/responses/Error" },
      },
    };
    paths[path] = { ...paths[path], [method.toLowerCase()]: operation };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Offshoot", version },
    security: [{ token: [] }],
    paths,
    components: {
      securitySchemes: { token: { type: "http", scheme: "bearer" } },
      responses: {
        Error: { description: "Refused", content: { "application/json": { schema: describe(ErrorReply) } } },
      },
      schemas,
    },
  };
}

/** Zod gives every integer these bounds, which say nothing. */
function dropSafeBounds({ jsonSchema }: { jsonSchema: JsonSchema }): void {
  if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
  if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
}

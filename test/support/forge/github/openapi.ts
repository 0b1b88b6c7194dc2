// Checks requests and answers against the extract of GitHub's OpenAPI description.
import { readFileSync } from "node:fs";
import { Ajv } from "ajv";
import addFormats from "ajv-formats";

const { operations, schemas } = JSON.parse(readFileSync(new URL("openapi.json", import.meta.url), "utf8"));

// GitHub sends null for a deleted fork and for the line of an outdated comment, which its description does not allow.
for (const name of ["pull-request", "pull-request-simple"])
  schemas[name].properties.head.properties.repo = { ...schemas.repository, nullable: true };
schemas["pull-request-review-comment"].properties.line.nullable = true;

/** OpenAPI's `nullable` also holds for an `enum` and for a schema with no `type`, unlike Ajv's. */
function toJsonSchema(schema) {
  return JSON.parse(JSON.stringify(schema), (_, value) => {
    if (typeof value?.nullable !== "boolean") return value;
    const { nullable, ...rest } = value;
    return nullable ? { anyOf: [{ type: "null" }, rest] } : rest;
  });
}

const ajv = new Ajv({
  strict: false,
  logger: false,
  inlineRefs: false,
  validateSchema: false,
  code: { optimize: false },
});
addFormats(ajv);
for (const [name, schema] of Object.entries(schemas)) ajv.addSchema(toJsonSchema(schema), name);
const validators = new Map();

function check(what, schema, value) {
  const key = JSON.stringify(schema);
  if (!validators.has(key)) validators.set(key, ajv.compile(toJsonSchema(schema)));
  const validate = validators.get(key);
  if (!validate(value)) throw new Error(ajv.errorsText(validate.errors, { dataVar: what }));
}

const routes = Object.entries(operations).map(([id, { route }]) => ({
  id,
  pattern: new RegExp(`^${route.replace(/\{(\w+)\}/g, "(?<$1>[^/]+)")}$`),
}));

/** The operation and the parameters of a request. It throws for anything that the description does not have. */
export function parseRequest(method, path, query, body) {
  const route = routes.find(({ pattern }) => pattern.test(`${method} ${path}`));
  if (!route) throw new Error("no such operation");
  const operation = operations[route.id];
  const inPath = Object.entries(route.pattern.exec(`${method} ${path}`).groups);
  const parameters = {};
  for (const [name, text] of [...inPath.map(([key, value]) => [key, decodeURIComponent(value)]), ...query]) {
    const schema = operation.parameters[name];
    if (!schema || name in parameters) throw new Error(`unknown or repeated parameter '${name}'`);
    parameters[name] = schema.type === "integer" ? Number(text) : text;
    check(name, schema, parameters[name]);
  }
  if (operation.body) check("body", { ...operation.body, additionalProperties: false }, body);
  else if (body !== undefined) throw new Error("this operation takes no body");
  return { id: route.id, parameters };
}

/** Any operation can have these, which GitHub describes once, in prose. */
const commonStatuses = [301, 307, 401, 403, 404, 410, 422, 429, 500, 502, 503];

/** `fields`, with a filler for each other field that the description requires. It throws if the result is not valid. */
export function answerFor(id, status, fields) {
  const schema = operations[id].responses[status] ?? (commonStatuses.includes(status) ? { $ref: "basic-error" } : null);
  if (!schema && !(status in operations[id].responses)) throw new Error(`${id} never answers with ${status}`);
  if (!schema) return undefined;
  const body = complete(schema, fields, id);
  check(id, schema, body);
  return body;
}

const formatFillers = { uri: "https://example.invalid/", "date-time": "2020-01-01T00:00:00Z", email: "a@example.com" };

function complete(schema, given, path) {
  if (schema.$ref) return complete(schemas[schema.$ref], given, path);
  if (given === null || (given === undefined && schema.nullable)) return null;
  const choices = schema.oneOf ?? schema.anyOf;
  if (choices) return complete(choices[0], given, path);
  if (schema.type === "array") return (given ?? []).map((item) => complete(schema.items, item, path));
  if (schema.type !== "object" || !schema.properties) {
    const filler = { string: formatFillers[schema.format] ?? "", integer: 0, number: 0, boolean: false, object: {} };
    return given ?? schema.enum?.[0] ?? filler[schema.type];
  }
  const keys = [...new Set([...(schema.required ?? []), ...Object.keys(given ?? {})])];
  return Object.fromEntries(
    keys.map((key) => {
      if (!schema.properties[key]) throw new Error(`${path} has no field '${key}'`);
      return [key, complete(schema.properties[key], given?.[key], `${path}.${key}`)];
    }),
  );
}

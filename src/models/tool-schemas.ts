import type { JSONSchema7, LanguageModelV3FunctionTool } from "@ai-sdk/provider";
import { wellFormedJson } from "../core/repair/json.ts";
import { legalToolName } from "../core/repair/names.ts";
import { getPath, isObject } from "../core/text/json.ts";
import { withKeywordsByType } from "./gemini-schema.ts";
import type { ModelRules, ToolDefinition } from "./model.ts";

type Schema = Record<string, unknown>;

interface Walk {
  readonly root: Schema;
  readonly plainKeys: boolean;
  /** The references that led here. */
  readonly inside: readonly string[];
  /** The whole walk shares this budget: definitions that use each other can grow exponentially when written out. */
  readonly budget: { references: number };
}

const combinators = ["allOf", "anyOf", "oneOf"] as const;
const plainKey = /^[\w.-]{1,64}$/;

/**
 * Tools in a form that every provider takes, since one bad schema fails the whole request. A schema may come out
 * looser than it went in, which is safe: a tool checks its own arguments.
 */
export function fitTools(
  tools: readonly ToolDefinition[],
  { plainKeys, keywordsByType }: ModelRules,
): LanguageModelV3FunctionTool[] {
  const fitted = new Map<string, LanguageModelV3FunctionTool>();
  for (const tool of tools) {
    const name = legalToolName(tool.name);
    if (fitted.has(name)) continue;
    const root: Schema = { ...tool.inputSchema };
    const walk = { root, plainKeys, inside: ["#"], budget: { references: 200 } };
    const schema = asOneObject(fit(root, walk));
    const inputSchema = (keywordsByType ? withKeywordsByType(schema) : schema) as JSONSchema7;
    fitted.set(name, wellFormedJson({ type: "function", name, description: tool.description, inputSchema }));
  }
  return [...fitted.values()];
}

function fit(given: unknown, walk: Walk): Schema {
  if (!isObject(given)) return {};
  const { $ref, $schema: _schema, $id: _id, $defs: _defs, definitions: _definitions, ...schema } = given;
  if (typeof $ref === "string") return fitReference($ref, schema, walk);
  const fitAll = (members: Schema) =>
    Object.fromEntries(Object.entries(members).map(([key, member]) => [key, fit(member, walk)]));

  for (const key of ["properties", "patternProperties"]) if (isObject(schema[key])) schema[key] = fitAll(schema[key]);
  for (const key of ["additionalProperties", "propertyNames", "contains", "not", "if", "then", "else"]) {
    if (isObject(schema[key])) schema[key] = fit(schema[key], walk);
  }
  for (const key of combinators) {
    if (Array.isArray(schema[key])) schema[key] = schema[key].map((member) => fit(member, walk));
  }
  if ([schema.type].flat().includes("array") || "items" in schema) {
    const tuple = schema.prefixItems ?? schema.items;
    schema.items = fit(Array.isArray(tuple) ? { anyOf: tuple } : schema.items, walk);
    delete schema.prefixItems;
  }
  if (!Array.isArray(schema.required)) delete schema.required;
  return withoutMixedEnum(walk.plainKeys ? withPlainKeys(schema) : schema);
}

/** Writes a reference out in place. A reference that is recursive, or leads outside the schema, allows anything. */
function fitReference(reference: string, siblings: Schema, walk: Walk): Schema {
  const path = reference.split("/").map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
  const followed = path[0] === "#" && !walk.inside.includes(reference) && walk.budget.references-- > 0;
  const target = followed ? getPath(walk.root, ...path.slice(1)) : undefined;
  return fit({ ...(isObject(target) && target), ...siblings }, { ...walk, inside: [...walk.inside, reference] });
}

const describing = (schema: Schema, sentence: string): Schema => ({
  ...schema,
  description: typeof schema.description === "string" ? `${schema.description} ${sentence}` : sentence,
});

/** Gemini takes only an enum of one primitive type. Any other is put into words. */
function withoutMixedEnum(schema: Schema): Schema {
  const { enum: listed, const: only, ...rest } = schema;
  const values = Array.isArray(listed) ? listed : only === undefined ? undefined : [only];
  if (!values) return schema;
  const declared = schema.type === undefined ? undefined : [schema.type].flat();
  const allows = (value: unknown) =>
    !declared ||
    declared.includes(value === null ? "null" : typeof value) ||
    (declared.includes("integer") && Number.isInteger(value));
  const types = new Set(values.filter((value) => value !== null).map((value) => typeof value));
  if (types.size === 1 && !types.has("object") && values.every(allows)) return schema;
  return describing(rest, `One of: ${JSON.stringify(values)}.`);
}

/** Claude refuses a property with an unusual key, but can still send one that it was told of in words. */
function withPlainKeys(schema: Schema): Schema {
  const properties = Object.entries(isObject(schema.properties) ? schema.properties : {});
  const unusual = properties.filter(([key]) => !plainKey.test(key));
  if (unusual.length === 0) return schema;
  const plain = {
    ...schema,
    properties: Object.fromEntries(properties.filter(([key]) => plainKey.test(key))),
    required: requiredOf(schema).filter((key) => plainKey.test(key)),
    additionalProperties: true,
  };
  return describing(plain, `It also takes these properties: ${JSON.stringify(Object.fromEntries(unusual))}.`);
}

const requiredOf = (schema: Schema): string[] => (Array.isArray(schema.required) ? schema.required.map(String) : []);

/** The root must be a plain object, so its alternatives become one that has the properties of them all. */
function asOneObject(schema: Schema): Schema {
  const { allOf: _all, anyOf: _any, oneOf: _one, not: _not, enum: _enum, ...root } = schema;
  const properties = new Map(Object.entries(isObject(root.properties) ? root.properties : {}));
  const required = new Set(requiredOf(root));
  for (const key of combinators) {
    const branches = Array.isArray(schema[key]) ? schema[key].filter(isObject).map(asOneObject) : [];
    for (const branch of branches) {
      for (const [name, property] of Object.entries(branch.properties as Schema)) {
        properties.set(name, either(properties.get(name), property));
      }
      for (const name of requiredOf(branch)) {
        if (key === "allOf" || branches.every((other) => requiredOf(other).includes(name))) required.add(name);
      }
    }
  }
  const known = [...required].filter((name) => properties.has(name));
  return {
    ...root,
    type: "object",
    properties: Object.fromEntries(properties),
    required: known.length > 0 ? known : undefined,
  };
}

const either = (a: unknown, b: unknown): unknown =>
  a === undefined || JSON.stringify(a) === JSON.stringify(b) ? b : { anyOf: [a, b] };

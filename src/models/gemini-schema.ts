// Gemini takes `items` only in a schema of type array, and `properties` and `required` only in one of type object. Its
// adapter turns a list of types into `anyOf`, and leaves those keywords beside it.
import { isObject } from "../core/text/json.ts";

type Schema = Record<string, unknown>;

/** An equal or looser schema, in which each of those keywords stands with its one type. */
export function withKeywordsByType(schema: Schema): Schema {
  const { items, properties, required, anyOf, oneOf, ...plain } = schema;
  const keywords: Record<string, Schema | undefined> = {
    array: isObject(items) ? { items: withKeywordsByType(items) } : undefined,
    object: isObject(properties) ? objectKeywords(properties, required) : undefined,
  };
  const implied = Object.keys(keywords).filter((type) => keywords[type]);
  const declared = [schema.type ?? implied].flat().map(String);
  const types = declared.filter((type) => type !== "null");
  const alternatives = [anyOf, oneOf].find(Array.isArray)?.filter(isObject);
  if (alternatives && implied.length === 0) return { ...plain, anyOf: alternatives.map(withKeywordsByType) };

  // Alternatives beside those keywords count only for their types, and are otherwise put into words.
  const offered = alternatives?.flatMap(({ type }) => type ?? []).map(String) ?? [];
  const all = schema.type === undefined && offered.length > 0 ? [...new Set(offered)] : declared;
  const said = alternatives && `It must also fit one of: ${JSON.stringify(alternatives)}.`;
  const description = [plain.description, said].filter(Boolean).join(" ") || undefined;
  const ofType = (type: string) => ({ type, ...(type === "array" && { items: {} }), ...keywords[type] });
  if (all !== declared || types.length > 1) return { description, anyOf: all.map(ofType) };
  const [only] = types;
  return { ...plain, description, ...(only && { ...ofType(only), type: schema.type ?? only }) };
}

function objectKeywords(properties: Schema, required: unknown): Schema {
  const fitted = Object.entries(properties).map(([key, each]) => [key, withKeywordsByType(isObject(each) ? each : {})]);
  // Gemini also refuses to require a property that is not declared.
  const known = Array.isArray(required) ? required.filter((key) => Object.hasOwn(properties, key)) : undefined;
  return { properties: Object.fromEntries(fitted), required: known };
}

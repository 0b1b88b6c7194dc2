// Models often send an argument's value in the wrong JSON type. Where its meaning is plain, that is no mistake to bounce.
import type { JSONSchema7 } from "@ai-sdk/provider";
import { isObject, tryParseJson } from "../text/json.ts";

/**
 * `value` in the types that `schema` asks for, as far as it can be read so. A null where none is allowed is dropped. A
 * number never becomes a string, since parsing has already made 1.1 of `1.10`.
 */
export function coerce(value: unknown, schema: JSONSchema7 | boolean | undefined): unknown {
  if (typeof schema !== "object") return value;
  const types = typesOf(schema);
  if (typeof value === "string" && types.length > 0 && !types.includes("string")) {
    const parsed = tryParseJson(/^\s*(true|false)\s*$/i.test(value) ? value.toLowerCase() : value);
    return parsed === undefined || parsed === null ? value : coerce(parsed, schema);
  }
  if (Array.isArray(value)) return value.map((item) => coerce(item, itemsOf(schema)));
  if (!isObject(value) || !schema.properties) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, inner]) => {
      const property = propertyOf(schema, key);
      return property && isUnset(inner, property) && !schema.required?.includes(key)
        ? []
        : [[key, coerce(inner, property)]];
    }),
  );
}

/** The paths in `value` of the keys that `schema` does not know, and so would drop. */
export function unknownKeys(value: unknown, schema: JSONSchema7 | boolean | undefined, prefix = ""): string[] {
  if (typeof schema !== "object") return [];
  if (Array.isArray(value))
    return value.flatMap((item, index) => unknownKeys(item, itemsOf(schema), `${prefix}${index}.`));
  if (!isObject(value) || !schema.properties || schema.additionalProperties || schema.patternProperties) return [];
  return Object.entries(value).flatMap(([key, inner]) => {
    if (Object.hasOwn(schema.properties ?? {}, key))
      return unknownKeys(inner, propertyOf(schema, key), `${prefix}${key}.`);
    return inner === null ? [] : [prefix + key];
  });
}

function isUnset(value: unknown, schema: JSONSchema7): boolean {
  const types = typesOf(schema);
  if (types.length === 0 || types.includes("null")) return false;
  return value === null || ((value === "" || value === "null") && !types.includes("string"));
}

function typesOf({ type = [], anyOf = [] }: JSONSchema7): string[] {
  return [type, ...anyOf.map((each) => (typeof each === "object" ? typesOf(each) : []))].flat();
}

const itemsOf = ({ items }: JSONSchema7) => (Array.isArray(items) ? undefined : items);

function propertyOf({ properties = {} }: JSONSchema7, key: string): JSONSchema7 | undefined {
  const property = Object.hasOwn(properties, key) ? properties[key] : undefined;
  return typeof property === "object" ? property : undefined;
}

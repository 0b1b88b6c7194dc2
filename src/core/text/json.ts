// Reading values of unknown shape, such as a server's JSON.
import { orUndefined } from "../errors.ts";

type Path = readonly (string | number)[];

export const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** As `isObject`, but false for a Map, a Promise and the like, whose contents are not their keys. */
export const isPlainObject = (value: unknown): value is Record<string, unknown> =>
  Object.prototype.toString.call(value) === "[object Object]";

/** Undefined unless `text` is valid JSON. */
export const tryParseJson = (text: string | undefined): unknown => orUndefined(() => JSON.parse(text ?? ""));

/** A copy of a value that JSON can hold, with `change` applied to each string, keys too. */
export function mapStrings<Value>(value: Value, change: (text: string) => string): Value {
  const visit = (each: unknown): unknown => {
    if (typeof each === "string") return change(each);
    if (Array.isArray(each)) return each.map(visit);
    if (!isObject(each)) return each;
    return Object.fromEntries(Object.entries(each).map(([key, inner]) => [change(key), visit(inner)]));
  };
  return visit(value) as Value;
}

export function getPath(value: unknown, ...path: Path): unknown {
  let found = value;
  for (const key of path) found = typeof found === "object" && found !== null ? Reflect.get(found, key) : undefined;
  return found;
}

export function getString(value: unknown, ...path: Path): string | undefined {
  const found = getPath(value, ...path);
  return typeof found === "string" ? found : undefined;
}

export function getNumber(value: unknown, ...path: Path): number | undefined {
  const found = getPath(value, ...path);
  return typeof found === "number" && Number.isFinite(found) ? found : undefined;
}

export function getArray(value: unknown, ...path: Path): readonly unknown[] {
  const found = getPath(value, ...path);
  return Array.isArray(found) ? found : [];
}

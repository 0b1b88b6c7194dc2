/** What lies at `path` in a value of unknown shape, such as a server's JSON. */
export function getPath(value: unknown, ...path: readonly (string | number)[]): unknown {
  let found = value;
  for (const key of path) found = typeof found === "object" && found !== null ? Reflect.get(found, key) : undefined;
  return found;
}

export function getString(value: unknown, ...path: readonly (string | number)[]): string | undefined {
  const found = getPath(value, ...path);
  return typeof found === "string" ? found : undefined;
}

export function getNumber(value: unknown, ...path: readonly (string | number)[]): number | undefined {
  const found = getPath(value, ...path);
  return typeof found === "number" && Number.isFinite(found) ? found : undefined;
}

export function getArray(value: unknown, ...path: readonly (string | number)[]): readonly unknown[] {
  const found = getPath(value, ...path);
  return Array.isArray(found) ? found : [];
}

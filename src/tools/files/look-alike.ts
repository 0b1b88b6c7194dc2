import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { orUndefined } from "../../core/errors.ts";

/** macOS puts U+202F in the names of screenshots, and a model types what it sees. */
const asTyped = (name: string): string =>
  name
    .normalize()
    .replace(/\p{Zs}/gu, " ")
    .replace(/[‘’]/g, "'")
    .replace(/[“”]/g, '"');

/** The absolute `path`, with each name that does not exist replaced by the only one that looks the same, if there is one. */
export function lookAlike(path: string): string {
  if (existsSync(path) || dirname(path) === path) return path;
  const [folder, name] = [lookAlike(dirname(path)), basename(path)];
  const names = /^[\w.-]*$/.test(name) ? [] : (orUndefined(() => readdirSync(folder)) ?? []);
  const [only = name, another] = names.filter((each) => asTyped(each) === asTyped(name));
  return join(folder, another === undefined ? only : name);
}

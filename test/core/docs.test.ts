import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";

test.each(["docs/architecture.md", "CONTRIBUTING.md"])("each source file and folder that %s names exists", (page) => {
  const named = readFileSync(page, "utf8").matchAll(/`((?:[a-z-]+\/)+[\w.-]+\.(?:ts|mjs|md|snap)|(?:[a-z-]+\/){2,})`/g);
  const paths = Array.from(named, ([, path]) => path).filter((path) => !path.startsWith("refs/"));
  expect(paths.length).toBeGreaterThan(10);
  expect(paths.filter((path) => !existsSync(path) && !existsSync(`src/${path}`))).toEqual([]);
});

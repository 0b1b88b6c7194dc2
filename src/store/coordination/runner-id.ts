import { linkSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { systemCode } from "../../core/errors.ts";
import { newId } from "../../core/ids.ts";

/** A runner is a home: runners differ by the folders that they have. So the id lives and dies with the home. */
export function runnerIdOf(home: string | undefined): string {
  const machine =
    hostname()
      .split(".")[0]
      ?.replace(/[^\w-]/g, "")
      .slice(0, 40) || "runner";
  const fresh = `${machine}-${newId().slice(0, 8)}`;
  if (!home) return fresh;
  const file = join(home, "runner-id");
  const temporary = `${file}.${fresh}`;
  for (;;) {
    try {
      const id = /[\w.-]{1,100}/.exec(readFileSync(file, "utf8"))?.[0];
      if (id) return id;
      rmSync(file, { force: true });
    } catch (error) {
      if (systemCode(error) !== "ENOENT") throw error;
    }
    // A link appears whole, and fails if another process was quicker.
    writeFileSync(temporary, `${fresh}\n`, { flush: true });
    try {
      linkSync(temporary, file);
    } catch (error) {
      if (systemCode(error) !== "EEXIST") throw error;
    } finally {
      rmSync(temporary);
    }
  }
}

import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { Environment } from "../../core/environment.ts";
import { orUndefined } from "../../core/errors.ts";
import { getNumber, getString, tryParseJson } from "../../core/text/json.ts";
import type { AgentState, NativeFormat } from "../native.ts";
import { LiveClaudeCodeReader } from "./live-reader.ts";
import { claudeCodeRows } from "./write.ts";

const claudeHome = (env: Environment): string => env.CLAUDE_CONFIG_DIR || join(env.HOME || homedir(), ".claude");

export const claudeCodeProjects = (env: Environment): string => join(claudeHome(env), "projects");

/** Claude Code cuts a longer name of a project's folder here and adds a hash. It finds one with any ending. */
const maxFolderChars = 200;

/** With `shell`, it waits for its user while a command runs in the background. */
const statuses = new Map<string | undefined, AgentState["status"]>([
  ["idle", "idle"],
  ["shell", "idle"],
  ["busy", "working"],
  ["waiting", "asking"],
]);

export const nativeClaudeCode: NativeFormat = {
  mediaTypes: ["image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"],

  newConversation({ cwd, env }) {
    const id = randomUUID();
    const name = cwd.replace(/[^a-zA-Z0-9]/g, "-");
    const folder = name.length > maxFolderChars ? `${name.slice(0, maxFolderChars)}-offshoot` : name;
    return { id, path: join(claudeCodeProjects(env), folder, `${id}.jsonl`) };
  },

  pathOf(id, { env }) {
    const projects = claudeCodeProjects(env);
    return (orUndefined(() => readdirSync(projects)) ?? [])
      .map((folder) => join(projects, folder, `${id}.jsonl`))
      .find(existsSync);
  },

  stateOf(pid, env) {
    const state = tryParseJson(
      orUndefined(() => readFileSync(join(claudeHome(env), "sessions", `${pid}.json`), "utf8")),
    );
    const status = statuses.get(getString(state, "status"));
    return status && { status, since: getNumber(state, "statusUpdatedAt") ?? 0 };
  },

  reader: (onUnknown) => new LiveClaudeCodeReader(onUnknown),
  earlierRows: () => [],
  rowsOf: claudeCodeRows,
};

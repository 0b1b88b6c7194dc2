// A world in which the real Claude Code and Codex run, with a home of their own and a mock for a model.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { expect } from "vitest";
import { orUndefined } from "../../../src/core/errors.ts";
import { sendSignal } from "../../../src/exec/processes/signals.ts";
import { createRunWorld } from "../../runs/support.ts";
import { has } from "../needs.ts";
import { call } from "../provider/index.ts";
import { until, writeFiles } from "../world.ts";
import { startModel } from "./model.ts";

/** The folder of the programs that .ci/agents.sh installs. Those on PATH are the developer's own, of any version. */
const programs = process.env.OFFSHOOT_TEST_AGENTS ?? "";

export const hasAgents = has(
  "Claude Code and Codex, on Linux (OFFSHOOT_TEST_AGENTS; see .ci/agents.sh)",
  process.platform === "linux" && ["claude", "codex"].every((name) => programs && existsSync(join(programs, name))),
);

/** `print` gives the arguments for one prompt with no terminal, and `shell` the model's call of a command. */
export const agents = {
  claude: {
    print: (prompt) => ["-p", prompt],
    shell: (command) => call("Bash", { command }),
  },
  codex: {
    print: (prompt) => ["exec", "--dangerously-bypass-hook-trust", prompt],
    shell: (cmd) => call("exec_command", { cmd, yield_time_ms: 30_000 }),
  },
};

export const otherThan = (name) => (name === "claude" ? "codex" : "claude");

const apiKey = "mock-key-0123456789abcdefghij";

const settingsFor = (url) => ({
  ".claude.json": JSON.stringify({
    hasCompletedOnboarding: true,
    customApiKeyResponses: { approved: [apiKey.slice(-20)], rejected: [] },
  }),
  ".claude/settings.json": JSON.stringify({
    permissions: { defaultMode: "default", disableAutoMode: "disable", allow: ["Bash"], ask: ["Bash(touch *)"] },
  }),
  // Codex's own sandbox does not work as root.
  ".codex/config.toml": `model = "gpt-6.1-sol"
model_provider = "mock"
sandbox_mode = "danger-full-access"
approval_policy = "never"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
features.daemon_updates = false
tui.screen_reader_detection_done = true
tui.animations = false
model_providers.mock = { name = "mock", base_url = "${url}/openai/v1", wire_api = "responses", env_key = "OPENAI_API_KEY" }
`,
});

export async function createAgentWorld(options = {}) {
  const model = await startModel();
  const world = await createRunWorld({
    ...options,
    env: {
      PATH: [programs, dirname(process.execPath), process.env.PATH].join(delimiter),
      LANG: "C.UTF-8",
      SHELL: "/bin/bash",
      OFFSHOOT_MODEL: undefined,
      ANTHROPIC_API_KEY: apiKey,
      ANTHROPIC_BASE_URL: `${model.url}/anthropic`,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1",
      CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION: "false",
      DISABLE_TELEMETRY: "1",
      DISABLE_AUTOUPDATER: "1",
      // The ACP adapters then run these programs, and need no copies of their own.
      CLAUDE_CODE_EXECUTABLE: join(programs, "claude"),
      CODEX_PATH: join(programs, "codex"),
      ...options.env,
    },
  });
  writeFiles(world.env.HOME, settingsFor(model.url));

  /** The processes that this world has started, directly or not. Only they have its HOME. */
  const processes = () =>
    readdirSync("/proc").flatMap((name) => {
      const read = (file) => orUndefined(() => readFileSync(`/proc/${name}/${file}`, "utf8").split("\0")) ?? [];
      const isOurs = /^\d+$/.test(name) && read("environ").includes(`HOME=${world.env.HOME}`);
      return isOurs ? [{ pid: Number(name), args: read("cmdline") }] : [];
    });

  /** Starts `offshoot AGENT FLAGS` in print mode. The model makes these replies. */
  function startPrint(agent, flags, prompt, ...replies) {
    model.reply(...replies);
    return world.start(agent, ...flags.split(" "), "--", ...agents[agent].print(prompt));
  }

  return {
    ...world,
    ...{ model, processes, startPrint },

    /** The same to its end, which must be a good one. */
    async print(...args) {
      const outcome = await startPrint(...args).done;
      expect(outcome.code, outcome.stdout + outcome.stderr).toBe(0);
      return outcome;
    },

    /** Starts an agent's program in the repository, without Offshoot. Gives its exit code and what it printed. */
    async plain(agent, ...args) {
      const child = spawn(agent, args, { cwd: world.repo, env: world.env, stdio: ["ignore", "pipe", "pipe"] });
      const [[code], stdout, stderr] = await Promise.all([once(child, "exit"), text(child.stdout), text(child.stderr)]);
      return { code, stdout, stderr };
    },

    async [Symbol.asyncDispose]() {
      await until(() => processes().map(({ pid }) => sendSignal(pid, "SIGKILL")).length === 0);
      await model[Symbol.asyncDispose]();
      await world[Symbol.asyncDispose]();
      expect(model.faults).toEqual([]);
    },
  };
}

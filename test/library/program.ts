// Offshoot as a program uses it: opened in this process, or in one of its own, against the strict provider.

import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import { defineAgent, defineTool, open } from "../../src/index.ts";
import { spawnNode } from "../support/node.ts";
import { createWorld, writeFiles } from "../support/world.ts";

export const checkout = fileURLToPath(new URL("../..", import.meta.url));

export const tool = (name, handler, more = {}) =>
  defineTool({ name, description: `The ${name} tool`, schema: z.object({}), handler, ...more });

/** A world, with an open Offshoot and a session of the agent `helper`. `files` gives that session a repository. */
export async function createProgram(definition = {}, { files, env, agents = [], ...sessionOptions } = {}) {
  const world = await createWorld({ files, env, git: files !== undefined });
  const agent = defineAgent({ name: "helper", prompt: "You help.", ...definition });
  const notices = [];
  const opened = [];
  /** Each has a connection and leases of its own, as another process has. */
  async function openAnother(given = [agent, ...agents], more = {}) {
    opened.push(await open({ env: world.env, agents: given, onNotice: (text) => notices.push(text), ...more }));
    return opened.at(-1);
  }
  const offshoot = await openAnother();
  const session = await offshoot.createSession({ agent, name: "s", repo: files && world.repo, ...sessionOptions });
  return {
    ...{ world, provider: world.provider, offshoot, session, notices, openAnother },
    async [Symbol.asyncDispose]() {
      for (const each of opened) await each.close();
      await world[Symbol.asyncDispose]();
    },
  };
}

/** A promise that the test settles. */
export function gate() {
  let open = () => {};
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

/** A folder in which `offshoot` is the built package. */
export function projectIn(world) {
  const project = join(world.root, "project");
  if (!mkdirSync(join(project, "node_modules"), { recursive: true })) return project;
  writeFiles(project, { "package.json": '{ "type": "module" }' });
  symlinkSync(checkout, join(project, "node_modules/offshoot"));
  for (const name of ["zod", "@types", "@ai-sdk", "ai"])
    symlinkSync(join(checkout, "node_modules", name), join(project, "node_modules", name));
  return project;
}

/** Runs Node in that folder, until it exits by itself or is killed. */
export function startNode(world, args, env = {}) {
  const child = spawnNode(args, { cwd: projectIn(world), env: { ...world.env, ...env } });
  const printed = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"]) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      printed[stream] += text;
    });
  }
  const done = new Promise((resolve) => child.on("close", (code, signal) => resolve({ code, signal, ...printed })));
  const kill = () => child.kill("SIGKILL") && done;
  return { done, kill, [Symbol.asyncDispose]: async () => void (await kill()) };
}

export const startScript = (world, source, env) => startNode(world, ["--input-type=module", "--eval", source], env);

export const kindsOf = (entries) => entries.map(({ kind }) => kind);

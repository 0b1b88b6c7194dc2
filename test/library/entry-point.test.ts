import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { call, calls, hang } from "../support/provider/index.ts";
import { createWorld } from "../support/world.ts";
import { checkout, startScript } from "./program.ts";

test("these are the exports", async () => {
  const namesIn = (module) => Object.keys(module).sort().join(" ");
  expect(namesIn(await import("../../src/index.ts"))).toBe(
    "OffshootError UnmergedWorkError ask bash blame builtinTools defineAgent defineTool edit glob grep loadSkills open read skill startWorker write",
  );
  expect(namesIn(await import("../../src/testing.ts"))).toBe("scriptedModel");
  expect(namesIn(await import("../../src/ai-sdk.ts"))).toBe("handleChat resumeChat toUIMessages");
  expect(namesIn(await import("../../src/client.ts"))).toBe("ApiError createClient");
});

const { exports } = JSON.parse(readFileSync(join(checkout, "package.json"), "utf8"));
const entryPoints = Object.keys(exports).flatMap((path) => (path.endsWith(".json") ? [] : join("offshoot", path)));

test.each(entryPoints)("importing %s changes no global, handles no signal and prints nothing", async (name) => {
  await using world = await createWorld({ git: false });
  await using script = startScript(
    world,
    `import assert from "node:assert";
     const shared = [globalThis, Object.prototype, Array.prototype, Symbol, Promise, Error, console];
     const look = () => ({
       keys: shared.map((each) => Reflect.ownKeys(each).map(String).sort()),
       values: [fetch, process.emit, process.emitWarning, Error.stackTraceLimit, Error.prepareStackTrace],
       handlers: process.eventNames().map((event) => [event, process.listenerCount(event)]),
       env: { ...process.env },
     });
     const before = look();
     await import("${name}");
     assert.deepStrictEqual(look(), before);`,
  );
  expect(await script.done).toEqual({ code: 0, signal: null, stdout: "", stderr: "" });
});

test("a busy program prints nothing, handles no signal, and exits by itself after close", async () => {
  await using world = await createWorld();
  const waits = calls(...Array.from({ length: 8 }, () => call("wait")));
  world.provider.reply(call("bash", { command: "sleep 1000", background: true }), waits, hang());
  await using script = startScript(
    world,
    `import assert from "node:assert";
     import { setTimeout as sleep } from "node:timers/promises";
     import { bash, defineAgent, defineTool, open } from "offshoot";
     import { z } from "zod";
     const wait = defineTool({
       name: "wait", description: "", schema: z.object({}), files: "none",
       handler: (_, { signal }) => sleep(50, "Waited.", { signal }),
     });
     const offshoot = await open({ agents: [defineAgent({ name: "helper", tools: [bash, wait] })] });
     const session = await offshoot.createSession({ agent: "helper", repo: "../repo" });
     for (let count = 0; count < 20; count++) session.events().next();
     const events = session.events();
     const running = session.prompt("Go");
     for await (const { type } of events) if (type === "text") break;
     assert.deepStrictEqual(process.eventNames().filter((name) => /^SIG/.test(String(name))), []);
     await offshoot.close();
     assert.equal((await running).status, "stopped");`,
  );
  expect(await script.done).toEqual({ code: 0, signal: null, stdout: "", stderr: "" });
});

// What every engine promises. See src/runs/engines/engine.ts.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { openRuntime } from "../../src/app/open-runtime.ts";
import { addStop } from "../../src/runs/engines/stops.ts";
import { holdSession } from "../../src/runs/leases.ts";
import { createSession } from "../../src/sessions/lifecycle/create.ts";
import { readEntries } from "../../src/store/conversation/threads.ts";
import { sessionResource } from "../../src/store/coordination/resources.ts";
import { call, hang } from "../support/provider/index.ts";
import { gate } from "./support.ts";

/** `createWorld` gives a world whose environment chooses the engine, with any worker that it needs. */
export function describeEngine(name, createWorld) {
  describe(`the ${name} engine`, () => {
    let world: Awaited<ReturnType<typeof createWorld>>;
    let runtime: Awaited<ReturnType<typeof openRuntime>>;
    const open = () => openRuntime({ env: world.env, cwd: world.repo });
    beforeAll(async () => {
      world = await createWorld();
      runtime = await open();
    });
    afterAll(async () => {
      await runtime[Symbol.asyncDispose]();
      await world[Symbol.asyncDispose]();
    });

    async function newSession(...replies) {
      world.provider.reply(...replies);
      const { session } = await createSession(runtime, { repo: null });
      return {
        session,
        async send(input) {
          const { runId } = await runtime.runs.accept(session, { kind: "prompt", ...input });
          return { kind: "run", runId };
        },
        advanceTo: async (goal, options = {}) => (await runtime.engine()).advanceTo(runtime, session.id, goal, options),
        outline: async () =>
          (await readEntries(runtime.store.db, session.threadId)).map((entry) => entry.status ?? entry.kind),
        holder: () => runtime.store.leases.holderOf(sessionResource(session.id)),
      };
    }

    test("ends a run, after those ahead of it, and leaves the session free", async () => {
      const { send, advanceTo, outline, holder } = await newSession("One.", "Two.");
      await send({ text: "one" });
      expect(await advanceTo(await send({ text: "two" }))).toBe(true);
      expect(await outline()).toEqual(["user", "assistant", "user", "assistant"]);
      expect(await holder()).toBeUndefined();
    });

    test("holds nothing while a run waits for a person, and continues it with the answer", async () => {
      const { send, advanceTo, outline, holder } = await newSession(call("ask", { question: "Which?" }), "Done.");
      expect(await advanceTo(await send({ text: "go" }))).toBe(true);
      expect([await outline(), await holder()]).toEqual([["user", "assistant", "question"], undefined]);
      expect(await advanceTo(await send({ kind: "answer", text: "This." }))).toBe(true);
      expect((await outline()).slice(3)).toEqual(["ok", "assistant"]);
    });

    test("carries out a stop in the middle of a model call", async () => {
      const { session, send, advanceTo, outline } = await newSession(hang("Never.", gate().opened));
      const asked = world.provider.requests.length;
      const running = advanceTo(await send({ text: "go" }));
      await world.provider.received(asked + 1);
      expect(await advanceTo(await addStop(runtime.store.db, session.id))).toBe(true);
      expect([await running, await outline()]).toEqual([true, ["user", "stopped"]]);
    });

    test("given the lease, does all that a session has left to do", async () => {
      const { session, send, advanceTo, outline } = await newSession("One.", "Two.");
      for (const text of ["one", "two"]) await send({ text });
      await using lease = await holdSession(runtime, session);
      expect(await advanceTo({ kind: "rest", lease })).toBe(true);
      expect(await outline()).toEqual(["user", "assistant", "user", "assistant"]);
    });

    test("gives up at the signal or the deadline while another process has the session, and takes over when that is gone", async () => {
      const { session, send, advanceTo, outline } = await newSession("Done.");
      const other = await open();
      await holdSession(other, session);
      const goal = await send({ text: "go" });
      expect(await advanceTo(goal, { signal: AbortSignal.abort() })).toBe(false);
      expect(await advanceTo(goal, { deadline: Date.now() + 50 })).toBe(false);
      expect(await outline()).toEqual([]);
      const waiting = advanceTo(goal);
      await other[Symbol.asyncDispose]();
      expect([await waiting, await outline()]).toEqual([true, ["user", "assistant"]]);
    });
  });
}

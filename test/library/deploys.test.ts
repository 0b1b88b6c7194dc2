// One open Offshoot suspends and another resumes. Each has its own connection and leases, as a process has.
import { expect, test } from "vitest";
import { call, calls, hang } from "../support/provider/index.ts";
import { createDatabase, dialects } from "../support/stores.ts";
import { until } from "../support/world.ts";
import { createProgram, gate, kindsOf, startScript, tool } from "./program.ts";

const resume = (program) => program.openAnother(undefined, { resume: true });
const untilIdle = (session) => until(async () => (await session.info()).status === "idle");
const outlineOf = async (session) => (await session.entries()).map(({ status, text }) => status ?? text);

/** A tool whose calls wait for `held`, or for their signal. */
function holding(name = "slow") {
  const [held, ran] = [gate(), []];
  const slow = tool(name, async (_, { signal, runContext }) => {
    ran.push(runContext);
    await new Promise((resolve, reject) => {
      held.opened.then(resolve, reject);
      signal.addEventListener("abort", () => reject(signal.reason));
    });
    return "Finished.";
  });
  return { held, ran, slow };
}

test.each(dialects.flatMap((dialect) => ["before", "after"].map((when) => [dialect, when])))(
  "on %s, with new processes that open %s the old one closes, nothing is cancelled, repeated or stranded",
  async (dialect, when) => {
    const [{ held, ran, slow }, ends] = [holding(), []];
    const hooks = { onSessionEnd: ({ exitReason }) => ends.push(exitReason) };
    await using database = await createDatabase(dialect);
    const env = { OFFSHOOT_DATABASE_URL: database.where.databaseUrl };
    await using program = await createProgram({ tools: [slow], hooks }, { env });
    const { offshoot, session, provider } = program;
    provider.reply(call("slow"), call("slow"), "One.", "Two.", "Three.");
    const first = session.prompt("First", { runContext: "ann" });
    await until(() => ran.length === 1);
    const queued = session.prompt("Second");
    const openTwo = () => Promise.all([resume(program), resume(program)]);
    const early = when === "before" && (await openTwo());

    const closing = offshoot.close({ suspend: true });
    await session.send("Third"); // As a request in flight, or a tool, may still do.
    held.open();
    await Promise.all([closing, offshoot.close()]);
    expect([(await first).status, (await queued).status]).toEqual(["suspended", "suspended"]);
    if (!early) expect(provider.requests).toHaveLength(1);

    const again = await (early || (await openTwo()))[0].getSession("s");
    await until(() => ends.length === 3);
    expect(await outlineOf(again)).toEqual(["First", "", "ok", "", "ok", "One.", "Second", "Two.", "Third", "Three."]);
    expect({ ran, ends }).toEqual({ ran: ["ann", "ann"], ends: Array(3).fill("completed") });
    expect(provider.requests).toHaveLength(5);
    expect(program.notices).toEqual([]);
  },
);

test("a run whose last step ends within the grace gives its result", async () => {
  await using program = await createProgram();
  const held = gate();
  program.provider.respond(() => held.opened.then(() => "Done."));
  const running = program.session.prompt("Go");
  await program.provider.received(1);
  await program.session.send("Next");
  const closing = program.offshoot.close({ suspend: true });
  held.open();
  await closing;
  expect(await running).toMatchObject({ status: "completed", text: "Done." });
  expect(program.provider.requests).toHaveLength(1);
});

test("a step that outlasts the grace is not repeated, and a new prompt does not end the suspended run", async () => {
  const { ran, slow } = holding();
  await using program = await createProgram({ tools: [slow] });
  const { offshoot, session, provider } = program;
  provider.reply(call("slow"), "One.", "Two.");
  const running = session.prompt("First");
  await until(() => ran.length === 1);
  for (const options of [{ suspend: true, graceSeconds: -1 }, { graceSeconds: 1 }, { suspend: "yes" }])
    await expect(offshoot.close(options)).rejects.toMatchObject({ code: "bad_input" });
  await offshoot.close({ suspend: true, graceSeconds: 0 });
  expect(await running).toMatchObject({ status: "suspended", session: { status: "interrupted" } });
  await expect(session.info()).rejects.toMatchObject({ code: "closed" });

  const again = await (await program.openAnother()).getSession("s");
  expect((await again.prompt("Second")).text).toBe("Two.");
  expect(await outlineOf(again)).toEqual(["First", "", "interrupted", "One.", "Second", "Two."]);
  expect(ran).toHaveLength(1);
});

test("subagents finish their steps, and continue under their parent", async () => {
  const { held, ran, slow } = holding();
  await using program = await createProgram({ subagents: [{ name: "child", prompt: "<child>", tools: [slow] }] });
  const { offshoot, session, provider } = program;
  const delegate = call("subagent", { agent: "child", prompt: "Go" });
  provider.respond(({ system, results }) => {
    if (results.length > 0) return "Done.";
    return system.includes("<child>")
      ? call("slow")
      : calls(delegate, call("subagent", { agent: "child", prompt: "Too" }));
  });
  const running = session.prompt("Go");
  await until(() => ran.length === 2);
  const closing = offshoot.close({ suspend: true });
  held.open();
  await closing;
  expect((await running).status).toBe("suspended");
  expect(provider.requests).toHaveLength(3);

  const again = await (await resume(program)).getSession("s");
  await untilIdle(again);
  expect(await outlineOf(again)).toEqual(["Go", "", "ok", "ok", "Done."]);
  expect([ran.length, provider.requests.length, (await again.children()).length]).toEqual([2, 6, 2]);
});

test("a process that resumes takes over from one that is killed later, and leaves questions waiting", async () => {
  await using program = await createProgram({ tools: [tool("pay", () => "Paid.")], approve: ["pay"] });
  const { world, session, provider, offshoot } = program;
  const asking = await offshoot.createSession({ agent: "helper" });
  provider.reply(call("pay"), hang(), "Resumed.");
  await asking.prompt("Pay");
  await asking.prompt("Queued");
  await resume(program);
  await using doomed = startScript(
    world,
    `import { open } from "offshoot";
     await (await (await open({ agents: [{ name: "helper" }] })).getSession("s")).prompt("Go");`,
  );
  await provider.received(2);
  await doomed.kill();
  await untilIdle(session);
  expect(await outlineOf(session)).toEqual(["Go", "Resumed."]);
  expect(kindsOf(await asking.entries())).toEqual(["user", "assistant", "question"]);
});

test("a race is left interrupted, and no entrant loses for it", async () => {
  const { held, ran, slow } = holding();
  await using program = await createProgram({ tools: [slow] }, { files: { a: "0\n" } });
  const { offshoot, session, provider } = program;
  provider.reply(call("slow"), "Done.");
  const racing = offshoot.race("Go", { from: session, check: "true" }).catch((error) => error);
  await until(() => ran.length === 1);
  const closing = offshoot.close({ suspend: true });
  held.open();
  await closing;
  expect(await racing).toMatchObject({ code: "lease_lost" });

  const later = await program.openAnother();
  const { entrants } = await later.resumeRace((await later.listRaces())[0].id);
  expect(entrants).toMatchObject([{ status: "completed" }]);
  expect(ran).toHaveLength(1);
});

test("a program resumes what a program has sent, with any agent, and leaves the command line's runs", async () => {
  await using program = await createProgram({}, { files: { a: "" } });
  const { world, provider } = program;
  provider.reply(hang(), hang(), "Resumed.");
  const command = world.start("run", "--name", "mine", "From a person");
  await provider.received(1);
  command.kill();
  await command.done;
  await using doomed = startScript(
    world,
    `import { open } from "offshoot";
     await (await (await open()).createSession({ name: "theirs" })).prompt("From a program");`,
  );
  await provider.received(2);
  await doomed.kill();

  const later = await resume(program);
  const [mine, theirs] = [await later.getSession("mine"), await later.getSession("theirs")];
  await untilIdle(theirs);
  expect(await outlineOf(theirs)).toEqual(["From a program", "Resumed."]);
  expect([(await mine.info()).status, provider.requests.length]).toEqual(["interrupted", 3]);
});

test("a process that resumes calls onSessionEnd for one that is killed just before that", async () => {
  const ends = [];
  await using program = await createProgram({ hooks: { onSessionEnd: ({ runContext }) => ends.push(runContext) } });
  program.provider.reply("Done.");
  await resume(program);
  await using doomed = startScript(
    program.world,
    `import { open } from "offshoot";
     await (await (await open({ agents: [{ name: "helper" }] })).getSession("s")).prompt("Go", { runContext: "ann" });`,
    { OFFSHOOT_CRASH_AT: "run_ended" },
  );
  expect((await doomed.done).signal).toBe("SIGKILL");
  await until(() => ends.length > 0);
  expect([ends, program.provider.requests.length]).toEqual([["ann"], 1]);
});

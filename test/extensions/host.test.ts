import { describe, expect, test } from "vitest";
import { gate, startScript } from "../library/program.ts";
import { call, hang } from "../support/provider/index.ts";
import { createWorld, textAt, until, write } from "../support/world.ts";
import { createHosted, never, on, recorder } from "./hosted.ts";

const stale = expect.objectContaining({ code: "stale_context", message: expect.stringContaining("withSession") });

test("a replacement that is over leaves no async hook to slow the program's promises", async () => {
  const marksOnAPromise = () => Object.getOwnPropertySymbols(Promise.resolve()).length;
  const before = marksOnAPromise();
  await using hosted = await createHosted([]);
  await hosted.host.newSession();
  expect(marksOnAPromise()).toBe(before);
});

describe("the order of a replacement", () => {
  test("new, switch, reload and dispose, on a model that an extension provides", async () => {
    const { extension, take } = recorder();
    const gateway = ({ provider }) => [
      extension,
      (api) => api.registerProvider("gateway", { baseUrl: provider.env.CHAT_BASE_URL, apiKey: provider.key }),
    ];
    await using hosted = await createHosted(gateway, { model: "gateway/small" });
    const { host, provider } = hosted;
    expect(take()).toStrictEqual([{ type: "session_start", reason: "startup" }]);
    const first = host.session.id;
    await host.session.prompt("One");

    expect(await host.newSession()).toStrictEqual({ cancelled: false });
    const second = host.session.id;
    expect(second).not.toBe(first);
    expect(take()).toStrictEqual([
      { type: "session_before_switch", reason: "new" },
      { type: "session_shutdown", reason: "new", targetSessionId: second },
      { type: "session_start", reason: "new", previousSessionId: first },
    ]);
    await host.session.prompt("Two");

    expect(await host.switchSession(first)).toStrictEqual({ cancelled: false });
    expect(take()).toStrictEqual([
      { type: "session_before_switch", reason: "resume", targetSessionId: first },
      { type: "session_shutdown", reason: "resume", targetSessionId: first },
      { type: "session_start", reason: "resume", previousSessionId: second },
    ]);

    await host.reload();
    expect(take()).toStrictEqual([
      { type: "session_shutdown", reason: "reload", targetSessionId: first },
      { type: "session_start", reason: "reload", previousSessionId: first },
    ]);
    await host.session.prompt("Three");
    const sent = provider.requests.map(({ protocol, model, messages }) => [protocol, model, messages.length]);
    expect(sent).toEqual([1, 1, 3].map((length) => ["chat", "small", length]));

    await host.dispose();
    expect(take()).toStrictEqual([{ type: "session_shutdown", reason: "quit" }]);
    await expect(host.newSession()).rejects.toMatchObject({ code: "closed" });
  });

  test("a fork, before a prompt or at an entry, has the files of that moment", async () => {
    const { extension, take } = recorder();
    await using hosted = await createHosted([extension], { files: { a: "0" } });
    const { host, provider } = hosted;
    provider.reply(write("a", "1"), "Done.", write("a", "2"));
    await host.session.prompt("One");
    await host.session.prompt("Two");
    const source = host.session;
    const prompts = await source.getUserMessagesForForking();
    expect(prompts).toStrictEqual(["One", "Two"].map((text) => ({ entryId: expect.any(String), text })));
    take();

    const { entryId } = prompts[1];
    expect(await host.fork(entryId)).toStrictEqual({ cancelled: false, selectedText: "Two" });
    expect(take()).toStrictEqual([
      { type: "session_before_fork", entryId, position: "before" },
      { type: "session_shutdown", reason: "fork", targetSessionId: host.session.id },
      { type: "session_start", reason: "fork", previousSessionId: source.id },
    ]);
    expect(await host.session.getUserMessagesForForking()).toEqual([prompts[0]]);
    expect(textAt(await host.session.path(), "a")).toBe("1");

    expect(await host.fork(prompts[0].entryId, { position: "at" })).toStrictEqual({ cancelled: false });
    expect((await hosted.thread()).at(-1)).toBe("user: One");
    expect(textAt(await host.session.path(), "a")).toBe("0");
    expect(textAt(await source.path(), "a")).toBe("2");
  });

  test("the program's callbacks come between shutdown and start", async () => {
    const steps = [];
    let old: { sessionId: string };
    const extension = (api) => {
      steps.push("set up");
      api.on("session_start", () => steps.push("start"));
      api.on("session_shutdown", (_, ctx) => {
        old = ctx;
        steps.push("shutdown");
      });
    };
    await using hosted = await createHosted([extension]);
    const { host } = hosted;
    const first = host.session.id;
    host.setBeforeSessionInvalidate(() => steps.push(`invalidate ${old.sessionId}`));
    host.setRebindSession((session) => {
      expect(() => old.sessionId).toThrow(stale);
      steps.push(`rebind ${session.id}`);
    });
    steps.length = 0;
    await host.newSession({ withSession: (ctx) => steps.push(`with ${ctx.sessionId}`) });
    const { id } = host.session;
    expect(steps).toEqual(["shutdown", `invalidate ${first}`, "set up", `rebind ${id}`, "start", `with ${id}`]);
    expect(hosted.notices).toEqual([]);
  });

  test("two that are asked for at once happen one after the other", async () => {
    const { extension, take } = recorder();
    await using hosted = await createHosted([extension]);
    const { host } = hosted;
    const first = host.session.id;
    take();
    await Promise.all([host.newSession(), host.switchSession(first)]);
    expect(take().map(({ type, reason }) => `${reason} ${type}`)).toEqual(
      ["new", "resume"].flatMap((reason) =>
        ["before_switch", "shutdown", "start"].map((step) => `${reason} session_${step}`),
      ),
    );
    expect(host.session.id).toBe(first);
  });
});

describe("a replacement that does not happen", () => {
  test.each([
    ["says no", () => ({ cancel: true }), 0],
    ["throws", () => Promise.reject(new Error("Oops")), 4],
  ])("a handler that %s cancels it, before the target is looked up", async (_, handler, reports) => {
    const { extension, take } = recorder();
    const veto = on({ session_before_switch: handler, session_before_fork: handler });
    await using hosted = await createHosted([extension, veto]);
    const { host, offshoot, notices } = hosted;
    const { session } = host;
    await session.prompt("One");
    const [{ entryId }] = await session.getUserMessagesForForking();
    take();
    const asked = [host.newSession(), host.switchSession("x"), host.fork(entryId), host.fork("x", { position: "at" })];
    expect(await Promise.all(asked)).toStrictEqual(Array(4).fill({ cancelled: true }));
    expect(take()).toStrictEqual([
      { type: "session_before_switch", reason: "new" },
      { type: "session_before_switch", reason: "resume", targetSessionId: "x" },
      { type: "session_before_fork", entryId, position: "before" },
      { type: "session_before_fork", entryId: "x", position: "at" },
    ]);
    expect(notices).toEqual(Array(reports).fill(expect.stringMatching(/threw in its session_before_.*Oops/)));
    await expect(session.fork()).rejects.toMatchObject({ code: "cancelled" });
    expect(host.session).toBe(session);
    expect(await offshoot.listSessions()).toHaveLength(1);
  });

  test("a target that cannot be opened leaves the run in progress alone", async () => {
    const { extension, take } = recorder(["session_shutdown"]);
    await using hosted = await createHosted([extension]);
    const { host, provider, offshoot } = hosted;
    const other = await offshoot.createHost({ agent: "main" });
    const finish = gate();
    provider.reply(hang("Whole", finish.opened));
    const running = host.session.prompt("One");
    await provider.received(1);
    await expect(host.switchSession("x")).rejects.toMatchObject({ code: "not_found" });
    await expect(host.fork("x")).rejects.toMatchObject({ code: "not_found" });
    await expect(host.switchSession(other.session.id)).rejects.toMatchObject({ code: "busy" });
    finish.open();
    expect(await running).toMatchObject({ status: "completed", text: "Whole" });
    expect(take()).toEqual([]);
  });

  test("an extension that throws as it is set up again leaves the old session current, and guarded", async () => {
    let count = 0;
    const guard = (api) => {
      if (++count === 2) throw new Error("Oops");
      api.on("tool_call", () => ({ block: true }));
    };
    await using hosted = await createHosted([guard]);
    const { host, provider, echoed } = hosted;
    const { id } = host.session;
    await expect(host.newSession()).rejects.toMatchObject({ code: "extension_invalid" });
    provider.reply(call("echo", { text: "x" }));
    expect(await host.session.prompt("Go")).toMatchObject({ status: "completed", session: { id } });
    expect(echoed).toEqual([]);
  });
});

test("every member of an old api and ctx throws, and those of withSession work", async () => {
  const given = [];
  const extension = (api) =>
    api.registerCommand("keep", { handler: (_, ctx) => given.push(api, ctx, ctx.ui, { ...api }, ctx.signal) });
  await using hosted = await createHosted([extension]);
  const { host } = hosted;
  await host.session.prompt("/keep");
  const [api, ctx, ui, takenOff, signal] = given;
  await host.newSession({
    async withSession(fresh) {
      await fresh.appendEntry("mark", 1);
      await fresh.sendUserMessage("Begin");
    },
  });
  expect([api, ctx, ui].map((each) => Object.keys(each).length)).toEqual([7, 10, 4]);
  for (const each of [api, ctx, ui]) for (const key of Object.keys(each)) expect(() => each[key], key).toThrow(stale);
  for (const method of Object.values(takenOff)) expect(method).toThrow(stale);
  expect(signal.aborted).toBe(true);
  await until(async () => (await hosted.thread()).length === 3);
  expect(await hosted.thread()).toEqual(["custom: 1", "user: Begin", "assistant: Done."]);
});

describe("a run in progress", () => {
  test("is stopped after a fork's cut is fixed, and before shutdown", async () => {
    const { extension, events } = recorder(["agent_end", "session_shutdown"]);
    await using hosted = await createHosted([extension]);
    const { host, provider } = hosted;
    provider.reply(hang());
    const source = host.session;
    const running = source.prompt("One");
    await provider.received(1);
    const [{ entryId }] = await source.getUserMessagesForForking();
    await host.fork(entryId, { position: "at" });
    expect((await running).status).toBe("stopped");
    expect(events).toMatchObject([{ exitReason: "cancelled" }, { type: "session_shutdown" }]);
    expect(await hosted.thread()).toEqual(["user: One"]);
    expect((await host.session.prompt("Two")).status).toBe("completed");
  });

  test("is stopped for good, though an extension has only just sent it and answers each end with another", async () => {
    const again = (_event, _ctx, api) => void api.sendUserMessage("Again");
    await using hosted = await createHosted([on({ session_before_switch: again, agent_end: again })]);
    const { host, provider } = hosted;
    provider.respond(hang());
    const old = host.session;
    await host.newSession();
    expect((await old.info()).status).toBe("idle");
    expect((await hosted.thread(old)).at(-1)).toBe("end: stopped");
  });

  test("that a plain handle began is guarded once the host switches to it", async () => {
    await using hosted = await createHosted([on({ tool_call: () => ({ block: true }) })]);
    const { host, provider, offshoot, echoed } = hosted;
    const switched = gate();
    provider.reply(hang(call("echo", { text: "x" }), switched.opened));
    const other = await offshoot.createSession({ agent: "main" });
    const running = other.prompt("Go");
    await provider.received(1);
    await host.switchSession(other.id);
    switched.open();
    expect((await running).status).toBe("completed");
    expect(echoed).toEqual([]);
  });
});

describe("a replacement from inside", () => {
  test("a command, and from withSession", async () => {
    const { extension, events } = recorder(["session_start"]);
    const command = (api) =>
      api.registerCommand("twice", {
        description: "Goes and comes back",
        handler(args, ctx) {
          const { sessionId } = ctx;
          const withSession = (back) => back.appendEntry("args", args);
          return ctx.newSession({ withSession: (away) => away.switchSession(sessionId, { withSession }) });
        },
      });
    await using hosted = await createHosted([extension, command]);
    const { host, provider } = hosted;
    expect(host.commands).toEqual([{ name: "twice", description: "Goes and comes back" }]);
    expect(await host.session.prompt("/twice  a b ")).toMatchObject({ status: "completed", runId: null });
    expect(events.map(({ reason }) => reason)).toEqual(["startup", "new", "resume"]);
    expect(await hosted.thread()).toEqual(['custom: "a b"']);
    await host.session.prompt("/etc/hosts is a file");
    expect(provider.requests.map(({ prompt }) => prompt)).toEqual(["/etc/hosts is a file"]);
  });

  test("its own replacement is refused", async () => {
    const nested = on({ session_shutdown: ({ reason }) => reason === "new" && hosted.host.reload() });
    await using hosted = await createHosted([nested]);
    expect(await hosted.host.newSession()).toEqual({ cancelled: false });
    expect(hosted.notices).toEqual([expect.stringContaining("inside its own replacement")]);
  });

  test.concurrent.each(["tool_call", "agent_end", "agent_settled"])("a run's %s goes through", async (name) => {
    const replaced = gate();
    await using hosted = await createHosted([on({ [name]: () => hosted.host.newSession().then(replaced.open) })]);
    const { host, provider } = hosted;
    const old = host.session;
    provider.reply(call("echo", { text: "x" }));
    await old.prompt("Go");
    expect(await replaced.opened).toEqual({ cancelled: false });
    expect(host.session.id).not.toBe(old.id);
  });
});

describe("the end of a host", () => {
  test.each([
    ["dispose, close", ({ host, offshoot }) => host.dispose().then(() => offshoot.close())],
    ["close, dispose", ({ host, offshoot }) => offshoot.close().then(() => host.dispose())],
    ["all at once", ({ host, offshoot }) => Promise.all([host.dispose(), offshoot.close(), host.dispose()])],
  ])("%s: the run is stopped, and extensions are told once", async (_, end) => {
    const { extension, events } = recorder(["session_shutdown"]);
    const saving = on({ session_shutdown: (_event, _ctx, api) => api.appendEntry("last") });
    await using hosted = await createHosted([extension, saving]);
    hosted.provider.reply(hang());
    const running = hosted.host.session.prompt("Go");
    await hosted.provider.received(1);
    await end(hosted);
    expect((await running).status).toBe("stopped");
    expect(events).toStrictEqual([{ type: "session_shutdown", reason: "quit" }]);
    expect(hosted.notices).toEqual([]);
  });

  test("closing does not wait for ever on a veto that never comes", async () => {
    const asked = gate();
    await using hosted = await createHosted([on({ session_before_switch: () => asked.open() ?? never() })]);
    const replacing = hosted.host.newSession();
    await asked.opened;
    await hosted.offshoot.close();
    expect(await replacing).toEqual({ cancelled: true });
  });

  test("the process exits by itself", async () => {
    await using world = await createWorld({ git: false });
    world.provider.respond("Done.");
    const source = `
      import { open } from "offshoot";
      const offshoot = await open({ agents: [{ name: "main", prompt: "You work." }] });
      const extensions = [(api) => api.on("session_shutdown", ({ reason }) => console.log(reason))];
      const host = await offshoot.createHost({ agent: "main", extensions });
      await host.session.prompt("Go");
      await host.newSession();
      await offshoot.close();`;
    await using node = startScript(world, source);
    expect(await node.done).toMatchObject({ code: 0, stdout: "new\nquit\n", stderr: "" });
  });
});

import { join } from "node:path";
import { expect, test } from "vitest";
import { call, calls, models } from "../support/provider/index.ts";
import { bash, textAt, write, writeFiles } from "../support/world.ts";
import { bundleOf, expectShape, saidTo, sharedServer, textsOf } from "./support.ts";

const { world, server, provider, sessions, turn, heldReply } = await sharedServer(({ root }) => {
  const yaml =
    "name: sdk-chat\nprompt: You are the second agent.\nexecutor: { harness: claude-sdk, model: claude-sonnet-5-5 }";
  writeFiles(root, { "agents/sdk-chat.yaml": yaml });
  return { agentFolders: [join(root, "agents")] };
});
const fileOf = async (id, path, at?) => (await sessions.file(id, { path, at })).text();

/** Two runs of an uploaded OpenAI agent, each of which rewrites the file `a`. */
const source = await (async () => {
  const auth = `{ api_key: ${provider.key}, base_url: "${provider.url}/openai/v1" }`;
  const yaml = `name: first\nprompt: You are the first agent.\nexecutor: { model: gpt-6.1-sol, auth: ${auth} }`;
  const { session_id: id } = await sessions.createFromBundle(await bundleOf({ "first.yaml": yaml }), {
    workspace: world.repo,
  });
  const one = await turn(id, "word one", write("a", "1\n"));
  await turn(id, "word two", calls(write("a", "2\n"), write("b", "new\n")));
  return { id, one };
})();
const conversation = (request) => saidTo(request).filter((text) => !text.startsWith("[Offshoot]"));

test("a full fork sends the model both turns, and has the latest files", async () => {
  const fork = await sessions.fork(source.id, { title: "Again" });
  expectShape("POST /v1/sessions/{id}/fork", fork);
  expect(fork).toMatchObject({
    status: "idle",
    title: "Again",
    runner_id: null,
    forked_from: { session_id: source.id },
  });
  expect(fork.items).toEqual((await sessions.get(source.id)).items);

  await turn(fork.id, "recall", call("read", { path: "a" }));
  const request = provider.requests.at(-1);
  expect(request.protocol).toBe("openai");
  expect(request.system).toContain("You are the first agent.");
  expect(conversation(request)).toEqual(["word one", "Done: word one", "word two", "Done: word two", "recall"]);
  expect(request.results.at(-1).text).toMatch(/2$/m);
});

test("a fork up to a response has that turn whole, its files, and nothing later; the source is as it was", async () => {
  const before = await sessions.get(source.id);
  const fork = await sessions.fork(source.id, { up_to_response_id: source.one.response_id });
  expect(textsOf(fork.items)).toEqual(["word one", "Done: word one"]);
  expect(new Set(fork.items.map((item) => item.response_id))).toEqual(new Set([source.one.response_id]));

  await turn(fork.id, "recall", bash("cat a; ls; echo fork > a"));
  const request = provider.requests.at(-1);
  expect(conversation(request)).toEqual(["word one", "Done: word one", "recall"]);
  expect(request.results.at(-1).text).toBe("1\na");
  expect(await sessions.get(source.id)).toEqual(before);
  expect(await fileOf(source.id, "a")).toBe("2\n");
});

test("a fork onto another agent carries the history to that agent's provider", async () => {
  const { data: agents } = await server.client.agents();
  const fork = await sessions.fork(source.id, { agent_id: agents.find(({ name }) => name === "sdk-chat").id });
  expect(fork).toMatchObject({ agent_name: "sdk-chat", llm_model: models.anthropic });
  expect(fork.agent_id).not.toBe((await sessions.get(source.id)).agent_id);

  await turn(fork.id, "recall");
  const request = provider.requests.at(-1);
  expect(request.protocol).toBe("anthropic");
  expect(request.system).toContain("You are the second agent.");
  expect(request.system).not.toContain("first agent");
  expect(conversation(request)).toEqual(["word one", "Done: word one", "word two", "Done: word two", "recall"]);
  expect(request.calls.map(({ name }) => name)).toEqual(["write", "write", "write"]);
});

test("a fork can be cut at an item or before a prompt, and run at once on another model", async () => {
  const { items } = await sessions.get(source.id);
  const firstOfTwo = items.filter(({ type }) => type === "function_call_output")[1];
  const midway = await sessions.fork(source.id, { up_to_item_id: firstOfTwo.id });
  expect([await fileOf(midway.id, "a"), await sessions.files(midway.id)]).toEqual(["2\n", { files: ["a"] }]);

  provider.reply("Otherwise.");
  const second = items.findLast(({ data }) => data.role === "user");
  const retry = await sessions.fork(source.id, { before: second.id, model_override: models.google, prompt: "instead" });
  expect(retry).toMatchObject({ selected_text: "word two", model_override: models.google });
  await server.settled(retry.id);
  expect(provider.requests.at(-1).protocol).toBe("google");
  expect(conversation(provider.requests.at(-1))).toEqual(["word one", "Done: word one", "instead"]);

  const tree = await sessions.tree(retry.id);
  expectShape("GET /v1/sessions/{id}/tree", tree);
  expect(tree.session.id).toBe(source.id);
  expect(tree.forks.map(({ session }) => session.id)).toEqual(expect.arrayContaining([midway.id, retry.id]));
});

test("a fork that is refused makes nothing", async () => {
  const { agent_id: uploaded } = await sessions.get(source.id);
  const before = await sessions.list({ limit: 100 });
  for (const [body, status, message] of [
    [{ up_to_response_id: "nope" }, 400, /no response 'nope'/],
    [{ up_to_item_id: "nope" }, 400, /no entry or label 'nope'/],
    [{ up_to_respons_id: "x" }, 400, /up_to_respons_id/],
    [{ at: 1, before: 1 }, 400, /one place/],
    [{ prompt: " " }, 400, /empty/],
    [{ agent_id: "nope" }, 404, /no agent/],
    [{ agent_id: uploaded }, 404, /no agent/],
    [{ agent_id: join(world.root, "agents/sdk-chat.yaml") }, 404, /no agent/],
  ])
    await expect(sessions.fork(source.id, body)).rejects.toMatchObject({
      status,
      message: expect.stringMatching(message),
    });
  expect(await sessions.list({ limit: 100 })).toEqual(before);
});

test("switching agent keeps the session and its history, and is refused during a run", async () => {
  const { id } = await sessions.create({ model_override: models.chat });
  const held = heldReply("Noted.");
  await sessions.prompt(id, "remember");
  await held.asked;
  await expect(sessions.switchAgent(id, "sdk-chat")).rejects.toMatchObject({ status: 409, code: "conflict" });
  held.release();
  await server.settled(id);
  await expect(sessions.switchAgent(id, "default")).rejects.toMatchObject({ status: 400 });
  await expect(sessions.switchAgent(id, "nope")).rejects.toMatchObject({ status: 404 });

  expect(await sessions.switchAgent(id, "sdk-chat")).toMatchObject({ id, agent_id: "sdk-chat", model_override: null });
  await turn(id, "recall");
  expect(provider.requests.at(-1).protocol).toBe("anthropic");
  expect(saidTo(provider.requests.at(-1))).toEqual(["remember", "Noted.", "recall"]);
});

test("diffs and files are there for any entry, and reach nothing outside the session", async () => {
  const { entries } = await sessions.entries(source.id);
  const [one, two, three] = entries.filter(({ changed }) => changed.length > 0);
  const whole = await sessions.diff(source.id);
  expectShape("GET /v1/sessions/{id}/diff", whole);
  expect(whole.files).toMatchObject([
    { path: "a", status: "modified" },
    { path: "b", status: "added" },
  ]);
  expect((await sessions.diff(source.id, { entry: two.seq })).patch).toMatch(/^-1\n\+2\n$/m);
  expect((await sessions.diff(source.id, { entry: three.id })).files).toMatchObject([{ path: "b" }]);
  expect(await fileOf(source.id, "a", one.seq)).toBe("1\n");
  for (const path of ["../../token", join(world.home, "token")])
    await expect(fileOf(source.id, path)).rejects.toMatchObject({ status: 400 });
  for (const path of [".git"]) await expect(fileOf(source.id, path)).rejects.toMatchObject({ status: 404 });
});

test("a rewind can be tried, made and undone; then the work is synced, merged and deleted", async () => {
  const { id } = await sessions.fork(source.id);
  const { entries } = await sessions.entries(id);
  const before = entries.findLast(({ kind }) => kind === "user").seq;
  expect(await sessions.rewind(id, { before, dry_run: true })).toMatchObject({ changed: ["a", "b"] });
  expect(await fileOf(id, "a")).toBe("2\n");

  const rewound = await sessions.rewind(id, { before });
  expectShape("POST /v1/sessions/{id}/rewind", rewound);
  expect(rewound).toMatchObject({ selected_text: "word two", session: { can_undo_rewind: true } });
  expect(await fileOf(id, "a")).toBe("1\n");
  await sessions.rewind(id, { undo: true });
  expect((await sessions.entries(id)).entries).toEqual(entries);

  await expect(sessions.remove(id)).rejects.toMatchObject({ status: 409, message: expect.stringMatching(/unmerged/) });
  world.commit({ c: "theirs\n" });
  expect(await sessions.sync(id)).toMatchObject({ from: "main", files: ["c"], conflicts: [] });
  expect(await sessions.merge(id, { squash: true, message: "Land" })).toMatchObject({
    files: ["a", "b"],
    into: "main",
  });
  expect([textAt(world.repo, "a"), world.git("log", "-1", "--format=%s")]).toEqual(["2\n", "Land"]);
  const listed = (await sessions.list()).data;
  expect(listed.filter(({ merged }) => merged).map((each) => each.id)).toEqual([id]);
  expect(await sessions.remove(id)).toEqual({ id, object: "conversation.deleted", deleted: true });
  await expect(sessions.get(id)).rejects.toMatchObject({ status: 404, code: "not_found" });
});

test("files are listed and read at a step, never as a page, and a restore takes only them back", async () => {
  const { id } = await sessions.create({ workspace: world.repo });
  const { files } = await sessions.files(id);
  await turn(
    id,
    "build",
    bash("echo '<script></script>' > index.html; mkdir out; echo '/out' > .gitignore; touch out/x"),
  );
  const at = (await sessions.entries(id)).entries.length;
  const restored = await sessions.restore(id, { at: 1 });
  expectShape("POST /v1/sessions/{id}/restore", restored);
  expect(restored).toMatchObject({ changed: [".gitignore", "index.html"], changed_local: ["out"], previous_seq: at });
  expect((await sessions.entries(id)).entries).toHaveLength(at + 1);
  expect(await sessions.files(id, { ignored: true })).toEqual({ files });
  expect((await sessions.files(id, { at, ignored: true })).files).toEqual([
    ".gitignore",
    ...files,
    "index.html",
    "out/",
  ]);
  expect((await sessions.files(id, { at, under: "out" })).files).toEqual(["out/x"]);
  expect((await sessions.file(id, { at, path: "index.html" })).type).toBe("application/octet-stream");
  for (const refusal of [sessions.file(id, { path: "../a" }), sessions.restore(id, { at: 99 })].map((each) =>
    each.catch((error) => error),
  ))
    expect(await refusal).toMatchObject({ status: 400, hint: expect.any(String) });
});

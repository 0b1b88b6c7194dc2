import { randomBytes } from "node:crypto";
import sharp from "sharp";
import { describe, expect, test } from "vitest";
import { readEntries } from "../../src/store/conversation/threads.ts";
import { readBlob } from "../../src/store/files/blobs.ts";
import {
  call,
  calls,
  cutOff,
  endEarly,
  models,
  outOfQuota,
  overloaded,
  rateLimited,
  say,
  think,
} from "../support/provider/index.ts";
import { bash, textAt, writeFiles } from "../support/world.ts";
import { createRunWorld } from "./support.ts";

const stored = async (world) => readEntries(world.runtime.store.db, (await world.session()).threadId);

test("no model is sent another's reasoning, across changes of model, a fork and a compaction", async () => {
  await using world = await createRunWorld();
  const { provider } = world;
  const turn = (name) => provider.reply(think(`Musing of ${name}`, bash("true")), think(`Musing of ${name}`, "Done."));
  turn("anthropic");
  await world.first("begin");
  const before = await stored(world);
  for (const name of ["openai", "google", "chat", "anthropic"]) {
    turn(name);
    await world.json("run", `ask ${name}`, "--session", "s", "--model", models[name]);
  }
  turn("openai");
  await world.json("fork", "s", "--at", 6, "--model", models.openai, "in a fork");
  provider.reply("The gist.");
  await world.json("compact", "s");
  turn("anthropic");
  expect((await world.next("after the compaction")).status).toBe("completed");

  for (const { protocol, body } of provider.requests) {
    const owners = JSON.stringify(body).match(/(?<=Musing of )\w+/g) ?? [];
    expect(owners.filter((owner) => owner !== protocol)).toEqual([]);
  }
  expect(provider.requests[1].reasoning).toEqual(["Musing of anthropic"]);
  expect((await stored(world)).slice(0, before.length)).toEqual(before);
});

test("awkward call ids are sent legal, distinct, paired and the same each time", async () => {
  await using world = await createRunWorld();
  const { provider } = world;
  const ids = ["f.x:0", "f_x_0", "x".repeat(83), "again", "again", "again"];
  provider.reply(...ids.map((id, number) => call("bash", { command: `echo ${number}` }, { id })), "Done.");
  await world.json("run", "go", "--name", "s", "--model", models.chat);
  for (const model of Object.values(models)) {
    provider.reply(bash("true"), "Done.");
    await world.next("again", { model });
    const [first, second] = provider.requests.slice(-2);
    const sent = first.calls.map(({ id }) => id);
    expect(new Set(sent).size).toBe(sent.length);
    expect(first.results.slice(0, 6).map(({ id, text }) => [id, text])).toEqual(ids.map((_, n) => [sent[n], `${n}`]));
    expect(second.calls.slice(0, -1)).toEqual(first.calls);
  }
});

describe.each(Object.entries(models))("over %s", (protocol, model) => {
  const options = { env: { OFFSHOOT_MODEL: model } };

  test("blank text, silent tools, bare reasoning and broken bytes are accepted ever after", async () => {
    await using world = await createRunWorld(options);
    const emoji = (lead) => bash(`printf '${lead}'; yes 😀 | head -30000 | tr -d '\\n'`);
    world.provider.reply(
      { ...bash("true"), text: "" },
      calls(emoji(""), emoji("x"), bash("printf 'a\\0b\\377\\376c\\360\\237'")),
      think("Nothing to add."),
      "Done.",
    );
    world.provider.respond(say("Half \ud83d of it"));
    await world.json("run", "go", "--name", "s");
    for (const next of Object.values(models))
      expect((await world.next("more", { model: next })).status).toBe("completed");

    const texts = world.provider.requests.at(-1).results.map(({ text }) => text);
    const cut = expect.stringMatching(/😀\n\[The middle .*\]\n😀/u);
    expect(texts).toEqual(["[No output.]", cut, cut, expect.stringMatching(/^a.?b\uFFFD+c\uFFFD+\n\n.*was empty/)]);
    expect(JSON.stringify(await stored(world))).not.toMatch(/\\ud[89a-f]|\\u0000/);
  });

  test("calls that cannot be run get error results, and the run goes on", async () => {
    await using world = await createRunWorld(options);
    // Gemini sends arguments as an object, so they cannot be anything but JSON.
    const broken =
      protocol === "google" ? [] : [call("bash", "{not json"), cutOff("write", '{"path":"a","content":"ha')];
    world.provider.reply(call("teleport"), call("bash", { program: "ls" }), ...broken, "Done.");
    expect((await world.json("run", "go", "--name", "s")).status).toBe("completed");
    const reasons = ["no tool named", "arguments are invalid", "not valid JSON", "cut off by the output limit"];
    expect(world.provider.requests.at(-1).results.map(({ text }) => text)).toEqual(
      reasons.slice(0, 2 + broken.length).map((reason) => expect.stringContaining(reason)),
    );
    expect(textAt(await world.folder(), "a")).toBe("0\n");
    world.provider.respond("Fine.");
    for (const next of Object.values(models))
      expect((await world.next("more", { model: next })).status).toBe("completed");
  });

  test("passing faults are retried, and no half reply joins the history", async () => {
    await using world = await createRunWorld(options);
    world.provider.reply(endEarly(), rateLimited(1), overloaded(), "Whole.");
    const { stdout } = await world.offshoot("run", "go", "--name", "s", "--events");
    const retries = stdout
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line))
      .filter(({ type }) => type === "retry");
    expect(retries.map(({ delayMs }) => delayMs >= 1000)).toEqual([false, true, false]);
    expect((await world.entries()).map(({ text }) => text)).toEqual(["go", "Whole."]);
    expect(world.provider.requests[3].body).toEqual(world.provider.requests[0].body);
  });
});

test.each([
  ["a bad key", { failure: "bad_key" }, /ANTHROPIC_API_KEY/],
  ["a spent quota", outOfQuota(), /credit|billing|quota/i],
])("%s is not retried, and the session goes on once it is mended", async (_name, failure, hint) => {
  await using world = await createRunWorld();
  world.provider.reply(failure, "Better.");
  const { error, session } = await world.json("run", "go", "--name", "s", { exit: 1 });
  expect([session.status, world.provider.requests.length]).toEqual(["failed", 1]);
  expect(error.hint).toMatch(hint);
  expect((await world.next("again")).text).toBe("Better.");
});

test("an image over the limit is shrunk, attached or read, and its original is kept", async () => {
  await using world = await createRunWorld();
  const raw = { width: 1400, height: 1400, channels: 3 };
  const original = await sharp(randomBytes(1400 * 1400 * 3), { raw })
    .png({ compressionLevel: 0 })
    .toBuffer();
  writeFiles(world.repo, { "big.png": original });
  world.provider.reply(call("read", { path: "big.png" }), "Noise.");
  await world.json("run", "look", "--name", "s", "--with-changes", "--attach", "big.png");
  world.provider.respond("Still noise.");
  for (const model of Object.values(models)) {
    await world.next("again", { model });
    const sizes = world.provider.requests.at(-1).images.map(({ data }) => data.length < original.length);
    expect(sizes).toEqual([true, true]);
  }
  const attachments = (await stored(world)).flatMap((entry) => entry.attachments ?? []);
  const kept = await Promise.all(attachments.map((each) => readBlob(world.runtime.store.db, each.original)));
  expect(kept.map((bytes) => original.equals(bytes))).toEqual([true, true]);
});

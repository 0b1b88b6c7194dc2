import { describe, expect, test } from "vitest";
import { call, models, say } from "../support/provider/index.ts";
import { bash, createWorld, textAt, until, write } from "../support/world.ts";

describe.each(Object.entries(models))("over %s", (_protocol, model) => {
  test("a run is killed, resumed, forked with its files, and merged", async () => {
    await using world = await createWorld({ env: { OFFSHOOT_MODEL: model } });
    const { provider } = world;
    provider.reply(write("a", "1\n"), bash("echo detour > a; echo once >> ran; echo begun; sleep 600"));
    const running = world.start("run", "fix it", "--name", "first");
    await provider.received(2);
    const folder = await world.path("first");
    await until(() => textAt(folder, "ran"));
    await running.kill();

    provider.reply(say("That went badly."));
    expect(await world.json("resume")).toMatchObject({ status: "completed", text: "That went badly." });
    expect(textAt(folder, "ran")).toBe("once\n");
    expect((await world.entries("first")).map(({ seq, kind, changed }) => [seq, kind, changed])).toEqual([
      [1, "user", []],
      [2, "assistant", []],
      [3, "tool_result", ["a"]],
      [4, "assistant", []],
      [5, "tool_result", ["a", "ran"]],
      [6, "assistant", []],
    ]);

    provider.reply(call("read", { path: "a" }), write("cache", "warm\n"), say("Cached."));
    const fork = await world.json("fork", "first", "--at", 3, "--name", "second", "try it with a cache");
    expect(fork.session).toMatchObject({ branch: "session/second", forkedFrom: { seq: 3 } });
    expect(provider.requests.at(-1).text).not.toContain("detour");
    expect(provider.requests.at(-1).system).toBe(provider.requests[0].system);

    expect((await world.json("diff", "first", "second")).files).toMatchObject([
      { path: "a", status: "modified" },
      { path: "cache", status: "added" },
      { path: "ran", status: "deleted" },
    ]);
    expect(textAt(world.repo, "a")).toBe("0\n");
    const { commit } = await world.json("merge", "second");
    expect(world.git("rev-parse", "main", "session/second")).toBe(`${commit}\n${commit}`);
    expect([textAt(world.repo, "a"), textAt(world.repo, "cache"), textAt(world.repo, "ran")]).toEqual([
      "1\n",
      "warm\n",
      undefined,
    ]);
    expect(world.git("status", "--porcelain")).toBe("");
  });
});

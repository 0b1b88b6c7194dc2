import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { say } from "../support/provider/index.ts";
import { createDatabase, dialects } from "../support/stores.ts";
import { bash, createWorld, textAt, until, write } from "../support/world.ts";

describe.runIf(dialects.includes("postgres"))("on PostgreSQL", () => {
  test("a session goes through its whole life", async () => {
    await using database = await createDatabase("postgres");
    await using world = await createWorld({ env: { OFFSHOOT_DATABASE_URL: database.where.databaseUrl } });
    world.provider.reply(write("a", "1\n"), bash("printf 'x\\0y' > b; sleep 600"));
    const running = world.start("run", "count to one", "--name", "s");
    await world.provider.received(2);
    const folder = await world.path("s");
    await until(() => textAt(folder, "b"));
    await running.kill();
    await until(async () => (await world.json("list"))[0].status === "interrupted");

    world.provider.reply(say("Back."));
    expect(await world.json("resume")).toMatchObject({ status: "completed", text: "Back." });
    await world.json("fork", "s", "--at", 5, "--name", "f");
    expect(await world.json("rewind", "s", "--to", 3)).toMatchObject({ changed: ["b"] });
    expect(await world.json("search", "count")).toMatchObject([
      { sessionName: "s", seq: 1 },
      { sessionName: "f", seq: 1 },
    ]);
    await world.json("rm", "s", "--force");
    await world.json("gc");
    expect(await world.json("merge", "f")).toMatchObject({ files: ["a", "b"] });
    expect(textAt(world.repo, "b")).toBe("x\0y");
    expect(existsSync(join(world.home, "offshoot.db"))).toBe(false);
  });
});

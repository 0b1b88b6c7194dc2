import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { gate, userTexts } from "../runs/support.ts";
import { call, hang, httpError, say } from "../support/provider/index.ts";
import { bash, createWorld, textAt, write, writeFiles } from "../support/world.ts";
import { hasTerminal, keys, openChat, paste } from "./terminal.ts";

describe.skipIf(!hasTerminal)("the chat", () => {
  test("prompt, stop, fork, quit, resume", async () => {
    await using world = await createWorld();
    const { provider } = world;
    provider.reply(call("edit", { path: "a", old_text: "0", new_text: "1" }), "It is **one** now.", hang("Let me see"));
    await using chat = openChat(world, "--name first");
    await chat.rests();
    await chat.send("make it one", "It is one now.");
    expect(chat.text).toContain("› make it one\n\n✓ edit a\n  - 0\n  + 1\n\nIt is one now.");
    expect(chat.text).toMatch(/claude-sonnet-5-5 · session\/first · \d+% of \S+ · <?\$0\.\d\d$/);

    chat.type("make it two\r");
    await chat.sees("Let me see");
    chat.type("and hurry\r");
    await chat.sees("pending: and hurry");
    chat.type(keys.escape);
    await chat.until(() => chat.input === "› and hurry");
    chat.type(keys.ctrlC);
    await chat.rests("The run was stopped.");

    chat.type("/fork\r");
    await chat.sees(/→ +\d+ › make it two/);
    chat.type(keys.enter);
    await chat.until(() => chat.input === "› make it two");
    provider.reply(bash("cat a"), "Forked and done.");
    await chat.send("\x17three", "Forked and done.");
    expect(provider.requests.at(-1).text).not.toMatch(/make it two|hurry/);
    expect(provider.requests.at(-1).prompt).toBe("make it three");
    expect(provider.requests.at(-1).results.at(-1).text).toBe("1");

    chat.type(keys.ctrlD);
    expect(await chat.ended()).toBe(0);
    const [, fork] = /offshoot chat --session (\S+)$/.exec(chat.text);
    expect(fork).not.toBe("first");

    await using again = openChat(world, `chat --session ${fork}`);
    await again.rests("Forked and done.");
    expect(again.text).toContain("✓ edit a\n  - 0\n  + 1");
    again.type(keys.up);
    await again.until(() => again.input === "› make it three");
    again.type(`${keys.down}/resume\r`);
    await again.sees("Resume which session?");
    again.type("zebra");
    await again.sees("Nothing matches.");
    // This word is in the conversation, and not in its name or title.
    again.type("\x15two");
    await again.sees("→ first  …two");
    await again.send("", "The run was stopped.");
    provider.reply("Back in the first.");
    await again.send("go on", "Back in the first.");
    expect(userTexts(provider.requests.at(-1))).toEqual(
      expect.arrayContaining(["make it one", "make it two", "go on"]),
    );
    expect(provider.requests.at(-1).text).not.toContain("three");
    again.type(keys.ctrlC + keys.ctrlC);
    expect(await again.ended()).toBe(0);
  });

  test("steering, live output, approvals and questions", async () => {
    await using world = await createWorld();
    const { provider } = world;
    writeFiles(world.home, { "agents/careful.yaml": "name: careful\napprove: [bash]\n" });
    const reply = gate();
    provider.reply(
      hang(bash("echo $((6 * 7)); until [ -e go ]; do sleep 0.02; done"), reply.opened),
      bash("rm a # \x1b]0;hidden\x07"),
      call("ask", { question: "Which colour?" }),
      "All settled.",
    );
    await using chat = openChat(world, "--here --agent careful");
    await chat.rests();
    chat.type("start\r");
    await provider.received(1);
    chat.type("use tabs");
    await chat.sees("› use tabs");
    reply.open();
    // The question does not take the keys from a message that is half written.
    await chat.sees("Send or clear your text to answer.");
    chat.type(" please\r");
    await chat.sees(/pending: use tabs please.*→ Yes/s);
    chat.type("y\r");
    await chat.sees(/● bash echo.*\n {4}42\n/);
    writeFiles(world.repo, { go: "" });

    expect((await provider.received(2)).prompt).toBe("use tabs please");
    await chat.sees(/\? bash rm a # \\u\{1b\}\]0;hidden\\u\{7\}.*→ Yes/s);
    expect(chat.text).not.toContain("pending");
    chat.type("keep that file\r");
    await chat.sees(/Which colour\?.*Your answer/s);
    await chat.send("green", "All settled.");
    const results = provider.requests.at(-1).results.map(({ text }) => text);
    expect(results).toEqual(["42", expect.stringContaining("They said: keep that file"), "green"]);
    expect(textAt(world.repo, "a")).toBe("0\n");
    expect(chat.raw).not.toContain("\x1b]0;");
  });

  test("a big paste, a long reply, an error and a resize leave the screen whole", async () => {
    await using world = await createWorld();
    const { provider } = world;
    const pasted = Array.from({ length: 3000 }, (_, n) => `pasted ${n}`);
    const code = Array.from({ length: 300 }, (_, n) => `line ${n}\n`);
    const reply = gate();
    provider.reply(hang(say(["```\n", ...code, "```\n\x1b[2J", "word ".repeat(400), "the end"]), reply.opened));
    await using chat = openChat(world, "", { columns: 60, rows: 16, env: { NO_COLOR: "1", CI: "true" } });
    await chat.rests();
    chat.type(`one\\\rtwo\x1b\r日本\n${paste(pasted.join("\r"))}`);
    await chat.sees("› one\n  two\n  日本\n  [paste 1: 3,000 lines]");
    chat.type(keys.enter);
    await chat.sees(/end\n.*Esc to stop/s);
    reply.open();
    await chat.rests();
    expect(provider.requests[0].prompt).toBe(["one", "two", "日本", ...pasted].join("\n"));
    expect(chat.text.match(/line \d+\n/g)).toEqual(code);
    expect(chat.text.match(/word/g)).toHaveLength(400);

    const command = `npm install ${"a-long-name ".repeat(8)}--save`;
    provider.reply(`\`\`\`\n${command}\n\`\`\`\nCopy that.`);
    await chat.send("how?", "Copy that.");
    expect(chat.raw).toContain(command);

    chat.resize(40);
    await chat.sees(/\n\n─{39}\n› Type a message.*\n─{39}\n.* · \d+% · <?\$\d\.\d\d$/);
    provider.reply(httpError(400, { error: { message: "Not today." } }));
    await chat.send("again", /Error: .*Not\stoday.*Hint: /s);
    expect(chat.text.match(/^─+$/gm)).toHaveLength(2);
    // biome-ignore lint/suspicious/noControlCharactersInRegex: it looks for colours, and for the screen being wiped
    expect(chat.raw).not.toMatch(/\x1b\[([\d;]*m|[23]J)/);
  });

  test("rewind, tree, diff, model and merge", async () => {
    await using world = await createWorld();
    const { provider } = world;
    provider.reply(write("kept", "1\n"), "Wrote one.", write("dropped", "2\n"), "Wrote two.", "Other model.");
    await using chat = openChat(world, "--name s");
    await chat.rests();
    await chat.send("first", "Wrote one.");
    await chat.send("second", "Wrote two.");
    const folder = await world.path("s");
    chat.type("/rew\t\r");
    await chat.sees(/→ +\d+ › second/);
    chat.type(keys.enter);
    await chat.sees(/1 file will change:\n +dropped\n.*Rewind\?/s);
    expect(textAt(folder, "dropped")).toBe("2\n");
    chat.type(keys.enter);
    await chat.until(() => chat.input === "› second");
    expect(textAt(folder, "dropped")).toBeUndefined();

    await chat.send("\x15/tree", /◆ s {2}first\n +└─ at \d+: rewound {2}second/);
    await chat.send("/diff", "1 file changed:\n  kept  +1 -0");
    chat.type("/model nowhere/x\r");
    await chat.sees(/Error: .*unknown provider.*› \/model nowhere\/x/s);
    await chat.send("\x15/model chat/qwen3", "The model is now chat/qwen3.");
    await chat.send("third", "Other model.");
    expect(provider.requests.at(-1)).toMatchObject({ model: "qwen3", prompt: "third" });
    expect(provider.requests.at(-1).text).not.toContain("Wrote two.");
    await chat.send("/merge", "Merged into main");
    expect(textAt(world.repo, "kept")).toBe("1\n");
  });

  test("an extension's commands and questions, and sessions that were never prompted", async () => {
    await using world = await createWorld();
    const extension = (greeting) => `export default (api) => {
      api.on("session_start", async ({ reason }, { ui }) => {
        if (reason === "startup") ui.notify("Ready: " + (await ui.confirm("Begin?")));
      });
      api.registerCommand("fresh", { handler: (_, context) => context.newSession() });
      api.registerCommand("greet", {
        description: "say hello",
        async handler(args, { ui }) {
          const mood = await ui.select("Mood?", ["calm", "wild"]);
          console.log("${greeting}", args, mood, await ui.input("To whom?"));
        },
      });
    };`;
    writeFiles(world.root, { "greet.ts": extension("Hello") });
    await using chat = openChat(world, `--extension ${join(world.root, "greet.ts")}`);
    await chat.sees("Begin?");
    await chat.send("", "Ready: true");
    writeFiles(world.root, { "greet.ts": extension("Howdy") });
    await chat.send("/reload", "loaded again");
    chat.type("/gr");
    await chat.sees("→ /greet  say hello");
    chat.type("\tthere\r");
    await chat.sees("→ calm");
    chat.type(keys.down + keys.enter);
    await chat.sees("To whom?");
    await chat.send("world", "Howdy there wild world");

    await chat.send("/new", /(◆.*){2}/s);
    await chat.send("/fresh", /(◆.*){3}/s);
    expect(chat.text).not.toContain("Error");
    chat.type("/quit\r");
    expect(await chat.ended()).toBe(0);
    expect(chat.text).not.toContain("come back");
    expect(await world.json("list")).toEqual([]);
    expect(world.git("branch", "--format=%(refname:short)")).toBe("main");
    expect(world.provider.requests).toEqual([]);
  });
});

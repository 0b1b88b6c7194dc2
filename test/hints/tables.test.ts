// Each surface's words for the next steps must name what that surface really has.
import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { commandsOf } from "../../src/cli/chat/commands/table.ts";
import { chatWording } from "../../src/cli/chat/hints.ts";
import { buildProgram } from "../../src/cli/program.ts";
import { commands, flags } from "../../src/core/hints/actions.ts";
import { action, option } from "../../src/core/hints/phrase.ts";
import { routes } from "../../src/http/routes.ts";
import { apiWording, boardWording } from "../../src/http/server/hints.ts";
import * as entryPoint from "../../src/index.ts";
import { libraryWording } from "../../src/library/hints.ts";
import { Offshoot } from "../../src/library/offshoot.ts";
import { Session } from "../../src/library/session.ts";
import { Tasks } from "../../src/library/tasks.ts";
import { mcpWording } from "../../src/mcp/hints.ts";
import { fileTools } from "../../src/mcp/tools/files.ts";
import { otherSessionTools } from "../../src/mcp/tools/others.ts";
import { sessionTools } from "../../src/mcp/tools/session.ts";

const program = buildProgram({});
const flagsOf = (command) => command.options.flatMap(({ long, short }) => [long, short]).filter(Boolean);
const subcommand = (parent, name) => parent.commands.find((each) => each.name() === name);

const sourcesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => /\.tsx?$/.test(name))
    .map((name) => ({ name, text: readFileSync(`${folder}/${name}`, "utf8") }));

/** Each match of `pattern` in a surface's words for every action and option. There must be some. */
function named(wording, pattern) {
  const actions = Object.keys(commands).flatMap((name) => [action(name, "s"), action(name, "s", "REF")]);
  const all = [...actions, ...Object.keys(flags).map(option)].map((each) => each.wordedFor({ wording }));
  const matches = all.flatMap((words) => [...words.matchAll(pattern)].map((match) => match.slice(1)));
  expect(matches).not.toEqual([]);
  return matches;
}

test("no layer below the surfaces names a command or a flag", () => {
  const all = [program, subcommand(program, "task")].flatMap((parent) => parent.commands);
  const names = all.map((command) => command.name()).join("|");
  const longFlags = all.flatMap(flagsOf).filter((flag) => flag.startsWith("--"));
  // A flag with no space beside it is an argument for another program.
  const flag = `(${longFlags.join("|")})(?![\\w=-])`;
  const naming = new RegExp(`\\boffshoot (${names})\\b| ${flag}|${flag} `);
  const found = sourcesIn("src")
    .filter(({ name }) => !/^(cli|http|mcp|client)\b|^core\/hints\//.test(name))
    .flatMap(({ name, text }) =>
      text
        .replace(/\/\*[\s\S]*?\*\/|(^|\s)\/\/.*/g, "")
        .replace(/'git [^']*'/g, "")
        .split("\n")
        .filter((line) => naming.test(line))
        .map((line) => `${name}: ${line.trim()}`),
    );
  // Git's reflog has this, whichever surface merged.
  expect(found).toEqual([expect.stringContaining('= "offshoot merge"')]);
});

test("the command line has each command and flag", () => {
  for (const [line] of named({}, /^'offshoot (.*?)(?: -- .*)?'$/g)) {
    const [name, ...words] = line.split(" ");
    const command =
      name === "task" || line.startsWith("mcp login")
        ? subcommand(subcommand(program, name), words[0])
        : subcommand(program, name);
    expect(flagsOf(command), line).toEqual(expect.arrayContaining(words.filter((word) => word.startsWith("-"))));
  }
});

test("the chat has each slash command and flag", () => {
  const wording = chatWording(() => "s");
  for (const [name] of named(wording, /^\/(\w+)/g))
    expect(commandsOf({ host: { commands: [] }, markdown: { commands: [] } }).map((each) => each.name)).toContain(name);
  for (const [flag] of named(wording, /^(--[\w-]+)/g)) expect(flagsOf(subcommand(program, "chat"))).toContain(flag);
});

test("the library has each method, and declares each option", () => {
  const owners = { "session.": Session.prototype, "offshoot.": Offshoot.prototype, "offshoot.tasks.": Tasks.prototype };
  for (const [owner, method] of named(libraryWording, /^([\w.]+\.)?(\w+)\(/g))
    expect((owner ? owners[owner] : entryPoint)[method], owner + method).toBeTypeOf("function");
  const sources = ["library", "sessions", "explore", "transcripts"].flatMap((folder) => sourcesIn(`src/${folder}`));
  const declared = sources.flatMap(({ text }) => [...text.matchAll(/readonly (\w+)\??:/g)].map(([, key]) => key));
  for (const [key] of named(libraryWording, /(?:\{|\w,) (\w+)(?=[:,]| \})/g)) expect(declared).toContain(key);
});

test("the API has each route, and takes each body and field", () => {
  for (const [request, query, body] of named(apiWording, /^([A-Z]+ [^\s?]+)(?:\?(\S+))?(?: (\{.*\}))?/g)) {
    const route = routes.find(({ on }) => new RegExp(`^${on.replace(/\{\w+\}/g, "[^/]+")}$`).test(request));
    expect(route, request).toBeDefined();
    if (body) expect(route.body.parse(JSON.parse(body))).toMatchObject(JSON.parse(body));
    for (const [key] of new URLSearchParams(query)) expect(route.query.shape).toHaveProperty(key);
  }
  const shapes = routes.flatMap(({ body }) => body?.options ?? body ?? []).map(({ shape }) => shape ?? {});
  for (const [field] of named(apiWording, /(?:^|as |\()"(\w+)"/g)) expect(shapes.flatMap(Object.keys)).toContain(field);
});

test("the board has each control", () => {
  const sources = sourcesIn("web/src").map(({ text }) => text);
  for (const [label] of named(boardWording, /“(.*?)”/g)) {
    const asLabel = new RegExp(`"${label}"|^ *${label}$`, "m");
    expect
      .soft(
        sources.some((text) => asLabel.test(text)),
        label,
      )
      .toBe(true);
  }
});

test("the MCP server has each tool", () => {
  const tools = [...fileTools(), ...sessionTools, ...otherSessionTools].map(({ name }) => name);
  for (const current of ["s", "other"])
    for (const [tool] of named(mcpWording(current), /the (\w+) tool/g)) expect(tools).toContain(tool);
});

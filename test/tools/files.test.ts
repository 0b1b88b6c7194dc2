import fs from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import sharp from "sharp";
import { describe, expect, test } from "vitest";
import { offsetsOf, replaceAt, withLf } from "../../src/tools/files/replace.ts";
import { maxReadChars } from "../../src/tools/read.ts";
import { toolBench } from "./bench.ts";

const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");
const latin1 = (text) => Buffer.from(text, "latin1");

describe("paths", () => {
  test("no tool leaves the sandbox, by any route", async () => {
    const { root, folder, sh, fails } = toolBench({ "sub/a": "a" });
    const outside = join(root, "outside");
    sh(`mkdir -p ${outside}/deep ${folder}-twin; echo secret >${outside}/s
      ln -s ${outside} dir; ln -s ${outside}/s file; ln -s ${outside}/new dangling; ln -s ${outside}/no/such far
      ln -s ${outside}/deep deep; ln -s deep/../new up; ln -s dangling chain`);
    const paths = ["..", "../x", `${outside}/s`, `${folder}-twin/x`, "~/x", "sub/../../x"];
    for (const path of [...paths, "dir/s", "dir/new/deeper", "file", "dangling", "far/x", "up", "chain"]) {
      for (const tool of ["read", "write", "edit", "grep", "glob"]) {
        const args = { path, content: "x", old_text: "secret", new_text: "x", pattern: "secret" };
        expect(await fails(tool, args), `${tool} ${path}`).toContain("outside the sandbox");
      }
    }
    expect(fs.readdirSync(outside).sort()).toEqual(["deep", "s"]);
  });

  test("absolute paths and symlinks that stay inside work", async () => {
    const { at, sh, ok } = toolBench({ "..a": "a" });
    sh("ln -s made/later link");
    expect(await ok("read", { path: at("..a") })).toBe("1\ta");
    expect(await ok("write", { path: at("link"), content: "b" })).toBe("Created link (1 B).");
    expect([fs.readlinkSync(at("link")), fs.readFileSync(at("made/later"), "utf8")]).toEqual(["made/later", "b"]);
  });

  test("git's own files cannot be written", async () => {
    const { sh, fails, ok } = toolBench({ "nested/.git/config": "a" });
    sh("ln -s nested/.git alias");
    for (const path of [".git", "nested/.git/hooks/x", "new/.GIT/config", "alias/config"]) {
      expect(await fails("write", { path, content: "" })).toContain("belongs to git");
    }
    expect(await ok("write", { path: ".github/.gitignore", content: "" })).toContain("Created");
  });

  test("a path that cannot work gets its cause", async () => {
    const { sh, fails } = toolBench({ "src/index.ts": "" });
    sh("ln -s loop loop; mkfifo fifo");
    expect(await fails("read", { path: "src/index.js" })).toBe(
      "src/index.js does not exist. Did you mean src/index.ts?",
    );
    const causes = {
      loop: "loop",
      fifo: "a pipe",
      "src/index.ts/x": "is a file",
      "a\0": "NUL",
      ["n".repeat(300)]: "too long",
    };
    for (const [path, cause] of Object.entries(causes)) {
      for (const tool of ["read", "write", "edit", "grep"]) {
        expect(await fails(tool, { path, content: "", old_text: "a", new_text: "", pattern: "a" })).toContain(cause);
      }
    }
    for (const path of ["src", "new/", "."]) expect(await fails("write", { path, content: "" })).toContain("folder");
  });
});

describe("read", () => {
  test("numbers lines, whatever the encoding, and pages", async () => {
    const { ok, fails } = toolBench({
      a: "\ufeffone\r\ntwo\n\nfour",
      b: utf16("é\r\n"),
      c: latin1("caf\xe9"),
      "d/e": "",
    });
    expect(await ok("read", { path: "a", offset: 0, limit: 0 })).toBe("1\tone\n2\ttwo\n3\t\n4\tfour");
    expect(await ok("read", { path: "a", offset: 2, limit: 1 })).toBe(
      "2\ttwo\n[There is more. Continue with offset 3.]",
    );
    expect(await fails("read", { path: "a", offset: 5 })).toContain("only 4 lines");
    expect(await ok("read", { path: "b" })).toBe("1\té");
    expect(await ok("read", { path: "c" })).toBe("1\tcaf\ufffd");
    expect(await ok("read", { path: "d/e" })).toBe("[d/e is empty.]");
    expect(await ok("read", { path: "." })).toBe(".git\na\nb\nc\nd/");
  });

  test("bounds huge files and lines", async () => {
    const wide = `${"😀".repeat(3_000_000)}\nnext`;
    const { ok, at } = toolBench({ wide, long: `${"é".repeat(99)}\n`.repeat(10_000) });
    expect(await ok("read", { path: "wide" })).toMatch(/^1\t(😀){999}…\n2\tnext\n\[Lines that end in …/);
    expect(await ok("read", { path: "long", offset: 1200 })).not.toContain("\ufffd");
    fs.truncateSync(at("long"), 3 * 2 ** 30);
    const text = await ok("read", { path: "long" });
    expect(text.length).toBeLessThan(maxReadChars + 100);
    expect(text).toMatch(/Continue with offset \d+\.\]$/);
  });

  test("shows an image by its content, and refuses other binary files", async () => {
    const png = await sharp({ create: { width: 4, height: 4, channels: 3, background: "red" } })
      .png()
      .toBuffer();
    const { call, fails } = toolBench({ "shot.txt": png, "broken.png": png.subarray(0, 50), bin: "\x7fELF\0\0" });
    expect(await call("read", { path: "shot.txt" })).toMatchObject({ attachments: [{ mediaType: "image/png" }] });
    expect(await fails("read", { path: "broken.png" })).toContain("damaged");
    expect(await fails("read", { path: "bin" })).toContain("binary file of 6 B");
  });
});

describe("write", () => {
  test("announces the path first, keeps the mode, and leaves a hard link's twin alone", async () => {
    const { at, sh, ok, announced } = toolBench({ run: "old" });
    sh("chmod 751 run; ln run twin");
    await ok("write", { path: "run", content: "new" });
    await ok("edit", { path: "run", old_text: "new", new_text: "newer" });
    expect(announced).toEqual([
      [at("run"), "old"],
      [at("run"), "new"],
    ]);
    expect(fs.statSync(at("run")).mode & 0o777).toBe(0o751);
    expect(["run", "twin"].map((name) => fs.readFileSync(at(name), "utf8"))).toEqual(["newer", "old"]);
  });

  test("writes nothing if the old bytes could not be saved, and needs no output folder", async () => {
    const { folder, sandbox, ok, fails } = toolBench();
    fs.rmdirSync(sandbox.outputFolder);
    await ok("write", { path: "a", content: "a" });
    sandbox.willWrite = () => Promise.reject(new Error(`No lease on ${folder}/b.`));
    expect(await fails("write", { path: "new/b", content: "b" })).toBe("No lease on ./b.");
    expect(fs.readdirSync(folder).sort()).toEqual([".git", "a"]);
  });
});

describe("edit", () => {
  test.each([
    ["CRLF and a BOM", "\ufeffa\r\nb\r\n", "a\nb", "x\ny\nz", "\ufeffx\r\ny\r\nz\r\n"],
    ["CRLF in a last line with no ending", "a\r\nb", "b", "b\nc", "a\r\nb\r\nc"],
    ["mixed endings", "a\nb\r\nc\nd\r\n", "a\nb\nc\n", "a\nnew\nb\nc\n", "a\nnew\r\nb\r\nc\nd\r\n"],
    ["LF when given CRLF", "a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"],
    ["bytes that are not UTF-8", latin1("caf\xe9 = 1 \xff"), "= 1", "= 2", latin1("caf\xe9 = 2 \xff")],
    ["UTF-16", utf16("é\r\nb"), "é\nb", "😀\nc", utf16("😀\r\nc")],
    ["big-endian UTF-16", utf16("é b").swap16(), "b", "c", utf16("é c").swap16()],
    ["dollar signs", "a é b", "é", "$& $1 $$ ü", "a $& $1 $$ ü b"],
  ])("keeps %s", async (_name, before, old_text, new_text, after) => {
    const { at, ok } = toolBench({ f: before });
    await ok("edit", { path: "f", old_text, new_text });
    expect(fs.readFileSync(at("f"))).toEqual(Buffer.from(after));
  });

  test("replaces as a plain search would, and replacing text with itself changes no byte", () => {
    const text = (units, minLength) => fc.string({ unit: fc.constantFrom(...units), minLength });
    const [file, part] = [text(["a", "b", "\n", "\r\n"], 0), text(["a", "b", "\n"], 1)];
    fc.assert(
      fc.property(file, part, part, (before, oldText, newText) => {
        const places = offsetsOf(withLf(before), oldText);
        expect(withLf(replaceAt(before, places, oldText, newText).text)).toBe(
          withLf(before).replaceAll(oldText, newText),
        );
        expect(replaceAt(before, places, oldText, oldText).text).toBe(before);
      }),
      { numRuns: 2000 },
    );
  });

  test("explains a miss or an ambiguous match, and changes nothing", async () => {
    const before = "function f() {\n\treturn total;\n}\nlog(total);\n";
    const { at, ok, fails, announced } = toolBench({ f: before });
    const edit = (old_text, new_text = "other") => fails("edit", { path: "f", old_text, new_text });
    expect(await edit("total")).toContain("2 times, at lines 2, 4");
    expect(await edit("  return total;\n}")).toMatch(/only in spacing.*\n2\t\treturn total;\n3\t}$/);
    expect(await edit("2\t\treturn total;")).toContain("line numbers");
    expect(await edit("function f() {\n\treturn sum;\n}")).toMatch(/nearest lines.*\n1\tfunction/);
    expect(await edit("log(sum)", "log(total)")).toContain("made already");
    expect(await edit("nothing like it")).toContain("Read the file again");
    expect(await edit("")).toContain("use write");
    expect(await edit("f", "f")).toContain("the same");
    expect([announced, fs.readFileSync(at("f"), "utf8")]).toEqual([[], before]);
    expect(await ok("edit", { path: "f", old_text: "total", new_text: "sum", replace_all: true })).toBe(
      "Edited f: 2 replacements, at lines 2, 4.",
    );
  });
});

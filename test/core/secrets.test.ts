import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { MaskingStream, maskOf, masksAdded, masksIn, Secrets } from "../../src/core/secrets/masking.ts";
import { secretsInEnvFile, secretsInEnvironment } from "../../src/core/secrets/values.ts";

const value = ["q7Lm", "2Xw9", "Rt4v", "Zk81"].join("");
const valuesOf = (secrets) => secrets.map((secret) => secret.value);

describe("what is a secret", () => {
  test.each([
    ["GITHUB_TOKEN", value],
    ["AWS_SECRET_ACCESS_KEY", `/${value}/+x`],
    ["PGPASSWORD", value],
    ["DB_PASS", "correct horse battery"],
    ["stripeApiKey", value],
    ["npm_config_//registry.example.com/:_authToken", value],
    ["SECRET_KEY_BASE", value],
    ["ALERT_SECRET", `https://example.com/hook/${value}`],
    ["ANYTHING", ["ghp", value + value].join("_")],
  ])("%s is one", (name, text) => {
    expect(secretsInEnvironment({ [name]: text })).toEqual([{ name, value: text }]);
  });

  test.each([
    ["PASSWORD", "postgres"],
    ["SSH_AUTH_SOCK", `/tmp/ssh-${value}/agent.1`],
    ["API_TOKEN_FILE", "secrets/api-token"],
    ["GOOGLE_APPLICATION_CREDENTIALS", "/home/me/account.json"],
    ["TLS_KEY", "certs/server.key"],
    ["PWD", `/tmp/${value}`],
    ["GIT_AUTHOR_NAME", "Somebody Or Other"],
    ["GIT_CONFIG_KEY_0", "init.defaultBranch"],
    ["TOKENIZERS_PARALLELISM", "false-for-all-jobs"],
    ["AUTH_URL", "https://example.com/login"],
    ["AUTH_ORIGIN", "http://localhost:3000/api/auth"],
    ["DESCRIPTION", "Basic authentication"],
    ["DATABASE_URL", "postgres://postgres:postgres@localhost/app"],
    ["API_KEY", "your-api-key-here"],
    ["API_KEY", "xxxxxxxxxxxxxxxx"],
  ])("%s=%s is none", (name, text) => {
    expect(secretsInEnvironment({ [name]: text })).toEqual([]);
  });

  test("of a URL or a connection string, only the password is", () => {
    const env = {
      A: `postgres://app:${value}%21@db/app`,
      B: `Server=db;Password=${value};`,
      C: `https://x/?token=${value}`,
    };
    expect(valuesOf(secretsInEnvironment(env))).toEqual([`${value}%21`, `${value}!`, value, value]);
  });

  test.each([
    ["a quote left open above", `NAME="Somebody\nAPI_KEY=${value}\nOTHER="x"`],
    ["a comment with no space", `API_KEY=${value}#ours`],
    ["a second command", `API_KEY=${value}; export API_KEY`],
    ["a second variable", `export API_KEY=${value} PORT=1`],
    ["a header", `OTEL_EXPORTER_OTLP_HEADERS="Authorization=Bearer ${value}"`],
  ])("a .env file's value is found despite %s", (_name, text) => {
    expect(valuesOf(secretsInEnvFile(text))).toContain(value);
  });

  test("a comment's prose is none", () => {
    expect(secretsInEnvFile("# Token: get one from the dashboard\n# Key: https://example.com/keys")).toEqual([]);
  });

  test("a .env file gives every value, in force or not", () => {
    const lines = [`export A_KEY=a${value} # Ours.`, `# A_KEY='b${value}'`, `B_KEY="c${value}\n${value}"`, "PORT=3000"];
    const expected = [`a${value}`, `b${value}`, `c${value}\n${value}`];
    expect(valuesOf(secretsInEnvFile(lines.join("\r\n")))).toEqual(expected);
  });
});

describe("masks", () => {
  const odd = `${value} "é/&~$'`;
  const lines = [`first${value}`, `other${value}`.toUpperCase()];
  const secrets = new Secrets([
    { name: "ODD", value: odd },
    { name: "LINES", value: lines.join("\n") },
  ]);

  test.each([
    ["plain", odd],
    ["JSON", JSON.stringify(odd).slice(1, -1)],
    ["URL", encodeURIComponent(odd)],
    ["form", new URLSearchParams({ a: odd }).toString().slice(2)],
    ["double-quoted", `${value} \\"é/&~\\$'`],
    ["single-quoted", `${value} "é/&~$'\\''`],
    ["byte", Buffer.from(odd).toString("latin1")],
  ])("cover the %s form", (_name, form) => {
    expect(secrets.mask(`<${form}>`)).toBe(`<${maskOf("ODD")}>`);
  });

  test("cover each line of a value by itself", () => {
    expect(secrets.mask(`1\t${lines[0]}\n2\t${lines[1]}`)).toBe(`1\t${maskOf("LINES")}\n2\t${maskOf("LINES")}`);
  });

  test("come out the same wherever a stream is split", () => {
    const pieces = fc.array(fc.constantFrom(odd, ...lines, "\n", "q7", "first", " "), { maxLength: 8 });
    const property = fc.property(pieces, fc.integer({ min: 1, max: 30 }), (parts, size) => {
      const [text, stream] = [parts.join(""), new MaskingStream(() => secrets)];
      const chunks = text.match(new RegExp(`.{1,${size}}`, "gs")) ?? [];
      expect(chunks.map((chunk) => stream.write(chunk)).join("") + stream.flush()).toBe(secrets.mask(text));
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test("do not hold up a stream that cannot be in a secret", () => {
    expect(new MaskingStream(() => secrets).write("Listening.\n")).toBe("Listening.\n");
  });

  test("are told from text of the same form, and from those that a file had", () => {
    const mask = maskOf("A_KEY");
    expect(masksIn(`[secret:A_KEY:0000] [secret:NAME] ${mask}`)).toEqual([mask]);
    expect(masksAdded(mask, `moved ${mask}`)).toEqual([]);
    expect(masksAdded(mask, mask + mask)).toEqual([mask]);
  });
});

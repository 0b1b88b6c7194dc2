import { expect, test } from "vitest";
import { allows, isValidPrefix, suggestRule } from "../../src/core/allow/rules.ts";

const rules = ["git status", "npm test", "find", "rg"].map((prefix) => ({ tool: "bash", prefix }));
const isAllowed = (command) => allows(rules, { tool: "bash", command });

test.each([
  "git status",
  "  git   status\t--short \n",
  "git status -- 'a; rm b' \"c | d\" '$(x)' src/*.ts café",
  'rg "a\\|b\\"" src',
  "git status && npm test; npm test || git status | rg x",
  "git status\nnpm test",
  "rg --glob=*.ts x src/*.ts",
  "find . -name '*.ts' -o -name \"?a\"",
  "npm test 2>&1 | rg x",
  "npm test >/dev/null 2> /dev/null&&git status >&2",
])("%j is allowed", (command) => expect(isAllowed(command)).toBe(true));

test.each([
  ...["", " ;", "git", "git statusx", "git status-x", "git status''x", "git 'status'", "Git status", "./git status"],
  ...[";", "&&", "||", "|", "&", "|&", "\n", "\r\n", "\r"].flatMap((join) => [
    `git status${join}rm x`,
    `rm x ${join} git status`,
  ]),
  ...["$(rm x)", "`rm x`", '"$(rm x)"', '"`rm x`"', "<(rm x)", "$X", "$'\\''; rm x #'", '"\\\\"; rm x #"', "{a,b}"].map(
    (argument) => `git status ${argument}`,
  ),
  ...["> x", ">>x", "< x", "2>x", "&>x", "<<EOF\nEOF", "<<<x", "&", "'", '"', "\\\n; rm x", "\0", "\u2028rm x"].map(
    (rest) => `git status ${rest}`,
  ),
  ...["2>&1x", ">&x", "2>&1 &", "2>&1 >x", ">/dev/null/../../x", ">/dev/null'x'", "&>/dev/null rm x", "2>&1; rm x"].map(
    (rest) => `git status ${rest}`,
  ),
  "git status # '\nrm x # '",
  "git status \\'; rm x #'",
  ...["A=1", "A=1;", "env", "sudo", "time", "!", "command", "cd x &&", "export PATH=.;"].map(
    (before) => `${before} git status`,
  ),
  ...["sh -c 'git status'", "(git status)", "{ git status; }", "git status () { rm x; }", "git\u00a0status"],
  ...["find . -exec rm '{}' +", "find . '-delete'", "find . -del''ete", "find . -fprint x", "rg --pre=sh x"],
  ...["find . -delet?", "find . -[d]elete", "rg --pr*", "find . ?delete", "find . [-]delete", "find . ''*", "rg x */a"],
  "rg --hostname-bin=./x y",
  `git status ${"x".repeat(10_000)}`,
])("%j is asked about", (command) => expect(isAllowed(command)).toBe(false));

test.each([
  ["git grep", "-nE a --extended-regexp", ["-O./x a", "-nO./x a", "--op=./x a", "--open-files-in-pager=./x a"]],
  ["git rebase", "-X theirs main", ["-x ./x main", "-ix./x main", "--exe ./x main", "--ex ./x main"]],
  ["git cherry-pick", "-x main", []],
  ["git fetch", "-u --update-head-ok", ["--upl=./x ."]],
  ["git push", "-u --recurse-submodules=no", ["--rece=./x .", "--ex=./x ."]],
  ["git clone", "-q a", ["-u ./x a", "-c core.sshCommand=./x a"]],
  ["git diff", "--exit-code --output-indicator-new=x", ["--output x", "*"]],
  ["go test", "-run X ./...", ["-exec=./x", "--toolexec ./x"]],
  ["ls", "*.ts --output", []],
])("a rule for %s allows %s, and not %j", (prefix, safe, unsafe) => {
  const isAllowedWith = (rest) => allows([{ tool: "bash", prefix }], { tool: "bash", command: `${prefix} ${rest}` });
  expect([safe, ...unsafe].filter(isAllowedWith)).toEqual([safe]);
});

test("a rule holds for its own tool, and one with no prefix for every call of it", () => {
  expect(allows(rules, { tool: "Bash", command: "git status" })).toBe(false);
  expect(allows(rules, { tool: "bash" })).toBe(false);
  expect(allows([{ tool: "bash" }], { tool: "bash", command: "a > $(b)" })).toBe(true);
  expect(allows([{ tool: "m__a" }], { tool: "m__ab" })).toBe(false);
});

test.each(["", "sudo", "/usr/bin/env git", "sh -c", "A=1 git", "git *", "git status;", "xargs rm", "offshoot approve"])(
  "%j is no prefix",
  (prefix) => expect(isValidPrefix(prefix)).toBe(false),
);

test.each([
  ["git status --short", "git status"],
  ["npm run build -- --watch", "npm run build"],
  ["python -m pytest -q", "python -m pytest"],
  ["ls -la src", "ls"],
  ["./test.sh", "./test.sh"],
  ["git -C sub log", "git -C sub log"],
  ["uv run python tools/gen.py -v", "uv run python tools/gen.py"],
  ["npx tsx a.ts", "npx tsx a.ts"],
  ["gh repo view --json name", "gh repo view"],
  ["aws s3 ls s3://bucket", "aws s3 ls"],
  ["gcloud compute instances list", "gcloud compute instances list"],
  ["docker ps -a", "docker ps -a"],
  ["git config user.name", "git config user.name"],
  ["git bisect good", "git bisect good"],
  ["git submodule update --init", "git submodule update"],
  ["gh repo", undefined],
  ["poetry run sh -c 'ls'", undefined],
  ...["git", "npm run", "node -e 'x()'", "rm -rf build", "sudo ls", "A=1 ls", "ls; ls", "ls > x", "find -delete"].map(
    (command) => [command, undefined],
  ),
])("for %j the suggested prefix is %j", (command, prefix) => {
  expect(suggestRule({ tool: "bash", command })).toEqual(prefix && { tool: "bash", prefix });
});

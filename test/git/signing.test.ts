import { appendFileSync, existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { createBench } from "../files/bench.ts";
import { bash, textAt, writeFiles } from "../support/world.ts";
import { agentSays, confineModes, hasProgram } from "./support.ts";

/** Turns signing on for the user's repository alone. */
function signThere(bench, settings) {
  writeFiles(bench.env.HOME, { signing: `[commit]\ngpgSign = true\n${settings}` });
  appendFileSync(join(bench.env.HOME, ".gitconfig"), `[includeIf "gitdir:${bench.repo}/"]\npath = signing\n`);
}

const commit = 'git commit -q --allow-empty -m "Signed in $PWD"; git log -1 --format=%G?';

describe.each(confineModes)("with confinement %s", (OFFSHOOT_CONFINE) => {
  const isConfined = OFFSHOOT_CONFINE === "on";

  test.skipIf(!hasProgram("ssh-keygen"))("commits are signed with an SSH key file, and no agent", async () => {
    await using bench = await createBench({ env: { OFFSHOOT_CONFINE } });
    bench.sh(`mkdir ~/keys; ssh-keygen -q -t ed25519 -N '' -f ~/keys/key
      echo "test@localhost $(cat ~/keys/key.pub)" >~/keys/allowed_signers`);
    signThere(bench, '[user]\nsigningKey = ~/keys/key\n[gpg]\nformat = ssh\n[gpg "ssh"]\n');
    appendFileSync(join(bench.env.HOME, "signing"), "allowedSignersFile = ~/keys/allowed_signers\n");
    await bench.create("s");
    await bench.create("here", { here: true });
    for (const name of ["s", "here"]) {
      const command = `${commit}; git tag -sm Tag ${name}; git tag -v ${name} >/dev/null 2>&1; echo 1 >${name}.txt`;
      expect(await agentSays(bench, name, command)).toBe("G");
    }
    await bench.merge("s");
    expect(bench.git("log", "--topo-order", "--format=%G?", "-4")).toBe("G\nG\nG\nG");

    if (!isConfined) return;
    const other = 'echo text >f; "$(git config gpg.ssh.program)" -Y sign -n git -f ~/keys/key f || true';
    expect(await agentSays(bench, "s", `grep -c PRIVATE ~/keys/key 2>/dev/null || true; ${other}`)).toMatch(
      /^(0\n)?Only commits and tags are signed/,
    );

    // A process that is killed cannot clear its signer away, so the next one does.
    bench.provider.reply(bash("git config gpg.ssh.program >signer"));
    const killed = await bench.offshoot("run", "--session", "s", "Go", { env: { OFFSHOOT_CRASH_AT: "tool_ran" } });
    expect(killed.signal).toBe("SIGKILL");
    const signer = dirname(textAt(await bench.path("s"), "signer"));
    expect(existsSync(signer)).toBe(true);
    await bench.run("here", "true");
    expect(existsSync(signer)).toBe(false);
  });

  test.skipIf(!hasProgram("gpg"))("commits are signed with GPG before any gpg-agent runs", async () => {
    await using bench = await createBench({ env: { OFFSHOOT_CONFINE } });
    const stopAgent = () => bench.sh("gpgconf --kill gpg-agent");
    using _ = { [Symbol.dispose]: stopAgent };
    bench.sh("gpg -q --batch --passphrase '' --quick-gen-key 'Test <test@localhost>' ed25519 2>&1; gpg -qk 2>&1");
    stopAgent();
    signThere(bench, "");
    await bench.create("s");
    const exported = "gpg --batch --armor --export-secret-keys 2>/dev/null | grep -c 'BEGIN PGP PRIVATE' || true";
    expect(await agentSays(bench, "s", `${commit}; echo 1 >a; ${exported}`)).toBe(isConfined ? "G\n0" : "G\n1");
    stopAgent();
    await bench.merge("s");
    expect(bench.git("log", "--format=%G?", "-2")).toBe("G\nG");
  });
});

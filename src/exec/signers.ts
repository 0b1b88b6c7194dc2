// Signs commits for confined commands, which cannot read the user's keys. Their git gets a stand-in for the signing
// program, which sends the commit over a socket to this process. A key agent's own socket would allow much more:
// logging in with an SSH key, or exporting a GPG key.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { join } from "node:path";
import type { Environment } from "../core/environment.ts";
import { hashOf } from "../store/files/blobs.ts";
import { sendSignal } from "./processes/signals.ts";
import { shellWord } from "./shell-word.ts";

export interface SigningSetup {
  /** Git calls the program of X.509 as it calls `gpg`. */
  readonly format: "openpgp" | "x509" | "ssh";
  /** An absolute path, which no agent can write. */
  readonly program: string;
  /** The user's key, and then other ways in which git may write it. With none, git names it by the committer. */
  readonly keyNames: readonly string[];
}

/** Keeps one signer for each setup that has been asked for. */
export class Signers implements Disposable {
  readonly #signers = new Map<string, Signer>();

  /** The path of the stand-in, which has a folder of its own and lasts as long as this process. */
  async standInFor(setup: SigningSetup, env: Environment, home: string): Promise<string> {
    const id = JSON.stringify(setup);
    let signer = this.#signers.get(id);
    // Old files in the temporary folder are cleared away, and a server outlives that.
    if (!signer || !existsSync(signer.standIn)) {
      signer?.[Symbol.dispose]();
      signer = startSigner(setup, env, newFolder(home));
      this.#signers.set(id, signer);
    }
    await signer.listening;
    return signer.standIn;
  }

  [Symbol.dispose](): void {
    for (const signer of this.#signers.values()) signer[Symbol.dispose]();
    this.#signers.clear();
  }
}

/**
 * A socket's path must be short, which one in the home or in `TMPDIR` may not be. A process that is killed leaves its
 * folder behind, so this first clears those of the home's dead processes.
 */
function newFolder(home: string): string {
  const prefix = `offshoot-signer-${hashOf(Buffer.from(home)).slice(0, 8)}-`;
  for (const name of readdirSync("/tmp").filter((each) => each.startsWith(prefix))) {
    if (sendSignal(Number.parseInt(name.slice(prefix.length), 10), 0)) continue;
    try {
      rmSync(join("/tmp", name), { recursive: true });
    } catch {
      // The folder is another user's, or another process was quicker.
    }
  }
  return mkdtempSync(`/tmp/${prefix}${process.pid}-`);
}

const maxRequestChars = 16 * 1024 * 1024;
/** Time enough for the user to type a passphrase, or to touch a hardware key. */
const signTimeoutMs = 5 * 60_000;
const commitOrTag = /^(tree|object) [0-9a-f]{40,64}\n/;

interface Reply {
  readonly code: number;
  readonly stdout: string;
  readonly stderr: string;
}

interface Signer extends Disposable {
  readonly standIn: string;
  readonly listening: Promise<unknown>;
}

function startSigner(setup: SigningSetup, env: Environment, folder: string): Signer {
  const [socket, client, standIn] = [join(folder, "socket"), join(folder, "client.cjs"), join(folder, "sign")];
  writeFileSync(client, clientScript);
  writeFileSync(standIn, standInScript(setup, client), { mode: 0o700 });
  const closed = new AbortController();
  const server = createServer((connection) => serve(connection, setup, env, closed.signal)).listen(socket);
  return {
    standIn,
    listening: once(server.unref(), "listening"),
    [Symbol.dispose]() {
      closed.abort();
      server.close();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/** The request is one line: the object in base64, then the key. A client that leaves takes back its question to the user. */
function serve(connection: Socket, setup: SigningSetup, env: Environment, closed: AbortSignal): void {
  const left = new AbortController();
  connection.on("close", () => left.abort()).on("error", () => {});
  let text = "";
  const onData = (more: string) => {
    text += more;
    if (text.length > maxRequestChars) connection.destroy();
    if (!more.endsWith("\n")) return;
    connection.off("data", onData);
    sign(text, setup, env, AbortSignal.any([left.signal, closed])).then(
      (reply) => connection.end(JSON.stringify(reply)),
      () => connection.destroy(),
    );
  };
  connection.setEncoding("utf8").on("data", onData);
}

async function sign(text: string, setup: SigningSetup, env: Environment, signal: AbortSignal): Promise<Reply> {
  const [encoded = "", ...askedKey] = text.trimEnd().split(" ");
  const payload = Buffer.from(encoded, "base64");
  if (!commitOrTag.test(payload.toString("latin1", 0, 80)))
    return { code: 1, stdout: "", stderr: "Only commits and tags are signed with the user's key.\n" };
  const { format, program, keyNames } = setup;
  const key = keyNames[0] ?? askedKey.join(" ");
  const args = format === "ssh" ? ["-Y", "sign", "-n", "git", "-f", key] : ["--status-fd=2", "-bsau", key];
  // In a session of its own, `ssh-keygen` cannot take over the terminal to ask for a passphrase.
  const options = { cwd: "/", env, signal, timeout: signTimeoutMs };
  return new Promise((resolve) => {
    const child = spawn(program, args, { ...options, detached: true });
    const reply = { code: 1, stdout: "", stderr: "" };
    for (const stream of ["stdout", "stderr"] as const) {
      child[stream].setEncoding("utf8").on("data", (more: string) => {
        reply[stream] += more;
      });
    }
    child.on("error", ({ message }) => resolve({ ...reply, stderr: `${message}\n` }));
    child.on("close", (code) => resolve({ ...reply, code: code ?? 1 }));
    child.stdin.on("error", () => {}).end(payload);
  });
}

/** Everything else, such as verifying or signing with another key, is left to the real program. */
function standInScript({ format, program, keyNames }: SigningSetup, client: string): string {
  const ask = `NODE_OPTIONS= exec ${shellWord(process.execPath)} ${shellWord(client)}`;
  const signing = (call: string) => keyNames.map((key) => shellWord(`${call} ${key}`)).join("|") || `'${call} '*`;
  const test =
    format === "ssh"
      ? `case "$1 $2 $6" in ${signing("-Y sign")}) for file; do :; done; ${ask} "$6" <"$file" >"$file.sig";; esac`
      : `case "$2 $3" in ${signing("-bsau")}) ${ask} "$3";; esac`;
  return `#!/bin/sh\n${test}\nexec ${shellWord(program)} "$@"\n`;
}

const clientScript = `
const payload = require("node:fs").readFileSync(0, "base64");
const socket = require("node:net").connect(__dirname + "/socket");
socket.write(payload + " " + process.argv[2] + "\\n");
require("node:stream/consumers").json(socket).then(({ code, stdout, stderr }) => {
  process.stdout.write(stdout);
  process.stderr.write(stderr);
  process.exitCode = code;
});
`;

import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { disposeOnError, ScopeStack } from "../../core/async/scope-stack.ts";
import { Serial } from "../../core/async/serial.ts";
import { newId } from "../../core/ids.ts";
import { getString, tryParseJson } from "../../core/text/json.ts";
import { type HookEvent, hookEventOf } from "./events.ts";
import { type Address, addressFile, type HookRequest } from "./protocol.ts";

/** What the agent is told: a message for its user, news for its model, or that it must not go on. */
export interface HookAnswer {
  readonly systemMessage?: string;
  readonly hookSpecificOutput?: { readonly hookEventName: "UserPromptSubmit"; readonly additionalContext: string };
  readonly decision?: "block";
  readonly reason?: string;
}

export interface HookServer extends AsyncDisposable {
  /** The files that a hook needs in order to reach the server. */
  readonly files: readonly string[];
}

/** The shortest limit on a socket's path is macOS's, and a longer path is cut without a word. */
const maxSocketBytes = 103;

const socketCheckMs = 500;

/**
 * Answers the hooks that name `key`. The socket is not in the home, whose path can be too long for one. Confined commands
 * can therefore reach it, and only the token keeps them from writing a session's history.
 */
export async function serveHooks(
  home: string,
  key: string,
  answer: (event: HookEvent) => Promise<HookAnswer>,
): Promise<HookServer> {
  const [file, token] = [addressFile(home, key), newId()];

  async function serve(socket: Socket): Promise<void> {
    const request = tryParseJson(await text(socket.iterator({ destroyOnReturn: false })));
    if (getString(request, "token") !== token) return void socket.end();
    socket.end(JSON.stringify(await answer(hookEventOf(request as HookRequest))));
  }

  const scope = new ScopeStack();
  let path = "";
  async function listen(): Promise<void> {
    const folder = newSocketFolder();
    scope.use({ [Symbol.dispose]: () => rmSync(folder, { recursive: true, force: true }) });
    const address: Address = { socket: join(folder, "s"), token };
    const server = createServer({ allowHalfOpen: true }, (socket) => {
      // The agent has ended its hook, and no longer waits for the answer.
      socket.on("error", () => {});
      serve(socket).catch(() => socket.destroy());
    });
    await once(server.listen(address.socket), "listening");
    scope.use({ [Symbol.asyncDispose]: async () => void (await once(server.close(), "close")) });
    path = address.socket;
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    writeFileSync(`${file}.new`, JSON.stringify(address), { mode: 0o600 });
    renameSync(`${file}.new`, file);
  }
  await disposeOnError(scope, listen);

  // Commands and systems clear out temporary folders. Each hook would then keep its agent waiting until it gave up.
  const jobs = new Serial();
  const check = () => jobs.run(() => (existsSync(path) ? undefined : listen())).catch(() => {});
  const timer = setInterval(check, socketCheckMs).unref();
  return {
    files: [file, dirname(path)],
    async [Symbol.asyncDispose]() {
      clearInterval(timer);
      await jobs.idle;
      rmSync(file, { force: true });
      await scope[Symbol.asyncDispose]();
    },
  };
}

function newSocketFolder(): string {
  const prefix = join(tmpdir(), "offshoot-");
  const fits = Buffer.byteLength(`${prefix}XXXXXX/s`) <= maxSocketBytes;
  return mkdtempSync(fits && existsSync(tmpdir()) ? prefix : "/tmp/offshoot-");
}

import { once } from "node:events";
import { mkdirSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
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

/**
 * Answers the hooks that name `key`. The socket is not in the home, whose path can be too long for one. Confined commands
 * can therefore reach it, and only the token keeps them from writing a session's history.
 */
export async function serveHooks(
  home: string,
  key: string,
  answer: (event: HookEvent) => Promise<HookAnswer>,
): Promise<HookServer> {
  const folder = mkdtempSync(join(tmpdir(), "offshoot-"));
  const address: Address = { socket: join(folder, "s"), token: newId() };

  async function serve(socket: Socket): Promise<void> {
    const request = tryParseJson(await text(socket.iterator({ destroyOnReturn: false })));
    if (getString(request, "token") !== address.token) return void socket.end();
    socket.end(JSON.stringify(await answer(hookEventOf(request as HookRequest))));
  }
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    // The agent has ended its hook, and no longer waits for the answer.
    socket.on("error", () => {});
    serve(socket).catch(() => socket.destroy());
  });
  await once(server.listen(address.socket), "listening");

  const file = addressFile(home, key);
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  writeFileSync(`${file}.new`, JSON.stringify(address), { mode: 0o600 });
  renameSync(`${file}.new`, file);
  return {
    files: [file, folder],
    async [Symbol.asyncDispose]() {
      rmSync(file, { force: true });
      await once(server.close(), "close");
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

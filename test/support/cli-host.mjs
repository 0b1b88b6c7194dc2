// Runs the built command line once for each message, with that message's arguments, environment and folder.
// Only the entry point is evaluated again. The other modules stay loaded, and loading them is most of a command's cost.
import { setImmediate as nextTurn } from "node:timers/promises";
import { pathToFileURL } from "node:url";

const [node, , main, endMark] = process.argv;
const listeners = () =>
  [process, process.stdout, process.stderr].flatMap((emitter) =>
    emitter.eventNames().flatMap((name) => emitter.listeners(name).map((listener) => ({ emitter, name, listener }))),
  );
let count = 0;

process.on("message", ({ args, env, cwd }) => {
  const ours = new Set(listeners().map(({ listener }) => listener));
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, env);
  process.chdir(cwd);
  process.argv = [node, main, ...args];
  // Node's own exit code for a top-level await that never settles.
  let unsettledCode = 13;

  // A command ends when Node would exit, so one that leaves a timer or a socket open hangs here as it would for a user.
  process.channel.unref();
  process.once("beforeExit", async () => {
    const code = process.exitCode ?? unsettledCode;
    process.exitCode = undefined;
    for (const { emitter, name, listener } of listeners()) if (!ours.has(listener)) emitter.off(name, listener);
    // Offshoot refuses some operations on a folder that a process is working in.
    process.chdir("/");
    process.channel?.ref();
    // See `closesStore` in cli.ts.
    globalThis.gc?.();
    await nextTurn();
    for (const stream of [process.stdout, process.stderr]) stream.write(`${endMark}${code}\n`);
  });
  void import(`${pathToFileURL(main)}?${++count}`).then(() => {
    unsettledCode = 0;
  });
});

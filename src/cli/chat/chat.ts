import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { homeOf } from "../../agents/settings-folders.ts";
import { badInput, toFailure } from "../../core/errors.ts";
import type { Host } from "../../index.ts";
import { chatHistoryFile } from "../../sessions/chat-history.ts";
import type { Cli } from "../cli.ts";
import { Controller } from "./controller.ts";
import { failureRows } from "./draw/reports.ts";
import { chatWording } from "./hints.ts";
import { History } from "./input/history.ts";
import type { ChatFlags, CreatedSessions } from "./open.ts";
import { Terminal, usableColumns } from "./terminal.ts";

const signals = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const;
const cleanupMs = 10_000;

export async function chat(cli: Cli, flags: ChatFlags): Promise<void> {
  if (!process.stdin.isTTY || !cli.out.isTerminal || cli.json) {
    const message = cli.json ? "The chat has no JSON output." : "The chat needs a terminal.";
    throw badInput(message, `From a script or a pipe, use 'offshoot run "…"'.`);
  }
  const { cwd } = cli.options;
  const quitting = new AbortController();
  const quit = once(quitting.signal, "abort");
  const controller: Controller = new Controller({
    history: new History(chatHistoryFile(homeOf(cli.options))),
    columns: usableColumns,
    changed: () => terminal.redraw(),
    quit() {
      controller.close();
      terminal.restore();
      quitting.abort();
    },
  });
  const terminal = new Terminal(controller, cli.out);

  let host: Host | undefined;
  let created: CreatedSessions | undefined;
  let isRemoved: Promise<boolean> | undefined;
  const removeUnused = () =>
    (isRemoved ??= host && created ? created.removeIfUnused(host.session) : Promise.resolve(true));
  using _ = guardExits(cli, controller, terminal, removeUnused);
  const onNotice = (text: string) => controller.ui.notify(text, "warning");
  const wording = chatWording(() => host?.session.name);
  // A large repository takes a while to open, and the user can type meanwhile.
  terminal.take();
  const { CreatedSessions, openHost, openOffshoot } = await import("./open.ts");
  created = new CreatedSessions();
  await using offshoot = await openOffshoot(
    { onNotice, extensions: flags.extension || undefined },
    { wording, lendTerminal: terminal.lend },
  );
  try {
    host = await openHost(offshoot, { ui: controller.ui, created }, cwd, flags);
    if (!quitting.signal.aborted) {
      await controller.attach({ offshoot, host, repo: cwd, created });
      await quit;
    }
  } finally {
    controller.close();
    terminal.restore();
    await host?.dispose();
    await removeUnused();
  }
  if (await removeUnused()) return;
  cli.out.line(`\n${cli.out.paint("dim", "To come back:")}`);
  cli.out.line(cli.out.paint("cyan", `offshoot chat --session ${host.session.name}`));
}

/** Handles signals, hang-ups and uncaught errors. Each counts as a crash, so a run in progress can be resumed. */
function guardExits(cli: Cli, controller: Controller, terminal: Terminal, removeUnused: () => Promise<unknown>) {
  let isLeaving = false;
  const leave = (exit: () => void) => {
    if (isLeaving) return;
    isLeaving = true;
    controller.conversation?.leave();
    terminal.restore();
    void Promise.race([removeUnused().catch(() => {}), sleep(cleanupMs)])
      .then(() => cli.flushTraces())
      .then(release)
      .then(exit);
  };
  const onSignal = (signal: NodeJS.Signals) => {
    // Ctrl-C at a prompt for a password is meant for the program that asks.
    if (signal !== "SIGINT" || !terminal.isLent) leave(() => process.kill(process.pid, signal));
  };
  const onHangUp = () => onSignal("SIGHUP");
  const onError = (error: unknown) => {
    leave(() => process.exit(1));
    cli.explain(toFailure(error));
    if (process.env.OFFSHOOT_DEBUG === "1") console.error(error);
  };
  // An extension's unhandled rejection is shown, and does not end the chat.
  const onRejection = (error: unknown) => controller.transcript.print(failureRows(toFailure(error)));
  const release = () => {
    for (const signal of signals) process.off(signal, onSignal);
    process.off("uncaughtException", onError).off("unhandledRejection", onRejection);
    process.stdin.off("end", onHangUp);
  };
  for (const signal of signals) process.on(signal, onSignal);
  process.on("uncaughtException", onError).on("unhandledRejection", onRejection);
  // A terminal that has gone can neither be read nor reset.
  process.stdin.on("end", onHangUp).on("error", () => {});
  return {
    [Symbol.dispose]() {
      release();
      terminal.restore();
    },
  };
}

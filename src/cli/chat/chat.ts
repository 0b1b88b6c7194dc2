import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { settingsFolders } from "../../agents/settings-folders.ts";
import { badInput, toFailure } from "../../core/errors.ts";
import type { Host, HostOptions, Offshoot } from "../../index.ts";
import { openOffshoot } from "../../library/offshoot.ts";
import { chatHistoryFile } from "../../sessions/chat-history.ts";
import type { Cli } from "../cli.ts";
import { Controller } from "./controller.ts";
import { failureRows } from "./draw/reports.ts";
import { chatWording } from "./hints.ts";
import { History } from "./input/history.ts";
import { findByPrefix, findLatest } from "./sessions.ts";
import { Terminal, usableColumns } from "./terminal.ts";

type Passed = "session" | "name" | "base" | "withChanges" | "here" | "thinking" | "contextWindow" | "network";

export interface ChatFlags extends Pick<HostOptions, Passed> {
  readonly continue?: boolean;
  readonly model?: string;
  readonly agent?: string;
  readonly extension?: readonly string[] | false;
}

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
    history: new History(chatHistoryFile((await settingsFolders(cli.options)).home)),
    columns: usableColumns,
    changed() {
      // An extension may have a question before the session is open.
      if (controller.dialogs.current) terminal.take();
      terminal.redraw();
    },
    quit() {
      controller.close();
      terminal.restore();
      quitting.abort();
    },
  });
  const terminal = new Terminal(controller, cli.out);

  let host: Host | undefined;
  let isRemoved: Promise<boolean> | undefined;
  const removeUnused = () =>
    (isRemoved ??= host ? controller.created.removeIfUnused(host.session) : Promise.resolve(true));
  using _ = guardExits(cli, controller, terminal, removeUnused);
  const onNotice = (text: string) => controller.ui.notify(text, "warning");
  const wording = chatWording(() => host?.session.name);
  await using offshoot = await openOffshoot({ onNotice, extensions: flags.extension || undefined }, wording);
  try {
    host = await openHost(offshoot, controller, cwd, flags);
    if (!quitting.signal.aborted) {
      await controller.attach(offshoot, host, cwd);
      terminal.take();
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

async function openHost(offshoot: Offshoot, { ui, created }: Controller, repo: string, flags: ChatFlags) {
  const { name, base, withChanges, here, model, agent, thinking, contextWindow, network } = flags;
  const choices = { model, agent, thinking, contextWindow, network };
  const named = flags.session === undefined ? undefined : await findByPrefix(offshoot, flags.session);
  const session = flags.continue ? await findLatest(offshoot, repo) : named;
  const options = { repo, session, ui, name, base, withChanges, here, ...choices };
  const extensionFiles = flags.extension || undefined;
  const host = await offshoot.createHost({ ...options, extensions: [created.extension], extensionFiles });
  const hasChoices = Object.values(choices).some((choice) => choice !== undefined);
  if (session === undefined) created.add(host.session.id);
  // Even with nothing to change, `configure` checks that the session's model has a key.
  else if (hasChoices || (await host.session.info()).status !== "running") await host.session.configure(choices);
  return host;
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
      .then(release)
      .then(exit);
  };
  const onSignal = (signal: NodeJS.Signals) => leave(() => process.kill(process.pid, signal));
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

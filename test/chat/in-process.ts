// The chat in the test's own process: keys go to its controller, and its rows and frames are read as plain text.

import { join } from "node:path";
import { Controller } from "../../src/cli/chat/controller.ts";
import { frameOf } from "../../src/cli/chat/draw/frame.ts";
import { linesOf } from "../../src/cli/chat/draw/rows.ts";
import { chatWording } from "../../src/cli/chat/hints.ts";
import { History } from "../../src/cli/chat/input/history.ts";
import { KeyDecoder } from "../../src/cli/chat/input/keys.ts";
import { openHost } from "../../src/cli/chat/open.ts";
import { CreatedSessions } from "../../src/cli/chat/sessions.ts";
import { openOffshoot } from "../../src/library/offshoot.ts";
import { until } from "../support/world.ts";

const painter = { paint: (_, text) => text };

export async function startChat(world, { columns = 200, ...flags } = {}) {
  const history = new History(join(world.root, "history.jsonl"));
  const controller = new Controller({ history, columns: () => columns, changed() {}, quit() {} });
  const onNotice = (text) => controller.ui.notify(text, "warning");
  const offshoot = await openOffshoot({ env: world.env, onNotice }, { wording: chatWording(() => host.session.name) });
  const host = await openHost(offshoot, { ui: controller.ui, created: new CreatedSessions() }, world.repo, {
    name: "s",
    ...flags,
  });
  await controller.attach({ offshoot, host, repo: world.repo, created: new CreatedSessions() });
  const printed = [];

  const chat = {
    host,
    offshoot,
    get text() {
      printed.push(...controller.transcript.take().flatMap((row) => linesOf(row, columns, painter)));
      return [...printed, ...frameOf(controller, { columns, rows: 24, painter, busyMs: 0 }).lines].join("\n");
    },
    get input() {
      return controller.composer.editor.text;
    },
    type(text) {
      const decoder = new KeyDecoder();
      for (const key of [...decoder.feed(text), ...decoder.flush()]) controller.press(key);
    },
    until: (check) =>
      until(check).catch((error) => {
        throw new Error(`${error.message}\nThe chat shows:\n${chat.text}`);
      }),
    sees: (wanted) =>
      chat.until(() => (typeof wanted === "string" ? chat.text.includes(wanted) : wanted.test(chat.text))),
    /** Waits until it shows `wanted`, and nothing is at work. */
    async rests(wanted = "") {
      await chat.sees(wanted);
      await chat.until(() => !controller.command && !controller.conversation.isRunning);
    },
    async send(text, wanted) {
      chat.type(`${text}\r`);
      await chat.rests(wanted);
    },
    async [Symbol.asyncDispose]() {
      controller.close();
      await offshoot.close();
    },
  };
  return chat;
}

import { randomBytes } from "node:crypto";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import type { Environment } from "../../core/environment.ts";
import { orUndefined } from "../../core/errors.ts";
import { object, string } from "../fields.ts";
import type { ReadContext } from "../format.ts";
import type { NativeFormat } from "../native.ts";
import { type Json, Source } from "../source.ts";
import { codexHome, currentRollouts, recordsIn, rolloutsAtHome, segmentsOf } from "./files.ts";
import { knownItems } from "./format.ts";
import { CodexReader } from "./reader.ts";
import { codexRows } from "./write.ts";

/** Codex's ids are UUIDs of version 7, which start with the time. */
function newThreadId(): string {
  const random = randomBytes(9).toString("hex");
  const digits = `${Date.now().toString(16).padStart(12, "0")}7${random.slice(0, 3)}8${random.slice(3)}`;
  return digits.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

/** The files of the last days, oldest first. Codex names its folders by the local date. */
function recentRollouts(env: Environment): string[] {
  return [-1, 0, 1].flatMap((days) => {
    const date = new Date(Date.now() + days * 24 * 3600_000).toISOString().slice(0, 10);
    const folder = join(codexHome(env), "sessions", ...date.split("-"));
    const names = orUndefined(() => readdirSync(folder)) ?? [];
    return names.filter((name) => name.endsWith(".jsonl")).map((name) => join(folder, name));
  });
}

/** Throws while the first row is still being written. */
function metaAt(path: string): Json | undefined {
  using source = Source.open(path);
  for (const span of source.lines()) return object(source.read(span).payload);
  return undefined;
}

export const nativeCodex: NativeFormat = {
  mediaTypes: ["image/png", "image/jpeg", "image/gif", "image/webp"],

  newConversation({ env }) {
    const [id, time] = [newThreadId(), new Date().toISOString().slice(0, 19)];
    const folder = join(codexHome(env), "sessions", ...time.slice(0, 10).split("-"));
    return { id, path: join(folder, `rollout-${time.replaceAll(":", "-")}-${id}.jsonl`) };
  },

  pathOf: (id, { env }) => currentRollouts(rolloutsAtHome(codexHome(env))).get(id)?.path,

  isAside: (path) => orUndefined(() => metaAt(path))?.thread_source === "tui_side_chat",

  watch({ cwd, env }) {
    const seen = new Set(recentRollouts(env));
    return () =>
      recentRollouts(env).flatMap((path) => {
        const meta = seen.has(path) ? undefined : orUndefined(() => metaAt(path));
        if (meta) seen.add(path);
        return meta?.cwd === cwd && !meta.parent_thread_id && !meta.attached_thread
          ? { id: string(meta.id), path }
          : [];
      });
  },

  reader(onUnknown) {
    const reader = new CodexReader({ keepsRows: true });
    return {
      add(row) {
        const kind = string(object(row.payload).type);
        if (row.type === "response_item" && !knownItems.test(kind)) onUnknown(kind);
        return reader.add(row);
      },
      flush: () => reader.flush(),
      get hasWholeReply() {
        return reader.hasWholeReply;
      },
    };
  },

  *earlierRows(path, env) {
    const opened: Source[] = [];
    const open = (file: string) => opened[opened.push(Source.open(file)) - 1] as Source;
    const context: ReadContext = { path, env, open, notify() {}, skipKind() {} };
    try {
      for (const segment of segmentsOf(open(path), context).slice(0, -1))
        for (const [row] of recordsIn(segment, context)) yield row;
    } finally {
      for (const source of opened) source[Symbol.dispose]();
    }
  },

  rowsOf: codexRows,
};

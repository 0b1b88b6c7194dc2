// Notices between the processes that share a SQLite file. A table would cost each of them the write lock, and a sync.
import { closeSync, constants, fstatSync, openSync, readSync, rmSync, writeSync } from "node:fs";
import { join } from "node:path";
import { openFile } from "../files/open-file.ts";
import type { Relay, RelayListener } from "./backend.ts";

const pollMs = 25;
const maxBytes = 1024 * 1024;

/** No other process can reach a store in memory. The timer stands for the poll, which keeps a listening process alive. */
export const noRelay: Relay = {
  send() {},
  listen() {
    const timer = setInterval(() => {}, 60_000);
    return { [Symbol.dispose]: () => clearInterval(timer) };
  },
  async [Symbol.asyncDispose]() {},
};

export const changesFile = (home: string): string => join(home, "changes");

/** A file that senders append lines to, and listeners read the end of. A listener makes it; a sender removes it when full. */
export function fileRelay(home: string): Relay {
  const path = changesFile(home);
  return {
    send(notices) {
      try {
        using file = openFile(path, constants.O_WRONLY | constants.O_APPEND);
        // The first line break keeps what a full disk cut short from spoiling these.
        writeSync(file.descriptor, `\n${notices.join("\n")}\n`);
        if (fstatSync(file.descriptor).size > maxBytes) rmSync(path);
      } catch {
        // Nobody listens, or the listeners will poll by themselves.
      }
    },
    listen: (listener) => new Tail(path, listener),
    async [Symbol.asyncDispose]() {},
  };
}

class Tail implements Disposable {
  readonly #path: string;
  readonly #listener: RelayListener;
  readonly #timer = setInterval(() => this.#poll(), pollMs);
  #file: number | undefined;
  #offset = 0;

  constructor(path: string, listener: RelayListener) {
    this.#path = path;
    this.#listener = listener;
    this.#open();
  }

  #open(): void {
    try {
      this.#file = openSync(this.#path, constants.O_RDONLY | constants.O_CREAT, 0o600);
      this.#offset = fstatSync(this.#file).size;
    } catch {
      // Until the file can be created, each poll is a gap, and so subscribers poll the store.
    }
  }

  #poll(): void {
    if (this.#file !== undefined) {
      const { size, nlink } = fstatSync(this.#file);
      if (size > this.#offset) this.#read(this.#file, size - this.#offset);
      if (nlink > 0 && size >= this.#offset) return;
      this.#close();
    }
    this.#open();
    this.#listener.onGap();
  }

  #read(file: number, length: number): void {
    const bytes = Buffer.alloc(length);
    readSync(file, bytes, 0, length, this.#offset);
    const whole = bytes.subarray(0, bytes.lastIndexOf("\n") + 1);
    this.#offset += whole.length;
    for (const notice of whole.toString().split("\n")) if (notice) this.#listener.onNotice(notice);
  }

  #close(): void {
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
  }

  [Symbol.dispose](): void {
    clearInterval(this.#timer);
    this.#close();
  }
}

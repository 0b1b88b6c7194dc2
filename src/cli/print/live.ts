import type { RunEvent } from "../../loop/events.ts";
import { viewEntry } from "../../views/entry.ts";
import { describeRetry, fit, oneLine, spinnerAt } from "./layout.ts";
import type { Screen } from "./screen.ts";
import { TranscriptPrinter } from "./transcript.ts";
import type { WrappingWriter } from "./wrapping-writer.ts";

/** Prints a run as it happens: the transcript that `show` prints, and on a terminal a status line. */
export class LiveView implements Disposable {
  readonly #screen: Screen;
  readonly #transcript: TranscriptPrinter;
  readonly #notice: (text: string) => void;
  readonly #timer: NodeJS.Timeout | undefined;
  /** The `seq` of the last entry so far. A streaming reply will get the next one. */
  #seq: number;
  /** The reply that is being printed. */
  #writer: WrappingWriter | undefined;
  #activity = { label: "starting", detail: "", since: Date.now() };
  #isStatusShown = false;

  constructor(screen: Screen, seq: number, notice: (text: string) => void) {
    this.#screen = screen;
    this.#transcript = new TranscriptPrinter(screen);
    this.#seq = seq;
    this.#notice = notice;
    this.#timer = screen.isTerminal ? setInterval(() => this.#drawStatus(), 100) : undefined;
  }

  show(event: RunEvent): void {
    switch (event.type) {
      case "entry": {
        const [entry, wasStreamed] = [viewEntry(event.entry), this.#writer !== undefined];
        this.pause();
        if (wasStreamed && entry.kind === "assistant") this.#transcript.finishReply(entry);
        else if (wasStreamed && entry.kind === "end") this.#transcript.print({ ...entry, partialReply: undefined });
        else this.#transcript.print(entry);
        this.#seq = entry.seq;
        this.doing(entry.toolCalls?.length ? "working" : "waiting for the model");
        break;
      }
      case "text":
        if (!this.#writer && !event.delta.trim()) break;
        this.#clearStatus();
        this.#writer ??= this.#transcript.start(this.#seq + 1, "assistant");
        this.#writer.add(event.delta);
        break;
      case "reasoning":
      case "tool_output":
        if (event.type === "reasoning") this.#activity.label = "thinking";
        this.#activity.detail = (this.#activity.detail + event.delta).slice(-500);
        break;
      case "tool_start":
        this.doing(oneLine(event.tool));
        break;
      case "retry":
        this.#notice(describeRetry(event));
        break;
      case "notice":
        this.#notice(event.text);
        break;
    }
  }

  doing(label: string): void {
    this.#activity = { label, detail: "", since: Date.now() };
  }

  /** Ends the line in progress, so that something else can be printed. */
  pause(): void {
    this.#clearStatus();
    this.#writer?.end();
    this.#writer = undefined;
  }

  #drawStatus(): void {
    if (this.#writer) return;
    const { label, detail, since } = this.#activity;
    const elapsedMs = Date.now() - since;
    const latest = oneLine(/[^\r\n]*$/.exec(detail.trimEnd())?.[0] ?? "");
    const seconds = elapsedMs < 2000 ? "" : ` ${Math.floor(elapsedMs / 1000)}s`;
    const text = `     ${spinnerAt(elapsedMs)} ${label}${seconds}  ${latest}`;
    this.#screen.write(`\r${this.#screen.paint("dim", fit(text, this.#screen.columns - 1))}\x1b[K`);
    this.#isStatusShown = true;
  }

  #clearStatus(): void {
    if (this.#isStatusShown) this.#screen.write("\r\x1b[K");
    this.#isStatusShown = false;
  }

  [Symbol.dispose](): void {
    clearInterval(this.#timer);
    this.pause();
  }
}

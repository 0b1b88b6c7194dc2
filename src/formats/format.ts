// What a reader of another program's transcripts gives. It knows that format, and nothing of how we store entries.
import type { AssistantBody, CustomBody, EndBody, NoteBody } from "../core/entries.ts";
import type { Environment } from "../core/environment.ts";
import type { Json, Source } from "./source.ts";

/** Words, or a file in base64. */
export type Block = string | { readonly base64: string; readonly name?: string };

export type Item = (
  | { readonly kind: "user"; readonly blocks: readonly Block[] }
  | {
      readonly kind: "result";
      readonly callId: string;
      readonly failed: boolean;
      /** Set if the call was not allowed, or the user ended it. */
      readonly cutOff?: "not_run" | "interrupted";
      readonly blocks: readonly Block[];
    }
  /** Names the place of whatever comes next, for a later compaction that keeps all from there on. */
  | { readonly kind: "mark"; readonly name: string }
  /** `kept` names places that stay in the model's context. The first that is known counts. */
  | {
      readonly kind: "compaction";
      readonly text: string;
      readonly kept?: readonly (string | undefined)[];
      readonly cleared?: true;
    }
  | AssistantBody
  | NoteBody
  | EndBody
  | CustomBody
) & {
  /** ISO 8601, or Unix milliseconds, if the transcript is right about it. */
  readonly time?: unknown;
  /** A name by which a caller can find the item's entry. */
  readonly key?: string;
};

/** An item, with the rows that it was read from. */
export interface Reading {
  readonly item: Item;
  /** Names the item in any copy of its transcript. */
  readonly key: string;
  /** Its own rows, after those since the last item that said nothing. Empty if its row holds other items too. */
  readonly rows: readonly Json[];
  /** The item is a reply of which more may follow. */
  readonly isPartial?: boolean;
}

/** Turns rows into items, one row at a time, so that it can also follow a transcript that is still being written. */
export interface RowReader {
  /** Gives the items that this row completes. */
  add(row: Json): Reading[];
  /** Gives the reply that is being gathered, as far as it has come. */
  flush(): Reading[];
  /** Whether the rows say that this reply is complete. */
  readonly hasWholeReply: boolean;
}

/** Each row that Offshoot writes names its entry in this field, which the agents ignore. */
export const entryField = "offshootEntry";

export interface Transcript {
  /** The session's id in its own program. It stays the same as the file grows. */
  readonly id: string;
  readonly title: string;
  /** The folder that its program ran in, for a file that is not one record to a line. */
  readonly folder?: string;
  /** The live branch, oldest first. They are read from the file as they are asked for. */
  readonly items: Iterable<Item>;
}

export interface ReadContext {
  /** The transcript's absolute path. */
  readonly path: string;
  readonly env: Environment;
  readonly notify: (text: string) => void;
  /** Reports a kind of record that may hold part of the conversation, and is not imported. */
  skipKind(kind: string): void;
  /** Opens another file, which is closed when the import ends. */
  open(path: string): Source;
}

export interface Format {
  /** The program's name, for messages. */
  readonly program: string;
  /** Whether this is a record that only that program writes. */
  writes(record: Json): boolean;
  /** Goes through the whole file once, so that damage is found before anything is stored. */
  read(source: Source, context: ReadContext): Transcript;
}

/** The records of a transcript that is written a line at a time, and so may end in half of one. */
export const recordsOf = (source: Source, { notify }: Pick<ReadContext, "notify">): ReturnType<Source["records"]> =>
  source.records(({ line }) =>
    notify(`Line ${line}, the last of ${source.name}, is cut off or damaged, and was left out.`),
  );

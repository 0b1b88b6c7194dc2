import { type Document, type ErrorCode, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } from "yaml";
import type { core, output, ZodType } from "zod";
import { badInput, messageOf, type OffshootError } from "../errors.ts";
import { didYouMean } from "./suggest.ts";
import { clip, decodeText, formatBytes, printable } from "./text.ts";

export const maxYamlBytes = 4 * 1024 * 1024;

interface Problem {
  readonly cause: string;
  readonly hint: string;
}

const quoteIt = "Check the indentation, and put quotes around a value that holds ': ' or starts with a symbol.";

const syntaxProblems: Partial<Record<ErrorCode, Problem>> = {
  TAB_AS_INDENT: { cause: "a tab is used to indent", hint: "Indent with spaces; YAML allows no tabs there." },
  MULTIPLE_DOCS: { cause: "a second document starts here", hint: "Keep one document in a file: remove this '---'." },
  BLOCK_AS_IMPLICIT_KEY: { cause: "a value holds ': ', or the next line is indented too far", hint: quoteIt },
  BAD_DQ_ESCAPE: { cause: "a backslash in double quotes starts an unknown escape", hint: "Use single quotes." },
};

/** Debris in text copied from a page or a chat. The parser's own errors for these do not name the cause. */
const pasteProblems = [
  { sign: /^```/m, cause: "this is a Markdown code fence", hint: "Remove the lines that start with ```." },
  { sign: /^ *(?:[\w-]+:|-)?\u00a0/m, cause: "a no-break space stands for a space", hint: "Type that space again." },
];

/**
 * Reads a YAML file and checks it against `schema`, or throws `bad_input` with the file, line and cause. An empty file
 * is an empty mapping. Strict objects get spelling suggestions, and a custom issue may carry `params: { hint }`.
 */
export function parseYaml<Schema extends ZodType>(bytes: Uint8Array, fileName: string, schema: Schema): output<Schema> {
  const lineCounter = new LineCounter();
  const refuse = ({ cause, hint }: Problem, offset?: number): OffshootError => {
    const where = offset === undefined ? fileName : `${fileName}, line ${lineCounter.linePos(offset).line}`;
    return badInput(printable(`${where}: ${cause.replace(/\.$/, "")}.`), printable(hint));
  };

  if (bytes.length > maxYamlBytes) {
    throw refuse({ cause: `the file is over ${formatBytes(maxYamlBytes)}`, hint: "Check that it is the right file." });
  }
  // People close a file with `---`, as in front matter; to YAML that opens a second document.
  const text = decodeText(bytes)
    .replace(/\r\n?/g, "\n")
    .replace(/\n---\s*$/, "\n");
  const document = parseDocument(text, { lineCounter, prettyErrors: false, merge: true, logLevel: "error" });

  const unreadable = text.search(/[\0\ufffd]/);
  if (unreadable >= 0) throw refuse({ cause: "this is not UTF-8 text", hint: "Save the file as UTF-8." }, unreadable);

  const [syntax] = document.errors;
  const pasted = syntax && pasteProblems.find(({ sign }) => sign.test(text));
  if (pasted) throw refuse(pasted, text.search(pasted.sign));
  if (syntax?.code === "DUPLICATE_KEY") {
    const key = /^[^:\n]*/.exec(text.slice(syntax.pos[0]))?.[0];
    throw refuse({ cause: `the key '${key}' is given twice`, hint: "Remove one of them." }, syntax.pos[0]);
  }
  if (syntax) throw refuse(syntaxProblems[syntax.code] ?? { cause: syntax.message, hint: quoteIt }, syntax.pos[0]);

  visit(document, {
    // YAML ignores a tag that it does not know, so `check: ! grep x` would run `grep x`.
    Scalar(_key, { tag, range }) {
      if (!tag?.startsWith("!")) return;
      throw refuse(
        { cause: "a value starts with '!', which YAML reads as a tag", hint: "Put quotes around it." },
        range?.[0],
      );
    },
  });

  let value: unknown;
  try {
    value = document.toJS() ?? {};
  } catch (error) {
    const hint = "Write the values out without aliases, and put quotes around one that starts with '*'.";
    throw refuse({ cause: messageOf(error), hint });
  }

  const result = schema.safeParse(value, { reportInput: true, error: suggestKey });
  if (result.success) return result.data;
  const issue = mostSpecific(result.error.issues);
  const path = issue.code === "unrecognized_keys" ? [...issue.path, ...issue.keys.slice(0, 1)] : issue.path;
  throw refuse(describe(issue), offsetOf(document, path));
}

/** Only a raw issue knows its schema, so the suggestion is computed here and passed on as the issue's message. */
function suggestKey(issue: core.$ZodRawIssue): string | undefined {
  const def = issue.inst?._zod.def;
  if (issue.code !== "unrecognized_keys" || !def || !("shape" in def)) return undefined;
  return didYouMean(issue.keys[0] ?? "", Object.keys(def.shape ?? {}));
}

/** A mistyped key comes first, as it also causes the missing one. For a union, the closest branch is reported. */
function mostSpecific(issues: readonly core.$ZodIssue[]): core.$ZodIssue {
  const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0];
  if (!issue) throw new Error("A failed parse has an issue.");
  if (issue.code !== "invalid_union") return issue;
  const [nearest] = issue.errors
    .filter((branch) => !branch.some(({ code, path }) => code === "invalid_type" && path.length === 0))
    .sort((a, b) => a.length - b.length);
  if (!nearest) return issue;
  const inner = mostSpecific(nearest);
  return { ...inner, path: [...issue.path, ...inner.path] };
}

const typeNames: Record<string, string> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "keys and values",
  record: "keys and values",
};

const typeHints: Record<string, string> = {
  string: "Put quotes around it.",
  number: "Write digits only, with no quotes, commas or unit.",
  array: "Write a list as [a, b], or as lines that start with '- '.",
  object: "Write each as 'key: value', with a space after the colon.",
};

function describe(issue: core.$ZodIssue): Problem {
  const path = issue.path.map((step) => (typeof step === "number" ? `[${step}]` : `.${String(step)}`)).join("");
  const subject = path ? `'${path.replace(/^\./, "")}'` : "the file";
  const given = clip(JSON.stringify(issue.input, shallow) ?? "", 60);
  const genericHint = "Correct that value.";
  switch (issue.code) {
    case "unrecognized_keys":
      return { cause: `unknown key '${clip(issue.keys[0] ?? "", 60)}'`, hint: issue.message };
    case "custom":
      return { cause: issue.message, hint: String(issue.params?.hint ?? genericHint) };
    case "invalid_value":
      return {
        cause: `${subject} cannot be ${given}`,
        hint: didYouMean(given.replaceAll('"', ""), issue.values.map(String)),
      };
    case "invalid_type":
      if (issue.input === undefined) return { cause: `${subject} is missing`, hint: "Add it." };
      if (issue.input === null) return { cause: `${subject} has no value`, hint: "Give it one, or remove the line." };
      return {
        cause: `${subject} must be ${typeNames[issue.expected] ?? issue.expected}, not ${given}`,
        hint: typeHints[issue.expected] ?? genericHint,
      };
    default:
      return { cause: `${subject} cannot be ${given} (${issue.message})`, hint: genericHint };
  }
}

/** Leaves out nested values, which an alias can make circular. */
const shallow = (key: string, value: unknown): unknown => (key && typeof value === "object" && value ? "…" : value);

/** Where `path` is in the text, or its nearest ancestor that is there. */
function offsetOf(document: Document, path: readonly PropertyKey[]): number | undefined {
  let node: unknown = document.contents;
  let offset: number | undefined;
  for (const step of path) {
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step) : undefined;
    node = isSeq(node) && typeof step === "number" ? node.items[step] : pair?.value;
    const marker = pair?.key ?? node;
    if (!isNode(marker)) break;
    offset = marker.range?.[0];
  }
  return offset;
}

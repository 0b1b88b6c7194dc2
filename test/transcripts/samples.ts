// The records of each program's transcripts, with the fields that we read and a few that we do not.
export const png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

const timestamp = "2026-03-01T10:00:00.000Z";
const text = (words) => ({ type: "text", text: words });

export const jsonl = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join("");

/** A zstd frame with a window of 2 ** `windowLog` bytes. A block is bytes as they are, or a number of newlines. */
export function zstd(blocks, windowLog = 17) {
  const encoded = blocks.flatMap((block, index) => {
    const isRun = typeof block === "number";
    const bytes = Buffer.from(isRun ? "\n" : block);
    const header = Buffer.alloc(3);
    header.writeUIntLE((isRun ? block * 8 + 2 : bytes.length * 8) + Number(index === blocks.length - 1), 0, 3);
    return [header, bytes];
  });
  return Buffer.concat([Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0, (windowLog - 10) * 8]), ...encoded]);
}

export const pi = {
  header: (more = {}) => ({ type: "session", version: 3, id: "pi-session", timestamp, cwd: "/work", ...more }),
  entry: (id, parentId, type, more) => ({ type, id, parentId, timestamp, ...more }),
  message: (id, parentId, role, more) => pi.entry(id, parentId, "message", { message: { role, ...more } }),
  user: (id, parentId, words, ...more) => pi.message(id, parentId, "user", { content: [text(words), ...more] }),
  reply: (id, parentId, words, ...more) =>
    pi.message(id, parentId, "assistant", {
      content: [text(words), ...more],
      model: "m",
      usage: { input: 10, output: 5, cacheRead: 20, cacheWrite: 1 },
    }),
  call: (id, name, args) => ({ type: "toolCall", id, name, arguments: args }),
  result: (id, parentId, toolCallId, words, isError = false) =>
    pi.message(id, parentId, "toolResult", { toolCallId, content: [text(words)], isError }),
  /** A session of prompts and replies in turn. */
  chat: (...texts) => [
    pi.header(),
    ...texts.map((words, n) => (n % 2 ? pi.reply : pi.user)(`e${n}`, n ? `e${n - 1}` : null, words)),
  ],
};

export const claude = {
  row: (uuid, parentUuid, type, more) => ({
    ...{ parentUuid, isSidechain: false, type, uuid, timestamp, cwd: "/work", sessionId: "claude-session" },
    ...more,
  }),
  user: (uuid, parent, content, more) =>
    claude.row(uuid, parent, "user", { message: { role: "user", content }, ...more }),
  block: (uuid, parent, id, block) =>
    claude.row(uuid, parent, "assistant", {
      message: {
        ...{ id, role: "assistant", model: "m", content: [typeof block === "string" ? text(block) : block] },
        usage: { input_tokens: 10, output_tokens: 5, cache_read_input_tokens: 20, cache_creation_input_tokens: 1 },
      },
    }),
  call: (id, name, input) => ({ type: "tool_use", id, name, input }),
  result: (uuid, parent, id, content, more) =>
    claude.user(uuid, parent, [{ type: "tool_result", tool_use_id: id, content, ...more }]),
  tip: (leafUuid) => ({ type: "last-prompt", lastPrompt: "INJECTED", leafUuid, sessionId: "claude-session" }),
};

export const codex = {
  name: (thread, segment) => `rollout-2026-03-01T10-00-00-${thread}${segment ? `_${segment}` : ""}.jsonl`,
  row: (type, payload, more) => ({ timestamp, type, payload, ...more }),
  /** A file's records, numbered on from its base. */
  file: (id, records, base) =>
    [
      codex.row("session_meta", {
        ...{ id, cwd: "/work" },
        history_base: base && { thread_id: base.id, end_ordinal_exclusive: base.end },
      }),
      ...records,
    ].map((record, index) => ({ ...record, ordinal: (base?.end ?? 0) + index })),
  item: (type, payload, more) => codex.row("response_item", { type, ...payload }, more),
  message: (role, words, kind) =>
    codex.item("message", {
      role,
      content: [{ type: role === "assistant" ? "output_text" : "input_text", text: words }],
      internal_chat_message_metadata_passthrough: kind && { content_item_kinds: [kind] },
    }),
  user: (words) => codex.message("user", words, "user.text"),
  reply: (words) => codex.message("assistant", words),
  /** A file's records in the older form: a bare header, and the bare items of `rows` among state records. */
  olderFile: (id, rows) => [
    { id, timestamp, instructions: "INJECTED" },
    ...rows.flatMap(({ payload }) => [{ record_type: "state" }, payload]),
  ],
};

export const openCode = {
  file: (messages, info = {}) =>
    JSON.stringify({ info: { id: "ses_1", title: "Ports", directory: "/work", ...info }, messages }, null, 2),
  message: (id, role, parts, more) => ({
    info: { id, role, time: { created: Date.parse(timestamp) }, modelID: "m", summary: {}, ...more },
    parts: parts.map((part) => (typeof part === "string" ? text(part) : part)),
  }),
  tool: (callID, tool, state) => ({ type: "tool", tool, callID, state }),
};

/**
 * One story as each program tells it: an attempt that was abandoned, an image, two calls at once of which one fails,
 * and a compaction. Whatever must not be imported says ABANDONED or INJECTED.
 */
export const stories = {
  pi: jsonl([
    pi.header(),
    pi.entry("m", null, "model_change", { provider: "p", modelId: "m" }),
    pi.message("s", "m", "system", { content: "INJECTED" }),
    pi.user("u1", "s", "Find the café's port", { type: "image", data: png, mimeType: "image/png" }),
    pi.reply(
      ...["a1", "u1", "Looking."],
      { type: "thinking", thinking: "Two places.", thinkingSignature: "c2ln" },
      pi.call("c1", "read", { path: "a" }),
      pi.call("c2", "read", { path: "b" }),
    ),
    pi.result("r1", "a1", "c1", "port 81"),
    pi.result("r2", "r1", "c2", "no b", true),
    pi.reply("a2", "r2", "It is 81."),
    pi.user("x1", "a2", "ABANDONED"),
    pi.reply("x2", "x1", "ABANDONED"),
    pi.entry("k", "a2", "compaction", { summary: "The port is 81.", firstKeptEntryId: "k" }),
    pi.entry("n", "k", "session_info", { name: "Ports" }),
    pi.entry("f", "n", "from_a_later_version", { message: "INJECTED" }),
    pi.user("u2", "f", "Make it 82"),
    pi.reply("a3", "u2", "Made."),
  ]),

  "Claude Code": jsonl([
    { type: "queue-operation", content: "INJECTED", sessionId: "claude-session" },
    claude.user("u1", null, [
      text("<system-reminder>INJECTED</system-reminder>"),
      { type: "image", source: { type: "base64", media_type: "image/png", data: png } },
      text("Find the café's port"),
    ]),
    claude.user("m", "u1", "INJECTED", { isMeta: true }),
    claude.row("e", "m", "attachment", { attachment: { type: "environment", text: "INJECTED" } }),
    { type: "api-request-blob", message: { role: "user", content: "INJECTED" }, sessionId: "claude-session" },
    claude.block("b0", "e", "m1", "Looking."),
    claude.block("b1", "b0", "m1", { type: "thinking", thinking: "Two places.", signature: "c2ln" }),
    claude.block("b2", "b1", "m1", claude.call("c1", "read", { path: "a" })),
    claude.block("b3", "b2", "m1", claude.call("c2", "read", { path: "b" })),
    claude.result("r1", "b2", "c1", "port 81\n\n<system-reminder>INJECTED</system-reminder>"),
    claude.result("r2", "b3", "c2", [text("no b")], { is_error: true }),
    claude.tip("r1"),
    claude.block("a2", "r2", "m2", "It is 81."),
    claude.user("x1", "a2", "ABANDONED"),
    claude.block("x2", "x1", "m3", "ABANDONED"),
    claude.row("k", null, "system", { subtype: "compact_boundary", logicalParentUuid: "a2" }),
    claude.user("s", "k", "INJECTED\n\nSummary: The port is 81.\nContinue the conversation from INJECTED", {
      isCompactSummary: true,
    }),
    claude.user("c", "s", "<command-name>/compact</command-name>"),
    claude.user("o", "c", "<local-command-stdout>INJECTED</local-command-stdout>"),
    { type: "custom-title", customTitle: "Ports", sessionId: "claude-session" },
    claude.user("u2", "o", "Make it 82"),
    claude.block("a3", "u2", "m4", "Made."),
  ]),

  Codex: jsonl(
    codex.file("thread", [
      codex.message("developer", "INJECTED"),
      codex.message("user", "INJECTED", "environments.environment_context"),
      codex.message("user", "<environment_context>INJECTED</environment_context>"),
      codex.row("turn_context", { model: "m" }),
      codex.item("message", {
        role: "user",
        content: [
          { type: "input_text", text: "Find the café's port" },
          { type: "input_text", text: '<image path="INJECTED">' },
          { type: "input_image", image_url: `data:image/png;base64,${png}` },
          { type: "input_text", text: "</image>" },
        ],
      }),
      codex.row("event_msg", { type: "user_message", message: "INJECTED" }),
      codex.reply("Looking."),
      codex.item("reasoning", { summary: [{ text: "Two places." }], encrypted_content: "c2ln" }),
      codex.item("function_call", { call_id: "c1", name: "read", arguments: '{"path":"a"}' }),
      codex.item("function_call", { call_id: "c2", name: "read", arguments: '{"path":"b"}' }),
      codex.row("token_usage_record", {
        usage: { input_tokens: 31, output_tokens: 5, cached_input_tokens: 20, cache_write_input_tokens: 1 },
      }),
      codex.item("function_call_output", { call_id: "c1", output: "port 81" }),
      codex.item("function_call_output", { call_id: "c2", output: { content: "no b", success: false } }),
      codex.reply("It is 81."),
      codex.user("ABANDONED"),
      codex.reply("ABANDONED"),
      codex.row("event_msg", { type: "thread_rolled_back", num_turns: 1 }),
      { ...codex.reply("The port is 81."), metadata: { compaction_output: true } },
      codex.row("compacted", { message: "INJECTED The port is 81.", replacement_history: [] }),
      codex.user("Make it 82"),
      codex.reply("Made."),
    ]),
  ),

  OpenCode: openCode.file(
    [
      openCode.message("1", "user", [
        "Find the café's port",
        { ...text("INJECTED"), synthetic: true },
        { type: "file", filename: "dot.png", url: `data:image/png;base64,${png}` },
      ]),
      openCode.message(
        ...["2", "assistant"],
        [
          { type: "step-start", snapshot: "INJECTED" },
          "Looking.",
          { type: "reasoning", text: "Two places.", metadata: { anthropic: { signature: "c2ln" } } },
          openCode.tool("c1", "read", { status: "completed", input: { path: "a" }, output: "port 81" }),
          openCode.tool("c2", "read", { status: "error", input: { path: "b" }, error: "no b" }),
        ],
        { tokens: { input: 10, output: 3, reasoning: 2, cache: { read: 20, write: 1 } } },
      ),
      openCode.message("3", "assistant", ["It is 81."]),
      openCode.message("4", "user", [{ type: "compaction" }]),
      openCode.message("5", "assistant", ["The port is 81."], { summary: true }),
      openCode.message("6", "user", ["Make it 82"]),
      openCode.message("7", "assistant", ["Made."]),
      openCode.message("8", "user", ['ABANDONED "}] \\']),
    ],
    { revert: { messageID: "8" } },
  ),
};

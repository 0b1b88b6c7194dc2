// The one rule of a history that both agents' providers enforce: each call has one result, directly after its reply.

/** Anthropic's messages or OpenAI's items, as a list of `{ call }`, `{ result }` and `{ role }`. */
export function stepsOf(messages) {
  return messages.flatMap((message) => {
    if (/_call$/.test(message.type)) return { call: message.call_id };
    if (/_call_output$/.test(message.type)) return { result: message.call_id };
    const role = message.role ?? "assistant";
    return [message.content].flat().map((block) => {
      if (block?.type === "tool_use") return { call: block.id };
      return block?.type === "tool_result" ? { result: block.tool_use_id } : { role };
    });
  });
}

export function pairingFaults(steps) {
  const [faults, used, open] = [[], new Set(), new Set()];
  let areResultsComing = false;
  for (const step of [...steps, { role: "user" }]) {
    if ("result" in step) {
      if (!open.delete(step.result)) faults.push(`The result for ${step.result} follows no such call.`);
    } else if (areResultsComing || (step.role ?? "assistant") !== "assistant") {
      for (const id of open) faults.push(`The call ${id} has no result directly after it.`);
      open.clear();
    }
    areResultsComing = "result" in step;
    if (!("call" in step)) continue;
    if (used.has(step.call) || !/^[\w-]{1,64}$/.test(step.call)) faults.push(`A call cannot have the id ${step.call}.`);
    used.add(step.call);
    open.add(step.call);
  }
  return faults;
}

// What timed prompts cost a process that has nothing to do but wait for them, and how late one starts.
// Usage: node bench/timed.mjs [PROMPTS [SECONDS]]   (10,000 prompts in 100 sessions; idle for 10 s)
import { setTimeout as sleep } from "node:timers/promises";
import { open } from "../dist/index.js";
import { scriptedModel } from "../dist/testing.js";
import { median, ms, printTable, scratchFolder } from "./report.mjs";

const [prompts = 10_000, seconds = 10] = process.argv.slice(2).map(Number);
const agents = [{ name: "bench", model: scriptedModel([{ when: "due", replies: ["Done."] }]) }];

async function fill(home, count) {
  const offshoot = await open({ home, agents });
  const sessions = [];
  while (sessions.length < 100) sessions.push(await offshoot.createSession({ agent: "bench" }));
  for (let index = 0; index < count; index++)
    await sessions[index % sessions.length].send("Later", { at: new Date(Date.now() + 86_400_000 + index) });
  await offshoot.close();
}

async function lateness(offshoot) {
  const session = await offshoot.createSession({ agent: "bench" });
  const [events, at] = [session.events(), new Date(Date.now() + 1100)];
  await session.send("due", { at });
  for await (const { type } of events) if (type === "result") break;
  return Date.parse((await session.entries())[0].createdAt) - at.getTime();
}

async function measure(home, count) {
  const offshoot = await open({ home, agents, resume: true });
  const late = [];
  while (late.length < 5) late.push(await lateness(offshoot));
  // The median second leaves out the garbage collections that follow the filling.
  const cpu = [];
  while (cpu.length < seconds) {
    const before = process.cpuUsage();
    await sleep(1000);
    const { user, system } = process.cpuUsage(before);
    cpu.push((user + system) / 1000);
  }
  await offshoot.close();
  return [count.toLocaleString("en"), ms(median(cpu)), ms(median(late))];
}

const rows = [];
for (const count of [0, prompts]) {
  const home = scratchFolder();
  try {
    await fill(home.path, count);
    rows.push(await measure(home.path, count));
  } finally {
    home.remove();
  }
}
printTable(["Timed prompts that wait", "CPU time in an idle second", "One that is due is late by"], rows);

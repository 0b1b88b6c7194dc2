import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { connect } from "node:net";
import { orUndefined } from "../../core/errors.ts";

const connectTimeoutMs = 1000;

/** A server may listen on either address alone. */
export const loopbacks = ["127.0.0.1", "::1"] as const;

export function acceptsConnections(host: string, port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect({ host, port, timeout: connectTimeoutMs });
    const settle = (accepts: boolean) => () => {
      socket.destroy();
      resolve(accepts);
    };
    socket.on("connect", settle(true)).on("timeout", settle(false)).on("error", settle(false));
  });
}

/** The loopback address at which something listens on `port`. */
export async function listenerOn(port: number): Promise<string | undefined> {
  for (const address of loopbacks) if (await acceptsConnections(address, port)) return address;
  return undefined;
}

const listenState = "0A";

/** The TCP ports that these processes listen on. Without /proc none are found. */
export function listeningPorts(pids: readonly number[]): number[] {
  const opened = new Set(
    pids.flatMap((pid) =>
      (orUndefined(() => readdirSync(`/proc/${pid}/fd`)) ?? []).map((fd) =>
        orUndefined(() => readlinkSync(`/proc/${pid}/fd/${fd}`)),
      ),
    ),
  );
  const rows = ["tcp", "tcp6"].flatMap((table) => orUndefined(() => readFileSync(`/proc/net/${table}`, "utf8")) ?? []);
  const ports = rows
    .flatMap((text) => text.split("\n").map((line) => line.trim().split(/\s+/)))
    .filter((columns) => columns[3] === listenState && opened.has(`socket:[${columns[9]}]`))
    .map(([, address = ""]) => Number.parseInt(address.slice(-4), 16));
  return [...new Set(ports)];
}

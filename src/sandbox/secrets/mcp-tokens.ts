import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { Secret } from "../../core/secrets/values.ts";
import { getString, tryParseJson } from "../../core/text/json.ts";
import { readIfThere } from "../system/disk.ts";

/** This folder has a JSON file for each MCP server that the user has signed in to. */
export const mcpLoginsFolder = (home: string): string => join(home, "mcp-logins");

export function secretsOfLogin(login: unknown): Secret[] {
  const tokens = ["access_token", "refresh_token", "id_token"].map((key) => getString(login, "tokens", key));
  const values = [...tokens, getString(login, "client", "client_secret")];
  return values.flatMap((value) => (value ? { name: "MCP_TOKEN", value } : []));
}

/** A command that is not confined can read these, so they are masked as other secrets are. */
export function mcpTokens(home: string): Secret[] {
  const folder = mcpLoginsFolder(home);
  const names = existsSync(folder) ? readdirSync(folder) : [];
  return names.flatMap((name) => secretsOfLogin(tryParseJson(readIfThere(join(folder, name)))));
}

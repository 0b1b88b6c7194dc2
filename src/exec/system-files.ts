// What a strictly isolated program sees of the machine. These are lists of what to show, and not of what to hide,
// since a host keeps its code and its secrets anywhere: in /usr/src/app, /etc/secrets, /opt or /run.
import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { isInside } from "../core/paths.ts";

/** Where such a program has its own home and its own temporary folders. */
export const privateHome = "/home/agent";
export const privateTemporaries = ["/tmp", "/var/tmp"] as const;

const programFolders = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"];

/** Docker's images of Node and Python suggest these for an application. */
export const sourceFolders = ["/usr/src", "/usr/local/src"];

const settingNames =
  /^(alternatives|ca-certificates|crypto-policies|fonts|(gai|host|nsswitch|resolv)\.conf|group|hosts|java.*|ld\.so\..*|ld-musl.*|localtime|mime\.types|os-release|passwd|perl|php|protocols|python3.*|services|terminfo)$/;

/** The folders around these also hold private keys. */
const certificates = [
  "ssl/certs",
  "ssl/cert.pem",
  "ssl/openssl.cnf",
  "pki/ca-trust",
  "pki/tls/certs",
  "pki/tls/cert.pem",
  "pki/tls/openssl.cnf",
];

export function systemPaths(): string[] {
  const settings = [...readdirSync("/etc").filter((name) => settingNames.test(name)), ...certificates];
  return [...programFolders, ...settings.map((name) => join("/etc", name))].filter((path) => existsSync(path));
}

const ownNodeFolder = "/opt/node";

export const systemSearchPath = [
  "/usr/local/sbin",
  "/usr/local/bin",
  "/usr/sbin",
  "/usr/bin",
  "/sbin",
  "/bin",
  `${ownNodeFolder}/bin`,
];

/** Whether hiding `folder` would take the system's programs with it, as it would for a host that runs in `/`. */
export const holdsPrograms = (folder: string): boolean =>
  [...systemSearchPath, "/usr/lib", "/usr/share", "/etc"].some((each) => isInside(folder, each));

/** Node and npm may be installed in the host's home, as nvm has them. They are then shown under another path. */
export function ownNode(): { files: { path: string; source: string }[]; links: { path: string; target: string }[] } {
  if (programFolders.some((folder) => isInside(folder, process.execPath))) return { files: [], links: [] };
  const npm = "lib/node_modules/npm";
  const files = [
    { path: join(ownNodeFolder, "bin/node"), source: process.execPath },
    { path: join(ownNodeFolder, npm), source: join(dirname(process.execPath), "..", npm) },
  ].filter(({ source }) => existsSync(source));
  const links = ["npm", "npx"].map((name) => ({
    path: join(ownNodeFolder, "bin", name),
    target: `../${npm}/bin/${name}-cli.js`,
  }));
  return { files, links };
}

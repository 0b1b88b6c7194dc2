// The user's environment often leads into their checkout, as an active virtual environment does. Left as it is, it would
// make a sandbox's tests run the user's code, and pass whatever the agent had done.
import { existsSync } from "node:fs";
import { delimiter } from "node:path";
import type { Environment } from "../../../core/environment.ts";
import { literalPattern } from "../../../core/text/text.ts";
import type { Sandbox } from "../../checkpoints/sandbox.ts";
import { realPathOf } from "../../system/disk.ts";
import { editableInstalls } from "./editable-installs.ts";
import { mapPath, type PathMapping, pathMappingsOf } from "./path-mappings.ts";

/**
 * These variables say where programs and code are found. They are redirected even if the sandbox lacks the path, since
 * a failure is better than running other code.
 */
const searchVariables = new Set(
  `PATH CDPATH MANPATH VIRTUAL_ENV CONDA_PREFIX UV_PROJECT_ENVIRONMENT PYTHONPATH PYTHONHOME PYTHONUSERBASE MYPYPATH
  NODE_PATH GOPATH GOBIN CARGO_TARGET_DIR CLASSPATH RUBYLIB GEM_HOME GEM_PATH BUNDLE_PATH BUNDLE_GEMFILE PERL5LIB
  R_LIBS R_LIBS_USER JULIA_LOAD_PATH JULIA_PROJECT ERL_LIBS LD_LIBRARY_PATH DYLD_LIBRARY_PATH DYLD_FALLBACK_LIBRARY_PATH
  LIBRARY_PATH CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH AMENT_PREFIX_PATH`.split(
    /\s+/,
  ),
);

/** These variables name the user's own settings, sign-ins and scratch space, or are set for each command. */
const unchanged = /^(HOME|PWD|OLDPWD|TMPDIR|CLAUDE_CONFIG_DIR|CODEX_HOME|XDG_\w+|OFFSHOOT_\w+)$/;

/** The variables that need another value so that their paths lead into the sandbox. Its folder must exist. */
export async function redirectedVariables(sandbox: Sandbox): Promise<Environment> {
  if (sandbox.record.here) return {};
  const { caller } = sandbox.runtime;
  const variables = Object.entries(caller.env).flatMap(([name, value]) =>
    value?.includes("/") && !unchanged.test(name) ? [{ name, value }] : [],
  );
  const projects = sandbox.checkouts.map(({ folder }) => folder);
  const installs = editableInstalls(caller.env, projects);
  const entries = [
    ...variables.flatMap(({ value }) => value.split(delimiter)),
    ...installs.map((each) => each.importRoot),
  ];
  const folders = await pathMappingsOf(sandbox, [...entries, ...entries.filter(isPath).map(realPathOf)]);

  const redirected: Record<string, string> = {};
  for (const { name, value } of variables) {
    const redirect = searchVariables.has(name) ? redirectSearchPath : redirectText;
    const entries = value.split(delimiter).map((entry) => redirect(folders, entry));
    if (entries.join(delimiter) !== value) redirected[name] = entries.join(delimiter);
  }

  // An environment that the sandbox has a copy of is already right. One elsewhere is shared, and cannot be rewritten.
  const importRoots = installs
    .filter(({ prefix }) => redirectSearchPath(folders, prefix) === prefix)
    .flatMap(({ importRoot }) => mapPath(folders, importRoot)?.to ?? []);
  if (importRoots.length === 0) return redirected;
  const given = redirected.PYTHONPATH ?? caller.env.PYTHONPATH;
  const all = new Set([...importRoots, ...(given ? given.split(delimiter) : [])]);
  return { ...redirected, PYTHONPATH: [...all].join(delimiter) };
}

/** Two slashes are no path: they are what is left of a URL after splitting at colons. */
const isPath = (entry: string): boolean => /^\/[^/]/.test(entry);

function redirectSearchPath(folders: readonly PathMapping[], entry: string): string {
  const found = isPath(entry) ? mapPath(folders, entry) : undefined;
  return found && (found.isSource || existsSync(found.to)) ? found.to : entry;
}

/** Redirects a path, or the paths in flags and URLs such as `--require PATH` and `sqlite:///PATH`. */
function redirectText(folders: readonly PathMapping[], text: string): string {
  const redirect = (path: string) => {
    const found = mapPath(folders, path);
    // A path that the sandbox lacks stays, since it names something such as a data set or a key that was not copied.
    return found?.isSource && existsSync(found.to) ? found.to : path;
  };
  const whole = isPath(text) ? redirect(text) : text;
  const named = folders.filter(({ from }) => text.includes(from)).map(({ from }) => literalPattern(from));
  if (whole !== text || named.length === 0) return whole;
  return text.replace(new RegExp(`(?<=^|[\\s=,;"']|//|-[IL])(?:${named.join("|")})[^\\s,;"'?]*`, "g"), redirect);
}

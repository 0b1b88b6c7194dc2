// What rules need to know about particular programs.

const names = (list: string): ReadonlySet<string> => new Set(list.split(/\s+/));

/** These run the rest of their words as a command, or change what later commands mean. No prefix starts with one. */
export const wrappers = names(
  `sh bash zsh dash ksh fish csh tcsh ash pwsh busybox env sudo doas su runuser pkexec xargs parallel nohup nice ionice
  timeout time watch stdbuf setsid flock chroot unshare nsenter strace script caffeinate noglob nocorrect repeat
  eval exec command builtin source . trap alias export declare typeset readonly local set shopt hash enable let read
  mapfile readarray printf test coproc function if then elif else fi for while until do done case select offshoot`,
);

/** Arguments with which a harmless program, such as `find` or `rg`, runs another, or writes or deletes files. */
export const unsafeArgument =
  /^(-(delete|fls|fprint[0f]?|ok|okdir)$|--?(exec|execdir|toolexec|pre|hostname-bin|output|upload-pack|receive-pack)(=|$))/;

/** Git also takes any start of a long option's name, and letters that are run together. */
export const unsafeGitArgument = /^--(ex(ec?)?(=|$)|extc|op(e|=|$)|upl|rece)|^-[a-zA-Z]*O/;
/** For these subcommands of git, this letter names a program to run. */
export const gitProgramLetters = new Map([
  ["rebase", "x"],
  ["difftool", "x"],
  ["clone", "[uc]"],
]);

/** No argument makes these run another program or change a file. */
export const readOnly = names("ls cat head tail wc grep pwd echo stat which du diff");

/** These have no subcommands, and other arguments do not change what they do, so the name alone is suggested. */
export const singlePurpose = new Set([...readOnly, ...names("rg find mkdir pytest tsc jest vitest eslint mypy")]);

/** One more argument makes these destroy or send something else, so no prefix is suggested for them. */
export const destructive = names(
  "rm rmdir mv cp dd shred chmod chown kill pkill killall curl wget ssh scp rsync sed awk",
);

/** After one of these words comes the name of what is run or set, so a suggestion does not end with one. */
export const launchWords = names(
  `run run-script exec x dlx compose config bisect submodule foreach -c -e -m -p
  sh bash zsh env sudo xargs python python3 node tsx ts-node deno bun ruby perl php`,
);

/** These name a subject before the verb, so `gh repo` would allow `gh repo delete`. */
export const nestedCommands = names("gh glab tea aws az gcloud docker podman kubectl helm fly flyctl vercel wrangler");

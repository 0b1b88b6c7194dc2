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
  /^(-(exec|execdir|ok|okdir|delete|fls|fprint[0f]?)$|--(exec|pre|output|upload-pack|receive-pack)(=|$))/;

/** These have no subcommands, and other arguments do not change what they do, so the name alone is suggested. */
export const singlePurpose = names(
  "ls cat head tail wc grep rg find pwd echo stat which du diff mkdir pytest tsc jest vitest eslint mypy",
);

/** One more argument makes these destroy or send something else, so no prefix is suggested for them. */
export const destructive = names(
  "rm rmdir mv cp dd shred chmod chown kill pkill killall curl wget ssh scp rsync sed awk",
);

/** After one of these words comes the name of what is run, so a suggestion does not end with one. */
export const launchWords = names(
  `run run-script exec x dlx compose -c -e -m -p sh bash zsh env sudo xargs python python3 node tsx ts-node deno bun ruby perl php`,
);

/** These name a subject before the verb, so `gh repo` would allow `gh repo delete`. */
export const nestedCommands = names("gh glab tea aws az gcloud docker podman kubectl helm fly flyctl vercel wrangler");

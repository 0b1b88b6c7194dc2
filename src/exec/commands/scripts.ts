/** The two shell scripts around a command. They keep to POSIX, for dash, BusyBox and the bash 3.2 of macOS. */
import { markVariable } from "../processes/signals.ts";

/**
 * Reads the command from descriptor 3 and runs it. As an argument, its length would be limited, and the command's own
 * `pkill -f` would match it. The mark follows the text, so a text cut short by our death is not run.
 */
export const shellScript = `exec 2>&1; __command=$(cat <&3); exec 3<&-; \
case $__command in *"$${markVariable}") eval "\${__command%"$${markVariable}"}";; esac`;

/** Opens the line on which the wrapper reports the shell's exit code. */
export const exitMarker = (mark: string): string => `\x1e${mark}:`;

/**
 * Runs the shell. Arguments: the mark, `linger` or `leave`, then the shell's command line.
 *
 * - `cat` is there to give the command a real pipe: what Node gives is a socket, where `> /dev/stderr` fails.
 * - The exit code travels in that pipe, so it arrives after all that the shell printed, whoever still holds it open.
 * - The traps let both outlive the command's `kill 0`. Once they are set, a line on descriptor 3 asks for the command.
 * - With `linger` the wrapper stays while anything else is in its PID namespace, which its exit would end.
 */
export const wrapperScript = `
mark=$1 after=$2; shift 2
trap : HUP INT QUIT TERM
{ trap : HUP INT QUIT TERM; "$@"; printf '\\036%s:%d\\n' "$mark" $?; } |
  { trap '' HUP INT QUIT TERM; echo >&3; exec cat 3<&-; }
while [ "$after" = linger ] && kill -s 0 -- -1; do sleep 1; done
`;

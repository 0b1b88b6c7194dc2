// Each script only hands the command line to `offshoot complete` and shows its answer, so it never goes out of date.
// The answer's first line is `words`, `files` or `folders`. Each further line is a word, which no script evaluates.

const bash = `_offshoot() {
  local kind word
  COMPREPLY=()
  {
    IFS= read -r kind
    while IFS= read -r word; do COMPREPLY+=("$word"); done
  } < <(offshoot complete bash -- "\${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null)
  case $kind in
    files) compopt -o default 2>/dev/null ;;
    folders) compopt -o dirnames 2>/dev/null ;;
  esac
}
complete -F _offshoot offshoot
`;

const zsh = `#compdef offshoot
_offshoot() {
  local -a answer
  answer=("\${(@f)$(offshoot complete zsh -- "\${(@Q)words[2,CURRENT-1]}" "\${(Q)PREFIX}" 2>/dev/null)}")
  local kind=$answer[1]
  shift answer
  case $kind in
    files) compset -P 1 '--*='; _files ;;
    folders) compset -P 1 '--*='; _files -/ ;;
    *) _describe offshoot answer ;;
  esac
}
if [[ $funcstack[1] == _offshoot ]]; then _offshoot "$@"; else compdef _offshoot offshoot; fi
`;

const fish = `function __offshoot_complete
    set -l before (commandline -opc)
    set -e before[1]
    set -l token (commandline -ct)
    set -l typed (string unescape -- "$token")
    set -l answer (offshoot complete fish -- $before "$typed" 2>/dev/null)
    set -l path (string replace -r -- '^--[^=]*=' '' "$token")
    switch "$answer[1]"
        case files
            __fish_complete_path "$path"
        case folders
            __fish_complete_directories "$path" ''
        case words
            string join \\n -- $answer[2..-1]
    end
end
complete -c offshoot -f -a '(__offshoot_complete)'
`;

export const scripts = { bash, zsh, fish };
export type Shell = keyof typeof scripts;

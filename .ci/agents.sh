# Claude Code, Codex and their ACP adapters, which the tests drive against a mock. Source this, which sets
# OFFSHOOT_TEST_AGENTS to the folder of their programs; `install_agents` puts them there.

agents_claude=2.1.358
agents_codex=0.177.3
agents_prefix="${XDG_CACHE_HOME:-$HOME/.cache}/offshoot-ci/agents"
export OFFSHOOT_TEST_AGENTS="$agents_prefix/node_modules/.bin"

install_agents() {
  local platform
  platform=$(node -p '`${process.platform}-${process.arch}`')
  # Each adapter has a copy of its agent among its optional dependencies, of 300 MB or more. So those are left out, and
  # the two native programs, which are optional dependencies too, are asked for by name.
  local packages=(
    "@anthropic-ai/claude-code@$agents_claude"
    "@anthropic-ai/claude-code-$platform@$agents_claude"
    "@openai/codex@$agents_codex"
    "@openai/codex-$platform@npm:@openai/codex@$agents_codex-$platform"
    @agentclientprotocol/claude-agent-acp@0.101.0
    @agentclientprotocol/codex-acp@2.13.0
  )
  [ "$(cat "$agents_prefix/installed" 2>/dev/null)" != "${packages[*]}" ] || return 0
  rm -rf "$agents_prefix"
  mkdir -p "$agents_prefix"
  npm install --prefix "$agents_prefix" --omit=optional --no-audit --no-fund --loglevel=error "${packages[@]}" &&
    echo "${packages[*]}" >"$agents_prefix/installed"
}

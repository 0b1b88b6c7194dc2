# Temporal's command line, whose development server the tests start for themselves. Source this; `install_temporal` puts
# it on PATH.

install_temporal() {
  command -v temporal >/dev/null && return
  if ! command -v micromamba >/dev/null; then
    echo "The tests need Temporal's command line. Put 'temporal' on PATH, or 'micromamba', which can install it." >&2
    return 1
  fi
  local prefix="${XDG_CACHE_HOME:-$HOME/.cache}/offshoot-ci/temporal"
  [ -x "$prefix/bin/temporal" ] ||
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge temporalio-cli
  # Last, so that nothing else which came with it takes the place of the system's.
  export PATH="$PATH:$prefix/bin"
}

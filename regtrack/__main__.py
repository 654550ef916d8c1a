"""The `regtrack` program."""

import os
import sys


def _keep_own_bytecode() -> None:
    """Without bytecode every start would compile the libraries anew, so keep it in our home."""
    if not sys.dont_write_bytecode:
        return
    import importlib.util

    typer = importlib.util.find_spec("typer")
    if typer and typer.cached and not os.path.exists(typer.cached):
        from platformdirs import user_cache_dir

        home = os.environ.get("REGTRACK_HOME") or user_cache_dir("regtrack")
        sys.pycache_prefix = os.path.join(os.path.abspath(os.path.expanduser(home)), "bytecode")
        sys.dont_write_bytecode = False


def main() -> None:
    try:
        _keep_own_bytecode()
        from regtrack.cli.launch import launch
    except KeyboardInterrupt:
        sys.exit(130)
    launch()


if __name__ == "__main__":
    main()

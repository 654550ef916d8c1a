"""Where the bundled data lives, in a wheel and in a checkout."""

from pathlib import Path

VERSION = "0.3.2"
PACKAGE = Path(__file__).resolve().parents[1]
_DATA = PACKAGE / "_data" if (PACKAGE / "_data").is_dir() else PACKAGE.parent

REPROS = _DATA / "repros"
MIGRATIONS = _DATA / "db"
FIXES = PACKAGE.parent / "fixes"
WORKER = PACKAGE / "worker"

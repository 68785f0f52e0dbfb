"""python -m onelock work MODULE: runs the jobs and schedules that a module defines."""

import argparse
import importlib
import logging
import os
import sys

from ._errors import Error, Invalid, Unavailable
from ._store import Store


def _find_store(target: str) -> Store:
    module_name, _, attribute = target.partition(":")
    module_name = module_name.removesuffix(".py").replace("/", ".")
    sys.path.insert(0, os.getcwd())
    if "DJANGO_SETTINGS_MODULE" in os.environ:
        importlib.import_module("django").setup()
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as missing:
        if not f"{module_name}.".startswith(f"{missing.name}."):
            raise
        raise Invalid(f"there is no module {module_name!r} in {os.getcwd()} or on Python's path") from None
    stores = {name: value for name, value in vars(module).items() if isinstance(value, Store)}
    found = {id(store): store for name, store in stores.items() if attribute in ("", name)}
    if len(found) != 1:
        names = ", ".join(stores) or "none"
        raise Invalid(f"name one store, as in {module_name}:store; the module's stores are: {names}")
    return found.popitem()[1]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m onelock")
    commands = parser.add_subparsers(required=True, dest="command")
    work = commands.add_parser("work", help="run a module's jobs and schedules, until SIGTERM or Ctrl-C")
    work.add_argument("module", metavar="MODULE[:STORE]", help="imported from the current directory")
    work.add_argument(
        "--type", action="append", help="only this type of job, and no schedules; may be repeated"
    )
    work.add_argument("--workers", type=int, default=5, help="jobs at a time (5)")
    work.add_argument("--grace", type=float, default=30, help="seconds for running jobs after a stop (30)")
    work.add_argument("--drain", action="store_true", help="exit when no job is due or running")
    options = parser.parse_args()
    try:
        store = _find_store(options.module)
        logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
        store.work(types=options.type, workers=options.workers, grace=options.grace, drain=options.drain)
    except Error as error:
        print(f"onelock: {error}", file=sys.stderr)
        return (
            os.EX_USAGE
            if isinstance(error, Invalid)
            else os.EX_UNAVAILABLE
            if isinstance(error, Unavailable)
            else 1
        )
    return 0


if __name__ == "__main__":
    sys.exit(main())

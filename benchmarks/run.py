"""Time every method and feature, through the API and the command, and print the tables of docs/speed.md.

    python benchmarks/run.py [TABLE ...] [--write] [--frames N]

Files go to the system's temporary folder. The table `peers` needs the packages that the page lists.
"""

import argparse
import re
import tempfile
import warnings
from contextlib import chdir
from pathlib import Path

from calls import calibration, files, gpu, methods, research, sizes
from peers import peers
from processes import batches, commands
from recordings import recordings

PAGE = Path(__file__).resolve().parents[1] / "docs" / "speed.md"
TABLES = {
    table.__name__: table
    for table in (peers, methods, sizes, calibration, commands, batches, recordings, gpu, files, research)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--write", action="store_true", help="replace those of the tables that the page has")
    parser.add_argument("--frames", type=int, default=200, help="in a long batch; each needs 222 MB of disk")
    options = parser.parse_args()
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"there is no table {unknown.pop()}")
    warnings.simplefilter("ignore")
    for name in options.tables or TABLES:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            rows = list(TABLES[name](options.frames) if name in ("batches", "recordings") else TABLES[name]())
        if not rows:
            print(f"{name}: this machine cannot measure it\n")
            continue
        heading, *body = (f"| {' | '.join(row)} |\n" for row in rows)
        table = "".join([heading, "|---" * len(rows[0]) + "|\n", *body])
        print(f"{name}\n\n{table}", flush=True)
        if options.write:
            marker = f"<!-- speed: {name} -->\n\n"
            PAGE.write_text(re.sub(rf"{marker}(\|.*\n)+", marker + table, PAGE.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()

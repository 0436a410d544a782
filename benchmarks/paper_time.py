"""The CPU seconds that writing paper/ adds to a run. Give it the arguments of `foldwise run`."""

import sys
import time

from foldwise.cli import main
from foldwise.verbs import run

write_paper = run.write_paper


def timed(*arguments):
    start = time.process_time()
    write_paper(*arguments)
    print(f"paper/ took {time.process_time() - start:.2f} CPU seconds.")


if __name__ == "__main__":
    run.write_paper = timed
    sys.exit(main(["run", *sys.argv[1:]]))

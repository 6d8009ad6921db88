"""`python -m dpsort` sorts and selects on every device and checks the results; `info` describes the installation."""

import argparse
import sys

from dpsort.cli.info import print_info
from dpsort.cli.self_check import check_all_devices


def main() -> int:
    parser = argparse.ArgumentParser("python -m dpsort", description=__doc__)
    parser.add_argument("command", nargs="?", choices=("check", "info"), default="check")
    if parser.parse_args().command == "info":
        print_info()
        return 0
    return 0 if check_all_devices() else 1


if __name__ == "__main__":
    sys.exit(main())

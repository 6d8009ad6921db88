"""`python -m dpsort` sorts and selects on every device and checks the results."""

import argparse
import sys

from dpsort.backends.cache import sparing_used_kernels
from dpsort.cli.info import print_info
from dpsort.cli.self_check import check_all_devices

_CALLS = """a call with dtype[sizes] for each array, such as "argsort(float32[1000:5000000])" or
"top_k(bfloat16[1:256, 70688], 2048, sorted=False)". first:last is a range of sizes, with both ends"""


def main() -> int:
    parser = argparse.ArgumentParser("python -m dpsort", description=__doc__)
    commands = parser.add_subparsers(dest="command")
    commands.add_parser("check", help="the same as no command")
    commands.add_parser("info", help="describe the installation")
    precompiling = commands.add_parser("precompile", help="fill the kernel cache for a GPU that needn't be here")
    precompiling.add_argument("gpu", help="its name or NVIDIA architecture, such as H100, arc-b580 or sm_86")
    precompiling.add_argument("calls", nargs="+", metavar="call", help=_CALLS)
    options = parser.parse_args()
    if options.command == "info":
        print_info()
    elif options.command == "precompile":
        from dpsort.cli.precompile import precompile

        try:
            with sparing_used_kernels():
                print(precompile(options.gpu, options.calls))
        except (ValueError, ImportError) as error:
            precompiling.error(str(error))
    elif not check_all_devices():
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

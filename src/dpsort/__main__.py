"""`python -m dpsort` sorts and selects on every device and checks the results."""

import argparse
import sys

from dpsort.cli.info import print_info
from dpsort.cli.self_check import check_all_devices

_CALLS = """a call with dtype[sizes] for each array, such as "argsort(float32[1000:5000000])" or
"top_k(bfloat16[1:256, 70688], 2048, sorted=False)". first:last is a range of sizes, with both ends.
By default, the everyday calls at all sizes"""
_GPU = "its name or NVIDIA architecture, such as H100, arc-b580 or sm_86. By default, the devices here"


def main() -> int:
    parser = argparse.ArgumentParser("python -m dpsort", description=__doc__)
    commands = parser.add_subparsers(dest="command")
    commands.add_parser("check", help="the same as no command")
    commands.add_parser("info", help="describe the installation")
    precompiling = commands.add_parser("precompile", help="compile kernels ahead of their first use")
    precompiling.add_argument("gpu", nargs="?", help=_GPU)
    precompiling.add_argument("calls", nargs="*", metavar="call", help=_CALLS)
    options = parser.parse_args()
    if options.command == "info":
        print_info()
    elif options.command == "precompile":
        from dpsort.cli.precompile import precompile

        is_call = "(" in (options.gpu or "")
        gpu, calls = (None, [options.gpu, *options.calls]) if is_call else (options.gpu, options.calls)
        try:
            for line in precompile(gpu, calls):
                print(line, flush=True)
        except (ValueError, ImportError) as error:
            precompiling.error(str(error))
    elif not check_all_devices():
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

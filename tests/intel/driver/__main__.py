"""The other end of a `CardProcess`."""

import os
import pickle
import sys
import traceback
from pathlib import Path

from dpsort.backends.compiling import workers
from tests.intel.driver import python_with_a_card

answers = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)  # What the driver prints must not get among the answers.
os.chdir(sys.argv[1])
workers._python_command = lambda: python_with_a_card(Path(sys.argv[1]))
while sys.stdin.buffer.peek(1):
    function, arguments = pickle.load(sys.stdin.buffer)
    try:
        answer = function(*arguments), None
    except Exception as error:
        error.add_note(traceback.format_exc())
        answer = None, error
    pickle.dump(answer, answers)
    answers.flush()
os._exit(0)  # The runtime may wait for ever for a launch that it refused.

"""The process that `on_card` starts."""

import os
import pickle
import sys
from pathlib import Path

work = Path(sys.argv[1])
function, arguments = pickle.loads((work / "call").read_bytes())
(work / "result").write_bytes(pickle.dumps(function(*arguments)))
os._exit(0)  # After a launch that it refused, the runtime would wait for that launch for ever.

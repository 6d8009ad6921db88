"""The process that `on_card` starts."""

import pickle
import sys
from pathlib import Path

work = Path(sys.argv[1])
function, arguments = pickle.loads((work / "call").read_bytes())
(work / "result").write_bytes(pickle.dumps(function(*arguments)))

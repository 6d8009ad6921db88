"""The values of options. An editor shows these types, and the checks accept just what they list."""

from typing import Literal

Mode = Literal["largest", "smallest"]
NanOrder = Literal["last", "largest"]
NanPolicy = Literal["propagate", "omit"]
GroupScore = Literal["scores", "logits"]

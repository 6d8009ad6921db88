"""Lays out a launch as Intel's driver does, from the kernel's `.ze_info`.

The arguments that all threads share come first. The hardware puts their first few bytes into a register, and the kernel
fetches the rest, and then its own lanes' local ids, from the payload.
"""

import ctypes
from ctypes import c_char, c_char_p, c_uint32, c_uint64, c_void_p

import numpy as np

from dpsort.plans.plan import divide_up, round_up

_PRIVATE_BASE = 1 << 47  # Beyond all of the host's addresses.
_CONSTANTS_HANDLE = 1 << 30  # Arc A reaches the constants as a surface.
_MOST_INSTRUCTIONS = 1 << 31


class Launch(ctypes.Structure):
    """As in state.hpp."""

    _fields_ = (
        *((name, c_void_p) for name in ("instructions", "executions")),
        *((name, c_char_p) for name in ("inline_data", "payload")),
        *((name, c_uint64) for name in ("constants", "private_base", "most_instructions")),
        *((name, c_uint64) for name in ("bytes_read", "bytes_written")),
        *((name, c_uint32) for name in ("constants_handle", "inline_bytes", "payload_bytes", "register_bytes")),
        *((name, c_uint32) for name in ("local_bytes", "private_bytes", "scratch_bytes")),
        *((name, c_uint32) for name in ("groups", "resident_groups", "threads", "last_mask", "faulty_instruction")),
        ("fault", c_char * 200),
    )


def describe_launch(loaded, kernel, words, groups):
    code = loaded.code
    lanes, inline_bytes = code.setting("simd_size"), code.setting("inline_data_payload_size")
    threads = divide_up(kernel.threads, lanes)
    # What the compiler sets aside, such as for a vote. An ESIMD kernel's figure is its `Local`, rounded up.
    own_local_bytes = 0 if kernel.explicit_simd else round_up(code.setting("slm_size"), 16)
    shared = _shared_arguments(loaded, kernel, words, groups, own_local_bytes)
    payload = shared[inline_bytes:] + _local_ids(loaded, threads, lanes)
    kept_bytes = code.buffer_bytes("private_space", "spill_fill_space", "single_space")
    return Launch(
        instructions=ctypes.addressof(loaded.listing.instructions),
        inline_data=shared,
        inline_bytes=inline_bytes,
        payload=payload,
        payload_bytes=len(payload),
        register_bytes=loaded.register_bytes,
        local_bytes=own_local_bytes + round_up(max(kernel.local_bytes, 1), 16),
        constants=loaded.constants.ctypes.data,
        constants_handle=_CONSTANTS_HANDLE,
        private_base=_PRIVATE_BASE,
        private_bytes=kept_bytes,
        scratch_bytes=kept_bytes,
        groups=groups,
        threads=threads,
        last_mask=2**32 - 1 if kernel.explicit_simd else (1 << kernel.threads - (threads - 1) * lanes) - 1,
        most_instructions=_MOST_INSTRUCTIONS,
    )


def _shared_arguments(loaded, kernel, words, groups, own_local_bytes):
    values = {
        "arg_byvalue": np.array([word % 2**64 for word in words], np.uint64),
        "arg_bypointer": np.uint64(own_local_bytes),  # Where the kernel's `Local` begins.
        "const_base": np.uint64(loaded.constants.ctypes.data),
        "const_base handle": np.uint32(_CONSTANTS_HANDLE),
        "private_base_stateless": np.uint64(_PRIVATE_BASE),
        "global_id_offset": np.zeros(3, np.uint32),
        "global_size": np.array([groups * kernel.threads, 1, 1], np.uint32),
        "group_count": np.array([groups, 1, 1], np.uint32),
        "local_size": np.array([kernel.threads, 1, 1], np.uint32),
        "enqueued_local_size": np.array([kernel.threads, 1, 1], np.uint32),
    }
    arguments = loaded.code.info["payload_arguments"]
    shared = bytearray(round_up(max(each["offset"] + each["size"] for each in arguments), 32))
    for each in arguments:
        kind = f"{each['arg_type']} handle" if each.get("addrmode") == "bindless" else each["arg_type"]
        value = values[kind].tobytes()[each.get("source_offset", 0) :][: each["size"]]
        shared[each["offset"] : each["offset"] + len(value)] = value
    return bytes(shared)


def _local_ids(loaded, threads, lanes):
    """For each hardware thread, the first dimension's, then zeros for the others."""
    size = sum(each["size"] for each in loaded.code.info.get("per_thread_payload_arguments", ()))
    ids = np.zeros((threads, round_up(size, loaded.register_bytes) // 2), np.uint16)
    if size:
        ids[:, :lanes] = np.arange(threads * lanes).reshape(threads, lanes)
    return ids.tobytes()

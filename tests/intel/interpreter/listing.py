"""Decodes the assembly that Intel's disassembler prints into the structs of program.hpp.

A line has the form `(W&~f0.1) cmp (16|M16) (lt)f0.1 null<1>:d r4.0<1;1,0>:d 7:w {I@2} // comment`: whether it
ignores the lanes' mask, its predicate, opcode, lanes and first lane, the flags that it sets, its target and sources.
The braces hold waits for earlier instructions, which don't matter where each ends before the next begins. A message is
decoded from its comment. What isn't understood becomes an instruction that faults when it is reached.
"""

import ctypes
import functools
import re
from ctypes import c_bool, c_int32, c_uint8, c_uint16, c_uint32, c_uint64

import numpy as np


def _numbered(names):
    return {name: number for number, name in enumerate(names.split())}


OPCODES = _numbered(
    """unknown mov sel csel cmp and or xor not bfn shl shr asr rol ror cbit lzd fbl bfrev add add3 addc subb mul mad
    macl mach rndd rnde rndu rndz frc math.inv math.exp math.log math.sqt math.rsqt jmpi goto join call ret
    load store atomic fence signal sync.bar end"""
)
_TYPES = _numbered("ub b uw w ud d uq q hf f df")
_SIZES = dict(zip(_TYPES, (1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8), strict=True))
_MODES = _numbered("none immediate packed direct indirect indirect_by_row")
_CONDITIONS = _numbered("none eq ne lt le gt ge")
_VOTES = _numbered("none each any all")
_SPACES = _numbered("global local payload surface")
_ATOMICS = _numbered("load store iinc idec iadd isub umin umax and or")
_FILES = {"r": 0} | {name: 512 * (32 + number) for name, number in _numbered("acc f a cr sr msg ce null").items()}


def _fields(kind, names):
    return [(name, kind) for name in names.split()]


class Operand(ctypes.Structure):
    _fields_ = (
        ("immediate", c_uint64),
        ("offset", c_int32),
        ("address_word", c_uint16),
        *_fields(c_uint8, "row_stride width stride type mode"),
        *_fields(c_bool, "negated inverted absolute saturated"),
    )


class Message(ctypes.Structure):
    _fields_ = (
        ("offset", c_int32),
        *_fields(c_uint8, "space atomic scale item_bytes slot_bytes items is_block skips_l1"),
    )


class Instruction(ctypes.Structure):
    _fields_ = (
        ("target", Operand),
        ("sources", Operand * 3),
        ("message", Message),
        *_fields(c_uint32, "near far"),
        *_fields(c_uint8, "opcode lanes first_lane ignores_mask vote vote_width inverts_predicate condition"),
        *_fields(c_uint8, "flag_bit truth_table may_rejoin"),
    )


_LINE = re.compile(
    r"(?:\((?P<unmasked>W)?&?(?P<inverted>~)?"
    r"(?:f(?P<predicate>\d\.\d)(?:\.(?P<vote>any|all)(?:(?P<width>\d+)h)?)?)?\) )?"
    r"(?P<opcode>\S+)(?: \((?P<lanes>\d+)\|M(?P<first>\d+)\))?(?: \((?P<condition>\w+)\)f(?P<flags>\d\.\d))?"
    r"(?P<operands>[^{/]*)(?:\{(?P<options>.*?)\})? ?(?://(?:.*; )?(?P<comment>.*))?"
)
_REGISTER = re.compile(
    r"(?P<saturated>\(sat\))?(?P<sign>[-~]?)(?P<absolute>\(abs\))?"
    r"(?:(?P<file>[a-z]+)(?P<number>\d*)(?:\.(?P<item>\d+))?|r\[a0\.(?P<word>\d+)(?:,(?P<plus>-?\w+))?\])"
    r"<(?P<region>[\d;,]+)>:(?P<type>\w+)"
)
_TRANSFER = re.compile(
    r"(?P<action>load|store|atomic)(?:_(?P<atomic>\w+))?\.(?P<unit>ugm|slm)"
    r"\.d(?P<bits>\d+)(?P<widened>u32)?(?:x(?P<items>\d+))?(?P<block>t)?\.a(?P<address_bits>32|64)"
    r"(?:\.(?P<l1>\w\w)\.\w\w)?(?:\.(?P<surface>flat|bti\[255\]|b?ss\[a0\.(?P<handle>\d)\]))?"
    r"(?:\[(?:(?P<scale>\w+)\*)?A(?P<plus>[-+]\w+)?\])?"
)
_IDLE = ("nop", "sync.nop", "sync.allrd", "sync.allwr")


class Listing:
    def __init__(self, text, register_bytes):
        self.lines, labels = [], {}
        for line in (" ".join(each.split()) for each in text.splitlines()):
            if line.endswith(":"):
                labels[line[:-1]] = len(self.lines)
            elif line and not line.removeprefix("(W) ").startswith(_IDLE):
                self.lines.append(line)
        self.instructions = (Instruction * (len(self.lines) + 1))()  # The last catches a thread that runs off the end.
        for number, line in enumerate(self.lines):
            it = self.instructions[number]
            try:
                it.opcode = OPCODES[_decode(_LINE.fullmatch(line), it, labels, register_bytes)]
            except (KeyError, TypeError, ValueError):
                continue
            if it.opcode == OPCODES["goto"]:
                self.instructions[max(it.far, number + 1)].may_rejoin = True
        self.lines.append("the end of the code")


def _decode(parts, it, labels, register_bytes):
    """Fills `it`, and returns its opcode's name."""
    opcode, operands = parts["opcode"], parts["operands"].replace(", ", ",").split()
    it.lanes, it.first_lane, it.ignores_mask = (
        int(parts["lanes"] or 1),
        int(parts["first"] or 0),
        bool(parts["unmasked"]),
    )
    it.condition = _CONDITIONS[parts["condition"] or "none"]
    if flags := parts["predicate"] or parts["flags"]:
        it.flag_bit = 32 * int(flags[0]) + 16 * int(flags[2])
    if parts["predicate"]:
        it.vote, it.inverts_predicate = _VOTES[parts["vote"] or "each"], bool(parts["inverted"])
        it.vote_width = int(parts["width"] or (it.lanes if it.lanes > 1 else 32))
        if it.vote_width < it.lanes:
            raise ValueError("votes within parts of a thread")
    if opcode.startswith("send"):
        return _decode_message(parts["comment"], operands, it, register_bytes)
    if opcode in ("jmpi", "goto", "goto.b", "join", "call"):
        targets = [labels[each] for each in operands if each.startswith("L")]
        it.near, it.far = targets[0], targets[-1]
    elif opcode not in ("ret", "sync.bar"):
        it.target, *sources = (_operand(each, register_bytes) for each in operands)
        it.sources[: len(sources)] = sources
    if opcode.startswith("bfn."):
        it.truth_table = int(opcode[4:], 16)
        return "bfn"
    if opcode == "mach" and register_bytes == 32 and "AccWrEn" not in (parts["options"] or ""):  # Xe-HPG's `macl`.
        return "macl"
    return opcode.removesuffix(".b")


def _decode_message(comment, operands, it, register_bytes):
    def register(name, kind="ud", item=0):
        name = name.split(":")[0]
        return Operand() if name == "null" else _operand(f"{name}.{item}<1>:{kind}", register_bytes)

    (target, addresses, data), message = operands[:3], it.message
    if comment.startswith("fence"):
        message.skips_l1 = bool(re.fullmatch(r"fence\.ugm\.\w+\.(tile|gpu)", comment))
        return "fence"
    if older := re.fullmatch(r"oword aligned block read x(\d+)", comment):  # How Xe-HPG fetches its arguments.
        it.target, it.sources[0], it.lanes = register(target), register(addresses, item=2), 1
        it.message = Message(0, _SPACES["payload"], 0, 1, 4, 4, 4 * int(older[1]), is_block=True)
        return "load"
    if older := re.fullmatch(r"hword scratch block (read|write) x(\d+)", comment):  # Its spills.
        zero, offset = _immediate("0", "ud"), 32 * (int(operands[-1], 0) & 0xFFF)
        it.target, it.sources[:] = register(target), (zero, register(data), zero)
        it.lanes = 1 if it.ignores_mask else it.lanes
        it.message = Message(offset, _SPACES["surface"], 0, 1, 4, 4, 8 * int(older[2]) // it.lanes, is_block=True)
        return "load" if older[1] == "read" else "store"
    if not (parts := _TRANSFER.fullmatch(comment)):
        return {"end of thread": "end", "signal barrier": "signal"}[comment]
    it.target, it.sources[1] = register(target), register(data)
    it.sources[0] = register(addresses, "uq" if parts["address_bits"] == "64" else "ud")
    if parts["handle"]:
        it.sources[2] = register("a0", item=parts["handle"])
    space = "surface" if parts["handle"] else "payload" if parts["surface"] == "bti[255]" else "global"
    message.space = _SPACES["local" if parts["unit"] == "slm" else space]
    message.atomic = _ATOMICS[parts["atomic"] or "load"]
    message.offset, message.scale = int(parts["plus"] or "0", 0), int(parts["scale"] or "1", 0)
    message.item_bytes, message.items = int(parts["bits"]) // 8, int(parts["items"] or 1)
    message.slot_bytes = 4 if parts["widened"] else message.item_bytes
    message.is_block, message.skips_l1 = bool(parts["block"]), parts["l1"] == "uc"
    if parts["action"] == "load" and target == "null":
        raise ValueError("a prefetch")
    return parts["action"]


@functools.cache
def _operand(text, register_bytes):
    if not (parts := _REGISTER.fullmatch(text)):
        return _immediate(*text.rsplit(":", 1))
    operand = Operand(type=_TYPES[parts["type"]], mode=_MODES["direct"])
    operand.negated, operand.inverted = parts["sign"] == "-", parts["sign"] == "~"
    operand.absolute, operand.saturated = bool(parts["absolute"]), bool(parts["saturated"])
    operand.row_stride, operand.width, operand.stride = _region(parts["region"])
    if parts["word"]:
        by_row = "," in parts["region"] and ";" not in parts["region"]
        operand.mode = _MODES["indirect_by_row" if by_row else "indirect"]
        operand.address_word, operand.offset = int(parts["word"]), int(parts["plus"] or "0", 0)
    else:
        whole, item = (4, 2) if parts["file"] == "f" else (register_bytes, _SIZES[parts["type"]])
        operand.offset = _FILES[parts["file"]] + int(parts["number"] or 0) * whole + int(parts["item"] or 0) * item
    return operand


def _region(text):
    """As (row stride, width, stride). One that has a single step throughout gets rows of one item."""
    match [int(each) for each in re.split("[;,]", text)]:
        case [step]:
            return step, 1, 0
        case [width, stride] if "," in text:  # Each row has an address of its own.
            return 0, width, stride
        case [row_stride, stride]:  # Instructions with three sources leave out the width.
            return stride or row_stride, 1, 0
        case [row_stride, width, stride]:
            return (stride, 1, 0) if row_stride == width * stride else (row_stride, width, stride)


def _immediate(text, kind):
    if kind in ("v", "uv"):
        return Operand(int(text, 0), type=_TYPES["w" if kind == "v" else "uw"], mode=_MODES["packed"])
    size = _SIZES[kind]
    if "f" not in kind or text.startswith("0x"):
        bits = int(text, 0)
    elif nan := re.fullmatch(r"(-?)([qs])nan\((\w+)\)", text):
        infinity = int(np.array(float(f"{nan[1]}inf"), f"f{size}").view(f"u{size}"))
        bits = infinity | (nan[2] == "q") << np.finfo(f"f{size}").nmant - 1 | int(nan[3], 0)
    else:
        bits = int(np.array(float(text), f"f{size}").view(f"u{size}"))
    return Operand(bits % 2**64, type=_TYPES[kind], mode=_MODES["immediate"])

"""Which NVIDIA GPUs can run the kernels, and their facts. Nothing here makes a context."""

from dpsort.backends.cuda.bindings import call, driver, nvrtc
from dpsort.backends.cuda.cards import OLDEST_ARCHITECTURE, family_of
from dpsort.plans.facts import DeviceFacts

_OLDEST_DRIVER = 12


def objections() -> list[str]:
    """For each GPU, why it can't be used, or nothing."""
    try:
        call(driver.cuInit, 0)
        count = call(driver.cuDeviceGetCount)
    except RuntimeError as error:
        if "CUDA_ERROR_NOT_INITIALIZED" in str(error):
            return ["CUDA can't be used in a process that was forked after its parent started it"]
        raise
    return [objection_to(ordinal) for ordinal in range(count)]


def objection_to(ordinal: int) -> str:
    name, architecture = _name(ordinal), architecture_of(ordinal)
    if architecture < OLDEST_ARCHITECTURE:
        return f"{name} is sm_{architecture}, and dpsort needs sm_{OLDEST_ARCHITECTURE} or later"
    served = call(driver.cuDriverGetVersion) // 1000
    if served < _OLDEST_DRIVER:
        return f"the driver of {name} is for CUDA {served}, and dpsort needs one for CUDA {_OLDEST_DRIVER} or later"
    extra = f"dpsort's cuda{min(served, 13)} extra"
    try:
        major, minor = call(nvrtc.nvrtcVersion)
    except RuntimeError:
        return f"NVRTC, which compiles for {name}, was not found: install {extra}"
    if major > served:
        way_out = f"install {extra}, and uninstall nvidia-cuda-nvrtc"  # cuda-bindings loads the newest that it finds.
        return f"NVRTC {major}.{minor} is too new for the CUDA {served} driver of {name}: {way_out}"
    if architecture not in call(nvrtc.nvrtcGetSupportedArchs):
        return f"NVRTC {major}.{minor} is too old for {name}, which is sm_{architecture}: install {extra}, upgraded"
    return ""


def current_ordinal() -> int | None:
    """The GPU that `torch.cuda.set_device` or the like has chosen for this thread, if any."""
    status, ordinal = driver.cuCtxGetDevice()
    return None if status else int(ordinal)


def has_memory_pools(ordinal: int) -> bool:
    """A virtual GPU may have none."""
    return bool(_attribute(ordinal, "MEMORY_POOLS_SUPPORTED"))


def architecture_of(ordinal: int) -> int:
    return 10 * _attribute(ordinal, "COMPUTE_CAPABILITY_MAJOR") + _attribute(ordinal, "COMPUTE_CAPABILITY_MINOR")


def facts_of(ordinal: int) -> DeviceFacts:
    return DeviceFacts(
        name=_name(ordinal),
        backend="cuda",
        family=family_of(architecture_of(ordinal)),
        compute_units=_attribute(ordinal, "MULTIPROCESSOR_COUNT"),
        l2_bytes=_attribute(ordinal, "L2_CACHE_SIZE"),
        local_bytes=_attribute(ordinal, "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
        max_threads=_attribute(ordinal, "MAX_THREADS_PER_BLOCK"),
        unit_threads=_attribute(ordinal, "MAX_THREADS_PER_MULTIPROCESSOR"),
    )


def _name(ordinal: int) -> str:
    return str(call(driver.cuDeviceGetName, 256, call(driver.cuDeviceGet, ordinal)).split(b"\0")[0].decode())


def _attribute(ordinal: int, name: str) -> int:
    which = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
    return int(call(driver.cuDeviceGetAttribute, which, call(driver.cuDeviceGet, ordinal)))

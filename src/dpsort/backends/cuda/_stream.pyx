"""A stream of a call on host arrays, with its device memory. See `Stream` in link.py.

It is compiled because Ctrl-C raises its exception only in Python code: here none can come between an allocation and the
note to free it, or leave a thread in another context. The driver's functions come as addresses, as the launcher's do.
"""

from libc.stdint cimport uint64_t, uintptr_t

from dpsort.backends.link import ALIGNMENT as _ALIGNMENT

cdef enum:
    NON_BLOCKING = 1  # CU_STREAM_NON_BLOCKING
    RELAXED = 2  # CU_STREAM_CAPTURE_MODE_RELAXED

cdef size_t ALIGNMENT = _ALIGNMENT


cdef struct Functions:
    int (*get_context)(void**) noexcept nogil
    int (*set_context)(void*) noexcept nogil
    int (*get_device)(int*) noexcept nogil
    int (*exchange_capture_mode)(int*) noexcept nogil
    int (*create_stream)(void**, unsigned) noexcept nogil
    int (*destroy_stream)(void*) noexcept nogil
    int (*synchronize)(void*) noexcept nogil
    int (*copy)(uint64_t, uint64_t, size_t, void*) noexcept nogil
    int (*allocate)(uint64_t*, size_t) noexcept nogil
    int (*free)(uint64_t) noexcept nogil
    int (*allocate_from_pool)(uint64_t*, size_t, void*, void*) noexcept nogil
    int (*free_to_pool)(uint64_t, void*) noexcept nogil


SYMBOLS = (  # In the order of `Functions`.
    "cuCtxGetCurrent",
    "cuCtxSetCurrent",
    "cuCtxGetDevice",
    "cuThreadExchangeStreamCaptureMode",
    "cuStreamCreate",
    "cuStreamDestroy",
    "cuStreamSynchronize",
    "cuMemcpyAsync",
    "cuMemAlloc",
    "cuMemFree",
    "cuMemAllocFromPoolAsync",
    "cuMemFreeAsync",
)


cdef struct ThreadState:
    void* context
    int capture_mode


cdef class CudaDriver:
    """What a GPU's streams share. `pool` is 0 on a GPU that has no memory pools."""

    cdef Functions functions
    cdef object on_error
    cdef int device
    cdef void* primary_context
    cdef void* pool

    def __init__(self, address_of, on_error, int device, uintptr_t primary_context, uintptr_t pool):
        for number, symbol in enumerate(SYMBOLS):
            (<uintptr_t*>&self.functions)[<size_t>number] = address_of(symbol)
        self.on_error, self.device = on_error, device
        self.primary_context, self.pool = <void*>primary_context, <void*>pool

    cdef void* callers_context(self) noexcept:
        """Or the primary one, if that isn't on this GPU."""
        cdef void* context = NULL
        cdef int device = -1
        if self.functions.get_context(&context) == 0 and context != NULL:
            self.functions.get_device(&device)
        return context if device == self.device else self.primary_context


cdef class CudaStream:
    cdef CudaDriver driver
    cdef Functions functions  # A copy, since the garbage collector may clear `driver` before `__dealloc__`.
    cdef void* context
    cdef void* pool
    cdef void* handle
    cdef uint64_t memory
    cdef size_t capacity

    def __init__(self, CudaDriver driver):
        cdef int status
        self.driver, self.functions, self.pool = driver, driver.functions, driver.pool
        self.context = driver.callers_context()
        with nogil:
            state = self.enter()
            # A stream of its own is in nobody's capture, and this flag keeps it apart from the legacy stream.
            status = self.functions.create_stream(&self.handle, NON_BLOCKING)
            self.leave(state)
        self.check("cuStreamCreate", status)

    def __dealloc__(self):
        self.close()

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        cdef int status
        with nogil:
            status = self.close()
        if error is None:
            self.check("cuStreamSynchronize", status)

    def allocate(self, sizes):
        """One block holds them all, and is kept if it is large enough."""
        cdef size_t total = 0, size
        cdef list offsets = []
        cdef int status = 0
        for size in sizes:
            offsets.append(total)
            total += (max(size, <size_t>1) + ALIGNMENT - 1) // ALIGNMENT * ALIGNMENT
        if total > self.capacity:
            with nogil:
                state = self.enter()
                if self.capacity:
                    self.release_memory()
                if self.pool != NULL:
                    status = self.functions.allocate_from_pool(&self.memory, total, self.pool, self.handle)
                else:
                    status = self.functions.allocate(&self.memory, total)
                self.capacity = total if status == 0 else 0
                self.leave(state)
            self.check("cuMemAllocFromPoolAsync" if self.pool != NULL else "cuMemAlloc", status)
        return [self.memory + offset for offset in offsets]

    def copy(self, uint64_t target, uint64_t source, size_t size):
        cdef int status
        with nogil:
            state = self.enter()
            status = self.functions.copy(target, source, size, self.handle)
            self.leave(state)
        self.check("cuMemcpyAsync", status)

    def launch(self, program, list pointers):
        program.launch(pointers, <uintptr_t>self.handle)

    def wait(self):
        cdef int status
        with nogil:
            state = self.enter()
            status = self.functions.synchronize(self.handle)
            self.leave(state)
        self.check("cuStreamSynchronize", status)

    cdef int check(self, str function, int status) except -1:
        if status != 0:
            self.driver.on_error(function, status)
        return 0

    cdef ThreadState enter(self) noexcept nogil:
        """By default a thread that allocates or waits fails, and spoils the graph that any thread is capturing."""
        cdef ThreadState before = ThreadState(NULL, RELAXED)
        self.functions.get_context(&before.context)
        if before.context != self.context:
            self.functions.set_context(self.context)
        self.functions.exchange_capture_mode(&before.capture_mode)
        return before

    cdef void leave(self, ThreadState before) noexcept nogil:
        self.functions.exchange_capture_mode(&before.capture_mode)
        if before.context != self.context:
            self.functions.set_context(before.context)

    cdef int release_memory(self) noexcept nogil:
        """Also waits, which is when a pool returns memory to the device."""
        if self.capacity and self.pool != NULL:
            self.functions.free_to_pool(self.memory, self.handle)
        cdef int status = self.functions.synchronize(self.handle)
        if self.capacity and self.pool == NULL:
            self.functions.free(self.memory)
        self.capacity = 0
        return status

    cdef int close(self) noexcept nogil:
        if self.handle == NULL:
            return 0
        state = self.enter()
        cdef int status = self.release_memory()
        self.functions.destroy_stream(self.handle)
        self.handle = NULL
        self.leave(state)
        return status

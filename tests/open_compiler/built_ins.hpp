// What the SYCL headers expect of their compiler, and upstream clang lacks.
// llvm-spirv turns a call of __spirv_X into the SPIR-V instruction X, whatever the types, so templates will do.
#pragma once

#define __SPIRV_BUILTIN_DECLARATIONS__
#define SYCL_EXTERNAL
#define opencl_constant address_space(2)
using __ocl_event_t = struct OpenClEvent*;

// All work-items of the scope must reach these together, so no optimisation may move one into a branch.
#pragma clang attribute push(__attribute__((convergent)), apply_to = function)
void __spirv_ControlBarrier(int scope, int memory_scope, int semantics);
void __spirv_MemoryBarrier(int scope, int semantics);
void __spirv_GroupWaitEvents(int scope, int count, __ocl_event_t* events);
bool __spirv_GroupAny(int scope, bool vote);
using BallotWords = unsigned __attribute__((ext_vector_type(4)));
BallotWords __spirv_GroupNonUniformBallot(int scope, bool vote);
template <class T>
T __spirv_GroupNonUniformShuffle(int scope, T value, unsigned lane);
template <class T>
T __spirv_GroupIAdd(int scope, int operation, T value);
template <class T>
T __spirv_GroupUMin(int scope, int operation, T value);
template <class T>
T __spirv_GroupUMax(int scope, int operation, T value);
template <class T>
T __spirv_GroupBitwiseOrKHR(int scope, int operation, T value);
#pragma clang attribute pop

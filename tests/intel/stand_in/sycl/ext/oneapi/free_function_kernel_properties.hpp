// On the host, a kernel is an ordinary function.
#pragma once

#define SYCL_EXT_ONEAPI_FUNCTION_PROPERTY(property)

namespace sycl::ext::oneapi::experimental {}

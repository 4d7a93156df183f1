"""The driver code declares NVIDIA's functions itself, and no GPU need be at hand. So NVIDIA's headers judge it."""

import subprocess
from pathlib import Path

from cuda_compiling import TOOLKIT

ROOT = Path(__file__).resolve().parents[2]
DECLARATIONS = (ROOT / "src/samebits/backend/cuda/driver/api.h").read_text()
COMPARISON = r"""
#include <cuda.h>
#include <nvrtc.h>
#include <type_traits>
using namespace samebits::cuda;

// NVIDIA's types as ours: an enumeration is an int, and a pointer to an incomplete struct is a handle.
template <class T> struct Ours { using Type = std::conditional_t<std::is_enum_v<T> && sizeof(T) == 4, int, T>; };
template <class T> using OursFor = typename Ours<T>::Type;
template <class T> struct Ours<T*> { using Type = OursFor<T>*; };
template <class T> requires(!requires { sizeof(T); } && std::is_class_v<T>) struct Ours<T*> { using Type = void*; };
template <> struct Ours<const CUmemPoolProps> { using Type = const api::PoolProperties; };
template <> struct Ours<CUuuid> { using Type = api::Uuid; };
template <class R, class... A> struct Ours<R(A...)> { using Type = OursFor<R>(OursFor<A>...); };

#define QUOTED(name) #name
#define EXPANDED(name) QUOTED(name)
#define FUNCTION(ours, theirs, suffix, Result, ...)                                    \
  static_assert(std::is_same_v<OursFor<decltype(theirs)>, Result(__VA_ARGS__)>, #theirs); \
  static_assert(__builtin_strcmp(EXPANDED(theirs), #theirs #suffix) == 0, #theirs);
#define CONSTANT(ours, theirs, value) static_assert(theirs == value, #theirs);
#define MEMBER(ours, theirs) static_assert(offsetof(PoolProperties, ours) == offsetof(CUmemPoolProps, theirs), #theirs);
namespace samebits::cuda::api {
SAMEBITS_CUDA_DRIVER_FUNCTIONS(FUNCTION)
SAMEBITS_CUDA_COMPILER_FUNCTIONS(FUNCTION)
SAMEBITS_CUDA_CONSTANTS(CONSTANT)
static_assert(sizeof(PoolProperties) == sizeof(CUmemPoolProps), "CUmemPoolProps");
static_assert(sizeof(Uuid) == sizeof(CUuuid), "CUuuid");
MEMBER(allocation_type, allocType) MEMBER(handle_types, handleTypes) MEMBER(location_type, location.type)
MEMBER(location_id, location.id) MEMBER(security_attributes, win32SecurityAttributes)
}
"""


def complaints(declarations):
    command = ["g++", "-std=c++20", "-fsyntax-only", "-w", f"-I{TOOLKIT / 'include'}", "-xc++", "-"]
    done = subprocess.run(command, input=declarations + COMPARISON, capture_output=True, text=True)
    return [line.partition("error: ")[2] for line in done.stderr.splitlines() if "error: " in line]


def test_the_declarations_match_nvidias_headers():
    assert complaints(DECLARATIONS) == []


def test_wrong_declarations_are_noticed():
    planted = DECLARATIONS
    for right, wrong in [
        ("cuMemGetInfo, _v2", "cuMemGetInfo, "),
        ("cuMemPoolTrimTo, , int, Handle, std::size_t", "cuMemPoolTrimTo, , int, Handle, int"),
        ("CUDA_ERROR_NO_DEVICE, 100", "CUDA_ERROR_NO_DEVICE, 101"),
        ("reserved[64]", "reserved[56]"),
    ]:
        planted = planted.replace(right, wrong)
    blamed = {line.removeprefix("static assertion failed: ") for line in complaints(planted)}
    assert blamed == {"cuMemGetInfo", "cuMemPoolTrimTo", "CUDA_ERROR_NO_DEVICE", "CUmemPoolProps"}

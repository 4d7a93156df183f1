// The functions' bits are part of the numerics version. functions_test.cpp checks these same results against MPFR.

#include <gtest/gtest.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "math/instruction_sets.h"
#include "math/samples.h"

namespace samebits::test {
namespace {

using graph::Op;

struct Pinned {
  Op op;
  std::uint64_t float32;
  std::uint64_t float64;
};

constexpr Pinned kPinned[] = {
    {Op::Exp, 0x4516956B283E1388, 0xBF31C3AA30CD65CF},   {Op::Exp2, 0x8CF4BFEDB6310504, 0xE8D7F442CA79DD0A},
    {Op::Expm1, 0xBBDDD1DB473C69E0, 0x206531A841E911D2}, {Op::Log, 0x67DC1C01C22B2282, 0x23416EA8670F85E3},
    {Op::Log2, 0xE4CA8ADBB0CDFF24, 0x969F27C5DBA8BC55},  {Op::Log10, 0x4A8A4BA5F8F5E219, 0x4FB25441982C23C9},
    {Op::Log1p, 0x07F01159778D0ECB, 0xE726C816C7E0091F}, {Op::Sin, 0x39B0C8AC683FEC64, 0x7870BFAE61899172},
    {Op::Cos, 0x6E6F8F4777B6B1BE, 0x1785D005B7B48746},   {Op::Tan, 0xF22A755155D2F278, 0xC552EFBB76ED8651},
    {Op::Asin, 0x8197D8E9F21941EA, 0xA8FDA6B1404E3EAE},  {Op::Acos, 0x22C7144F0CEA7CF9, 0xE080469C122B2076},
    {Op::Atan, 0xA69272FAA287FA90, 0xFA48E861DDE073BA},  {Op::Sinh, 0x4388D47B421E6FE4, 0xE26A40C6E4A203F8},
    {Op::Cosh, 0x86223031494011D7, 0x4262A6FAD805CF5D},  {Op::Tanh, 0xCE86F54D415513FD, 0xF3E3594BFD304099},
    {Op::Asinh, 0x9D1AA4BD043AB6CC, 0x02579E3A8C260C6C}, {Op::Acosh, 0xAB019A0DCA844E79, 0x0BE6F7C3E7820C78},
    {Op::Atanh, 0x9F8405D775772D1F, 0x2F2C6B068627EBF2}, {Op::Erf, 0x0E754B2D947BCB1F, 0x0ED7BA8CA3A78BEE},
    {Op::Erfc, 0x3C4AE9AEEB64B6DC, 0x0B8B4432709AA9BC},  {Op::Atan2, 0xF11A773E9D45492A, 0x4C98B90315D08FEE},
    {Op::Pow, 0xAE1290C6078AD1AC, 0x5EC4315965FC1FF6},   {Op::Fmod, 0xA8318E77DB7BFA31, 0x35885353CB87A57F},
};

template <class T>
std::uint64_t digest(const InstructionSet& set, Op op) {
  const std::vector<T> x = pinned_arguments<T>(0);
  const std::vector<T> y = pinned_arguments<T>(1);
  std::vector<T> results(x.size());
  set.tile_function(op, dtype_of<T>(), dtype_of<T>())(results.data(), {{x.data(), y.data()}, 0},
                                                      static_cast<std::int64_t>(x.size()));
  for (T& result : results) {
    if (std::isnan(result)) result = std::numeric_limits<T>::quiet_NaN();
  }
  return XXH64(results.data(), results.size() * sizeof(T), 0);
}

TEST(PinnedBits, HaveNotMoved) {
  for (const InstructionSet& set : instruction_sets()) {
    for (const auto& [op, float32, float64] : kPinned) {
      EXPECT_EQ(digest<float>(set, op), float32) << graph::info(op).name << " on " << set.name;
      EXPECT_EQ(digest<double>(set, op), float64) << graph::info(op).name << " on " << set.name;
    }
  }
}

}  // namespace
}  // namespace samebits::test

#include "samebits/backend/cpu/program/jit/x86.h"

#if defined(__x86_64__)

#define XBYAK_NO_OP_NAMES
#include <xbyak/xbyak.h>

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "samebits/backend/cpu/program/jit/registers.h"

namespace samebits::cpu::jit {
namespace {

using Xbyak::Address;
using Xbyak::Label;
using Xbyak::Reg64;
using Xbyak::Xmm;

constexpr std::size_t kPageBytes = 4096;
constexpr int kLaneBytes = 4;
constexpr int kHalfBytes = 2;
// How far ahead a loop's loads are fetched, in all. The processor's own prefetcher alone leaves a long loop waiting.
constexpr int kPrefetchBytes = 2048;

// AVX2 has no mask registers, so its last two vector registers hold the last vector's mask and a comparison.
constexpr int kNarrowRegisters = 14;
constexpr int kWideRegisters = 32;

// Pages that are never writable and executable at once.
class Pages {
 public:
  explicit Pages(std::size_t bytes)
      : bytes_((bytes + kPageBytes - 1) / kPageBytes * kPageBytes), data_(allocator_.alloc(bytes_)) {}
  ~Pages() { allocator_.free(data_); }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;

  std::uint8_t* data() const { return data_; }
  std::size_t size() const { return bytes_; }

 private:
  Xbyak::MmapAllocator allocator_;
  std::size_t bytes_;
  std::uint8_t* data_;
};

// Follows the System V convention, and uses only registers that the caller saves. The code has no absolute address.
class Generator : public Xbyak::CodeGenerator {
 public:
  Generator(const Listing& listing, std::vector<Assignment> assignments, bool is_wide, std::vector<std::uint8_t>& room)
      : CodeGenerator(room.size(), room.data()),
        listing_(listing),
        assignments_(std::move(assignments)),
        is_wide_(is_wide),
        lanes_(is_wide ? 16 : 8) {
    prefetch_distance_ /= std::clamp(count(Opcode::Load) + count(Opcode::LoadHalves), 1, 4);
  }

  // Returns the offset of the entry.
  std::size_t generate() {
    write_constants();
    const std::size_t entry = getSize();
    Label row;
    Label whole;
    Label last;
    Label row_done;
    Label done;
    prepare();
    read_resident(Opcode::Constant);
    L(row);
    read_resident(Opcode::Uniform);
    read_resident(Opcode::UniformHalf);
    xor_(at_, at_);
    test(whole_, whole_);
    jz(last, T_NEAR);
    align(kLaneBytes * 8);
    L(whole);
    write_body(false);
    add(at_, lanes_);
    cmp(at_, whole_);
    jb(whole, T_NEAR);
    L(last);
    test(rest_, rest_);
    jz(row_done, T_NEAR);
    write_body(true);
    L(row_done);
    dec(rows_);
    jz(done, T_NEAR);
    step_rows();
    jmp(row, T_NEAR);
    L(done);
    if (count(Opcode::StoreUncached) > 0) sfence();
    vzeroupper();
    ret();
    return entry;
  }

 private:
  Xmm vector(int index) const {
    return is_wide_ ? Xmm(index, Xbyak::Operand::ZMM, 512) : Xmm(index, Xbyak::Operand::YMM, 256);
  }

  int count(Opcode opcode) const {
    const auto has_it = [opcode](const VectorInstruction& instruction) { return instruction.opcode == opcode; };
    return static_cast<int>(std::count_if(listing_.begin(), listing_.end(), has_it));
  }

  void write_constants() {
    L(ramp_);
    for (int lane = 0; lane < lanes_; ++lane) dd(lane);
    L(constants_);
    for (const VectorInstruction& instruction : listing_) {
      offsets_.push_back(static_cast<int>(getCurr() - constants_.getAddress()));
      if (instruction.opcode == Opcode::Constant) dd(instruction.immediate);
    }
    align(kLaneBytes * 4);
  }

  // Splits the count into whole vectors and a rest, and makes the rest's mask.
  void prepare() {
    mov(rest_, whole_);
    and_(rest_, lanes_ - 1);
    sub(whole_, rest_);
    if (is_wide_) {
      mov(eax, -1);
      bzhi(eax, eax, rest_.cvt32());
      kmovw(k2, eax);
    } else {
      vmovd(xmm14, rest_.cvt32());
      vpbroadcastd(ymm14, xmm14);
      vpcmpgtd(ymm14, ymm14, ptr[rip + ramp_]);
    }
  }

  void step_rows() {
    std::set<std::uint32_t> places;
    for (const VectorInstruction& instruction : listing_) {
      if (instruction.opcode >= Opcode::Uniform && instruction.opcode <= Opcode::StoreBools) {
        places.insert(instruction.immediate);
      }
    }
    for (const std::size_t place : places) {
      mov(rax, ptr[row_bytes_ + place * sizeof(void*)]);
      add(ptr[values_ + place * sizeof(void*)], rax);
    }
  }

  // Leaves the start of the value's row in rax.
  void find(const VectorInstruction& instruction) { mov(rax, ptr[values_ + instruction.immediate * sizeof(void*)]); }

  void read_invariant(int index, const Xmm& to) {
    if (listing_[index].opcode == Opcode::Constant)
      return vbroadcastss(Xbyak::Ymm(to.getIdx(), to.getKind(), to.getBit()), ptr[rip + constants_ + offsets_[index]]);
    find(listing_[index]);
    if (listing_[index].opcode == Opcode::UniformHalf) return vpbroadcastw(to, ptr[rax]);
    vbroadcastss(Xbyak::Ymm(to.getIdx(), to.getKind(), to.getBit()), ptr[rax]);
  }

  void read_resident(Opcode opcode) {
    for (int index = 0; index < std::ssize(listing_); ++index) {
      const int home = assignments_[index].result;
      if (listing_[index].opcode == opcode && home != kNoRegister) read_invariant(index, vector(home));
    }
  }

  void write_body(bool is_rest) {
    for (std::size_t index = 0; index < listing_.size(); ++index) {
      const VectorInstruction& instruction = listing_[index];
      if (is_invariant(instruction)) continue;
      std::array<Xmm, 4> operands;
      for (std::size_t i = 0; i < operands.size() && instruction.operands[i] != kNoOperand; ++i) {
        operands[i] = vector(assignments_[index].operands[i]);
        const int operand = instruction.operands[i];
        if (assignments_[operand].result == kNoRegister) read_invariant(operand, operands[i]);
      }
      const Xmm result = vector(assignments_[index].result);
      if (instruction.opcode <= Opcode::StoreBools) {
        find(instruction);
        write_move(instruction.opcode, instruction.opcode >= Opcode::Store ? operands[0] : result, is_rest);
      } else if (instruction.opcode >= Opcode::IfLess) {
        write_choice(instruction.opcode, result, operands);
      } else {
        write_arithmetic(instruction, result, operands);
      }
    }
  }

  void write_move(Opcode opcode, const Xmm& lanes, bool is_rest) {
    const bool is_store = opcode >= Opcode::Store;
    if (opcode == Opcode::LoadBools || opcode == Opcode::StoreBools) return move_bools(lanes, is_store, is_rest);
    if (opcode == Opcode::LoadHalves || opcode == Opcode::StoreHalves) return move_halves(lanes, is_store, is_rest);
    if (opcode != Opcode::StoreUncached || is_rest) return move_floats(lanes, is_store, is_rest);
    Label unaligned;
    Label stored;
    test(al, lanes_ * kLaneBytes - 1);
    jnz(unaligned);
    vmovntps(ptr[rax + at_ * kLaneBytes], lanes);
    jmp(stored);
    L(unaligned);
    move_floats(lanes, true, false);
    L(stored);
  }

  void move_floats(const Xmm& lanes, bool is_store, bool is_rest) {
    const Address place = ptr[rax + at_ * kLaneBytes];
    if (!is_rest) {
      prefetcht0(ptr[rax + at_ * kLaneBytes + prefetch_distance_]);
      return is_store ? vmovups(place, lanes) : vmovups(lanes, place);
    }
    if (is_wide_) return is_store ? vmovups(place | k2, lanes) : vmovups(lanes | k2 | T_z, place);
    return is_store ? vmaskmovps(place, ymm14, lanes) : vmaskmovps(lanes, ymm14, place);
  }

  void move_halves(const Xmm& lanes, bool is_store, bool is_rest) {
    const Address place = ptr[rax + at_ * kHalfBytes];
    if (!is_rest) prefetcht0(ptr[rax + at_ * kHalfBytes + prefetch_distance_]);
    if (is_wide_) {
      if (is_store) return vpmovdw(is_rest ? place | k2 : place, lanes);
      return vpmovzxwd(is_rest ? lanes | k2 | T_z : lanes, place);
    }
    const Xbyak::RegExp spare = rsp - 8 * kHalfBytes;
    const Address whole = is_rest ? ptr[spare] : place;
    if (is_rest) lea(rax, place);
    if (is_store) {
      vextracti128(xmm15, Xbyak::Ymm(lanes.getIdx()), 1);
      vpackusdw(xmm15, Xmm(lanes.getIdx()), xmm15);
      vmovdqu(whole, xmm15);
      if (is_rest) copy_rest(spare, rax, kHalfBytes);
    } else {
      if (is_rest) copy_rest(rax, spare, kHalfBytes);
      vpmovzxwd(lanes, whole);
    }
  }

  void move_bools(const Xmm& lanes, bool is_store, bool is_rest) {
    const Address place = ptr[rax + at_];
    if (is_wide_) {
      if (is_store) return vpmovdb(is_rest ? place | k2 : place, lanes);
      return vpmovzxbd(is_rest ? lanes | k2 | T_z : lanes, place);
    }
    const Xbyak::RegExp spare = rsp - 8;
    const Address whole = is_rest ? ptr[spare] : place;
    if (is_rest) add(rax, at_);
    if (is_store) {
      vextracti128(xmm15, Xbyak::Ymm(lanes.getIdx()), 1);
      vpackusdw(xmm15, Xmm(lanes.getIdx()), xmm15);
      vpackuswb(xmm15, xmm15, xmm15);
      vmovq(whole, xmm15);
      if (is_rest) copy_rest(spare, rax, 1);
    } else {
      if (is_rest) copy_rest(rax, spare, 1);
      vpmovzxbd(lanes, whole);
    }
  }

  // AVX2 cannot mask narrow elements, so the rest goes a byte at a time through the red zone.
  void copy_rest(const Xbyak::RegExp& from, const Xbyak::RegExp& to, int element_bytes) {
    Label next;
    imul(r10, rest_, element_bytes);
    L(next);
    mov(r11b, ptr[from + r10 - 1]);
    mov(ptr[to + r10 - 1], r11b);
    dec(r10);
    jnz(next);
  }

  void write_choice(Opcode opcode, const Xmm& result, const std::array<Xmm, 4>& operands) {
    const auto& [left, right, yes, no] = operands;
    constexpr std::uint8_t kEqual = 0x00;
    constexpr std::uint8_t kLess = 0x11;
    constexpr std::uint8_t kLessEqual = 0x12;
    const std::uint8_t predicate = opcode == Opcode::IfLess        ? kLess
                                   : opcode == Opcode::IfLessEqual ? kLessEqual
                                                                   : kEqual;
    if (is_wide_) {
      opcode == Opcode::IfEqualIntegers ? vpcmpeqd(k1, left, right) : vcmpps(k1, left, right, predicate);
      vblendmps(result | k1, no, yes);
    } else {
      opcode == Opcode::IfEqualIntegers ? vpcmpeqd(ymm15, left, right) : vcmpps(ymm15, left, right, predicate);
      vblendvps(result, no, yes, ymm15);
    }
  }

  // The result is a factor, or else the addend.
  void write_fma(Opcode opcode, const Xmm& result, Xmm a, Xmm b, const Xmm& c) {
    if (result.getIdx() == b.getIdx()) std::swap(a, b);
    if (result.getIdx() == a.getIdx()) {
      if (opcode == Opcode::Fma) return vfmadd213ps(result, b, c);
      return opcode == Opcode::Fms ? vfmsub213ps(result, b, c) : vfnmadd213ps(result, b, c);
    }
    if (result.getIdx() != c.getIdx()) vmovaps(result, c);
    if (opcode == Opcode::Fma) return vfmadd231ps(result, a, b);
    return opcode == Opcode::Fms ? vfmsub231ps(result, a, b) : vfnmadd231ps(result, a, b);
  }

  void write_arithmetic(const VectorInstruction& instruction, const Xmm& result, const std::array<Xmm, 4>& operands) {
    const Xmm& a = operands[0];
    const Xmm& b = operands[1];
    switch (instruction.opcode) {
      case Opcode::Add:
        return vaddps(result, a, b);
      case Opcode::Sub:
        return vsubps(result, a, b);
      case Opcode::Mul:
        return vmulps(result, a, b);
      case Opcode::Div:
        return vdivps(result, a, b);
      case Opcode::Sqrt:
        return vsqrtps(result, a);
      case Opcode::Lesser:
        return vminps(result, a, b);
      case Opcode::Greater:
        return vmaxps(result, a, b);
      case Opcode::Scale:
        return vscalefps(result, a, b);
      case Opcode::And:
        return vandps(result, a, b);
      case Opcode::Or:
        return vorps(result, a, b);
      case Opcode::Xor:
        return vxorps(result, a, b);
      case Opcode::AddIntegers:
        return vpaddd(result, a, b);
      case Opcode::SubIntegers:
        return vpsubd(result, a, b);
      case Opcode::ShiftLeft:
        return vpslld(result, a, static_cast<std::uint8_t>(instruction.immediate));
      case Opcode::ShiftRight:
        return vpsrld(result, a, static_cast<std::uint8_t>(instruction.immediate));
      default:
        return write_fma(instruction.opcode, result, a, b, operands[2]);
    }
  }

  // The first four are a Loop's arguments; `whole_` starts as the count.
  const Reg64 values_ = rdi;
  const Reg64 whole_ = rsi;
  const Reg64 rows_ = rdx;
  const Reg64 row_bytes_ = rcx;
  const Reg64 at_ = r8;
  const Reg64 rest_ = r9;

  const Listing& listing_;
  std::vector<Assignment> assignments_;
  bool is_wide_;
  int lanes_;
  int prefetch_distance_ = kPrefetchBytes;
  Label ramp_;
  Label constants_;
  std::vector<int> offsets_;  // by instruction, from constants_
};

struct OwnedCode : Code {
  explicit OwnedCode(std::size_t size) : Code{nullptr, 0}, pages(size) { bytes = pages.size(); }

  Pages pages;
};

}  // namespace

std::shared_ptr<const Code> generate_x86(const Listing& listing, bool is_wide) {
  auto assignments = assign_registers(listing, is_wide ? kWideRegisters : kNarrowRegisters);
  if (!assignments) return nullptr;
  constexpr std::size_t kMostBytesPerInstruction = 192;
  std::vector<std::uint8_t> room((listing.size() + 2) * kMostBytesPerInstruction);
  Generator generator(listing, std::move(*assignments), is_wide, room);
  const std::size_t entry = generator.generate();

  std::shared_ptr<OwnedCode> code;
  try {
    code = std::make_shared<OwnedCode>(generator.getSize());
  } catch (const Xbyak::Error&) {
    return nullptr;
  }
  std::copy_n(room.data(), generator.getSize(), code->pages.data());
  if (!Generator::protect(code->pages.data(), code->bytes, Generator::PROTECT_RE)) return nullptr;
  code->loop = reinterpret_cast<Loop>(code->pages.data() + entry);
  return code;
}

}  // namespace samebits::cpu::jit

#else

std::shared_ptr<const samebits::cpu::jit::Code> samebits::cpu::jit::generate_x86(const Listing& /*listing*/,
                                                                                 bool /*is_wide*/) {
  return nullptr;
}

#endif

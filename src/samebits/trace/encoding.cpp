#include "samebits/trace/encoding.h"

#include <bit>
#include <cstring>

#include "samebits/core/check.h"
#include "samebits/trace/frames.h"

namespace samebits::trace {
namespace {

static_assert(std::endian::native == std::endian::little);

// Longer text ends in the hash of the whole, so that it still compares as it should.
constexpr std::size_t kLongestText = std::size_t{1} << 16;
// A list is decoded whole before its record counts towards the limit of limit.h, and an item can be one byte.
constexpr std::size_t kLongestList = std::size_t{1} << 22;
constexpr std::size_t kMostEntries = std::size_t{1} << 16;
constexpr const char* kListItems = "operands or outputs";

std::size_t checked_length(std::size_t length, std::size_t most, const char* what) {
  SAMEBITS_CHECK(length <= most, "a record has {} {}, and the limit is {}", length, what, most);
  return length;
}

// The two coders have the same members, so that one list of each record's fields serves both.
class Encoder {
 public:
  Encoder(std::string& out, ValueId next_value) : out_(out), next_value_(next_value) {}

  static constexpr std::uint32_t version() { return kFormatVersion; }
  void number(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) out_.push_back(static_cast<char>(value | 0x80));
    out_.push_back(static_cast<char>(value));
  }
  template <class T>
  void fixed(const T& value) {
    out_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  template <class Enum>
  void choice(Enum value, Enum /*last*/) {
    number(static_cast<std::uint64_t>(value));
  }
  void text(const std::string& value) {
    if (value.size() > kLongestText) {
      return text(value.substr(0, kLongestText / 2) + "..." + to_string(hash_bytes(std::as_bytes(std::span(value)))));
    }
    number(value.size());
    out_ += value;
  }
  void operand(ValueId id) { number(next_value_ - id); }
  void shape(const Shape& sizes) {
    number(sizes.size());
    for (const std::int64_t size : sizes) number(static_cast<std::uint64_t>(size));
  }
  template <class T, class Each>
  void list(const std::vector<T>& items, std::size_t most, Each each) {
    number(checked_length(items.size(), most, kListItems));
    for (const T& item : items) each(item);
  }
  void entries(const std::map<std::string, std::string>& items) {
    number(checked_length(items.size(), kMostEntries, "entries"));
    for (const auto& [name, value] : items) {
      text(name);
      text(value);
    }
  }

 private:
  std::string& out_;
  ValueId next_value_;
};

class Decoder {
 public:
  Decoder(std::string_view& bytes, std::uint32_t version, ValueId next_value)
      : bytes_(bytes), version_(version), next_value_(next_value) {}

  std::uint32_t version() const { return version_; }
  std::uint64_t number() {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<std::uint8_t>(take(1)[0]);
      value |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    fail("a number is too long");
  }
  void number(std::uint64_t& value) { value = number(); }
  template <class T>
  void fixed(T& value) {
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
  }
  template <class Enum>
  void choice(Enum& value, Enum last) {
    const std::uint64_t index = number();
    SAMEBITS_CHECK(index <= static_cast<std::uint64_t>(last), "a field has the unknown value {}", index);
    value = static_cast<Enum>(index);
  }
  void text(std::string& value) { value = take(checked_length(number(), kLongestText, "bytes in one text")); }
  void operand(ValueId& id) {
    const std::uint64_t distance = number();
    SAMEBITS_CHECK(distance >= 1 && distance < next_value_, "an op reads a value that no earlier op made");
    id = next_value_ - distance;
  }
  void shape(Shape& sizes) {
    const std::uint64_t rank = number();
    SAMEBITS_CHECK(rank <= kMaxRank, "a value has {} dimensions", rank);
    sizes.resize(rank);
    for (std::int64_t& size : sizes) size = static_cast<std::int64_t>(number());
    check_shape("a value", sizes);
  }
  template <class T, class Each>
  void list(std::vector<T>& items, std::size_t most, Each each) {
    items.clear();
    for (std::uint64_t left = checked_length(number(), most, kListItems); left > 0; --left) {
      each(items.emplace_back());
    }
  }
  void entries(std::map<std::string, std::string>& items) {
    items.clear();
    for (std::uint64_t left = checked_length(number(), kMostEntries, "entries"); left > 0; --left) {
      std::string name;
      text(name);
      text(items[name]);
    }
  }

 private:
  std::string_view take(std::uint64_t count) {
    SAMEBITS_CHECK(count <= bytes_.size(), "a record runs past the end of its frame");
    const std::string_view taken = bytes_.substr(0, count);
    bytes_.remove_prefix(count);
    return taken;
  }

  std::string_view& bytes_;
  std::uint32_t version_;
  ValueId next_value_;
};

void code_hash(auto& coder, auto& hash) {
  coder.fixed(hash.high);
  coder.fixed(hash.low);
}

void code_site(auto& coder, auto& site) {
  coder.text(site.file);
  coder.number(site.line);
  coder.text(site.module);
  if (coder.version() < 2) return;
  coder.text(site.module_class);
  coder.text(site.library_file);
  coder.number(site.library_line);
}

void code_summary(auto& coder, auto& summary) {
  coder.choice(summary.type, ElementType::Complex128);
  coder.shape(summary.shape);
  coder.number(summary.statistics.not_finite);
  coder.fixed(summary.statistics.min);
  coder.fixed(summary.statistics.max);
  coder.fixed(summary.statistics.mean);
  code_hash(coder, summary.hash);
}

void code_step_end(auto& coder, auto& end) {
  code_hash(coder, end.state);
  code_site(coder, end.site);
  if (coder.version() < 2) return;
  coder.number(end.training.parameters);
  coder.number(end.training.optimizer);
  coder.number(end.training.generator);
  coder.text(end.training.schedule);
  coder.list(end.gradients, kMostGradients, [&](auto& gradient) {
    coder.text(gradient.label);
    code_hash(coder, gradient.hash);
  });
}

template <class T>
void code_fields(auto& coder, T& record) {
  using Kind = std::remove_const_t<T>;
  if constexpr (std::is_same_v<Kind, Header>) {
    coder.number(record.rank);
    coder.number(record.detail.first);
    coder.number(record.detail.end);
  } else if constexpr (std::is_same_v<Kind, Environment>) {
    coder.entries(record.entries);
  } else if constexpr (std::is_same_v<Kind, Op>) {
    coder.choice(record.role, Role::Variable);
    coder.choice(record.phase, Phase::Update);
    coder.text(record.kind);
    coder.text(record.attributes);
    coder.text(record.name);
    coder.text(record.replay);
    if (coder.version() >= 2) {
      coder.text(record.seed);
      coder.number(record.generator);
    }
    code_site(coder, record.site);
    coder.list(record.operands, kLongestList, [&](auto& id) { coder.operand(id); });
    coder.list(record.outputs, kLongestList, [&](auto& summary) { code_summary(coder, summary); });
  } else if constexpr (std::is_same_v<Kind, Note>) {
    coder.text(record.text);
    code_site(coder, record.site);
  } else if constexpr (std::is_same_v<Kind, StepEnd>) {
    code_step_end(coder, record);
  } else {
    static_assert(std::is_same_v<Kind, RunEnd>);
    coder.number(record.status);
  }
}

// A record's tag is its position in the variant.
constexpr std::size_t kOpTag = 2;
static_assert(std::is_same_v<std::variant_alternative_t<kOpTag, Record>, Op>);

template <std::size_t kTag = 0>
void select_kind(std::uint64_t tag, Record& record) {
  if constexpr (kTag == std::variant_size_v<Record>) {
    fail("a record has the unknown kind {}", tag);
  } else if (tag != kTag) {
    select_kind<kTag + 1>(tag, record);
  } else if (record.index() != kTag) {  // a run of ops reuses one op's memory
    record.emplace<kTag>();
  }
}

}  // namespace

void encode(const Op& op, ValueId next_value, std::string& out) {
  Encoder encoder(out, next_value);
  encoder.number(kOpTag);
  code_fields(encoder, op);
}

void encode(const Record& record, ValueId next_value, std::string& out) {
  Encoder encoder(out, next_value);
  encoder.number(record.index());
  std::visit([&](const auto& fields) { code_fields(encoder, fields); }, record);
}

void decode(std::string_view& bytes, std::uint32_t version, ValueId next_value, Record& record) {
  Decoder decoder(bytes, version, next_value);
  select_kind(decoder.number(), record);
  std::visit([&](auto& fields) { code_fields(decoder, fields); }, record);
  if (const Op* op = std::get_if<Op>(&record); op != nullptr && is_sink(op->role)) {
    SAMEBITS_CHECK(op->operands.size() == 1 && op->outputs.empty(), "an output has {} operands and {} results",
                   op->operands.size(), op->outputs.size());
  }
}

}  // namespace samebits::trace

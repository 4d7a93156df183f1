#include "samebits/io/header.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <set>
#include <string_view>
#include <tuple>

#include "samebits/core/check.h"
#include "samebits/io/json.h"
#include "samebits/tensor/gate.h"

namespace samebits::internal {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr const char* kMetadataKey = "__metadata__";
constexpr std::size_t kLengthBytes = sizeof(std::uint64_t);
constexpr std::uint64_t kLongestHeader = 100'000'000;  // the format's limit
constexpr JsonLimits kHeaderLimits{.depth = 8, .list_length = 1024};

struct StoredType {
  DType dtype;
  std::string_view name;
};
// In the order of a file's data.
// The format has no name for complex128.
constexpr std::array<StoredType, kDTypeCount - 1> kStoredTypes{{{DType::Int64, "I64"},
                                                                {DType::Float64, "F64"},
                                                                {DType::Complex64, "C64"},
                                                                {DType::Float32, "F32"},
                                                                {DType::Int32, "I32"},
                                                                {DType::BFloat16, "BF16"},
                                                                {DType::Float16, "F16"},
                                                                {DType::Int16, "I16"},
                                                                {DType::Float8E5M2FNUZ, "F8_E5M2FNUZ"},
                                                                {DType::Float8E4M3FNUZ, "F8_E4M3FNUZ"},
                                                                {DType::Float8E8M0FNU, "F8_E8M0"},
                                                                {DType::Float8E4M3FN, "F8_E4M3"},
                                                                {DType::Float8E5M2, "F8_E5M2"},
                                                                {DType::Int8, "I8"},
                                                                {DType::UInt8, "U8"},
                                                                {DType::Bool, "BOOL"}}};
static_assert(!kStoredTypes.back().name.empty(), "each dtype needs a name in files");

const StoredType* stored_type(DType dtype) {
  return &*std::find_if(kStoredTypes.begin(), kStoredTypes.end(),
                        [&](const StoredType& type) { return type.dtype == dtype; });
}

bool is_stored_before(const Header::Entry& a, const Header::Entry& b) {
  return a.dtype == b.dtype ? a.name < b.name : stored_type(a.dtype) < stored_type(b.dtype);
}

DType parse_dtype(const Json& name) {
  std::string known;
  for (const StoredType& type : kStoredTypes) {
    if (name.get_ref<const std::string&>() == type.name) return type.dtype;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", type.name);
  }
  fail<ValueError>("the dtype {} is unknown to samebits, which reads {}", shown(name), known);
}

std::uint64_t byte_size(DType dtype, const Shape& shape) {
  return static_cast<std::uint64_t>(numel(shape)) * size_of(dtype);
}

std::string json_string(const std::string& text) {
  try {
    return Json(text).dump();
  } catch (const Json::type_error&) {
    fail<ValueError>("expected names and metadata in UTF-8, got {}", shown(text));
  }
}

std::string header_text(const Header& header) {
  std::string text;
  const auto add = [](std::string& members, const std::string& key, const std::string& value) {
    members += fmt::format("{}{}:{}", members.empty() ? "" : ",", json_string(key), value);
  };
  if (!header.metadata.empty()) {
    std::string members;
    for (const auto& [key, value] : header.metadata) add(members, key, json_string(value));
    add(text, kMetadataKey, "{" + members + "}");
  }
  for (const Header::Entry& entry : header.entries) {
    const Json shape = std::vector(entry.shape.begin(), entry.shape.end());
    add(text, entry.name,
        fmt::format(R"({{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})", stored_type(entry.dtype)->name,
                    shape.dump(), entry.begin, entry.end));
  }
  text = "{" + text + "}";
  text.append((kLengthBytes - text.size() % kLengthBytes) % kLengthBytes, ' ');
  return text;
}

// Only for a file whose first bytes are no possible length, since a valid file may start like a pickle.
void refuse_other_formats(std::string_view start) {
  constexpr std::string_view kPickleAdvice =
      ", as torch.save writes. Loading one can run any code, so samebits does not; convert it with "
      "safetensors.torch.save_file(torch.load(old, weights_only=True), new)";
  const auto refuse_if = [](bool matches, std::string_view what, std::string_view advice = {}) {
    SAMEBITS_CHECK_AS(ValueError, !matches, "this is no safetensors file but {}{}", what, advice);
  };
  // A length has zeros in its upper half, which tells a file that was cut short from a pickle without frames.
  const bool may_be_length = start.ends_with(std::string_view("\0\0\0\0", 4)) && start[2] != '\x95';
  refuse_if(start.starts_with("PK\3\4"), "a zip archive, most likely of a PyTorch pickle", kPickleAdvice);
  refuse_if(start[0] == '\x80' && start[1] >= 2 && start[1] <= 5 && !may_be_length, "a pickle", kPickleAdvice);
  refuse_if(start.starts_with("\x1f\x8b\x08"), "gzipped data", "; unpack it first");
  refuse_if(start.starts_with("version "), "a Git LFS pointer", "; fetch the real file with `git lfs pull`");
  refuse_if(start.starts_with("\x93NUMPY"), "a NumPy array");
  refuse_if(start.starts_with("\x89HDF"), "an HDF5 file");
  refuse_if(start.starts_with("GGUF"), "a GGUF file");
}

std::string read_header_bytes(InputFile& file) {
  SAMEBITS_CHECK_AS(ValueError, file.size() >= kLengthBytes,
                    "the file is cut short: it has {} bytes, and a safetensors header's length alone takes {}",
                    file.size(), kLengthBytes);
  std::string bytes(kLengthBytes, '\0');
  file.read(std::as_writable_bytes(std::span(bytes)));
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), kLengthBytes);
  const std::uint64_t rest = file.size() - kLengthBytes;
  if (length > std::min(kLongestHeader, rest)) refuse_other_formats(bytes);
  SAMEBITS_CHECK_AS(ValueError, length <= kLongestHeader,
                    "this is no safetensors file, or a damaged one: its header claims {} bytes, and the limit is {}",
                    length, kLongestHeader);
  SAMEBITS_CHECK_AS(ValueError, length <= rest, "the file is cut short: its header claims {} bytes, but only {} follow",
                    length, rest);
  bytes.resize(kLengthBytes + length);
  file.read(std::as_writable_bytes(std::span(bytes)).subspan(kLengthBytes));
  return bytes;
}

Metadata parse_metadata(const Json& object) {
  Metadata metadata;
  if (object.is_null()) return metadata;
  SAMEBITS_CHECK_AS(ValueError, object.is_object(), "expected an object as the metadata, got {}", shown(object));
  for (const auto& item : object.items()) {
    SAMEBITS_CHECK_AS(ValueError, item.value().is_string(), "expected a string as the metadata {}, got {}",
                      shown(item.key()), shown(item.value()));
    metadata.emplace(item.key(), item.value().get<std::string>());
  }
  return metadata;
}

Shape parse_counts(const Json& description, const std::string& key) {
  const Json& list = field(description, key, Json::value_t::array);
  Shape counts;
  for (const Json& count : list) {
    SAMEBITS_CHECK_AS(ValueError, count.is_number_unsigned() && count.get<std::uint64_t>() <= INT64_MAX,
                      "expected integers from 0 to 2^63 - 1 as {}, got {}", key, shown(list));
    counts.push_back(count.get<std::int64_t>());
  }
  return counts;
}

Header::Entry parse_entry(const std::string& name, const Json& description) try {
  const DType dtype = parse_dtype(field(description, "dtype", Json::value_t::string));
  const Shape shape = parse_counts(description, "shape");
  check_shape("shape", shape);
  const Shape offsets = parse_counts(description, "data_offsets");
  SAMEBITS_CHECK_AS(ValueError, offsets.size() == 2 && offsets[0] <= offsets[1],
                    "expected a start and an end not before it as data_offsets, got {}",
                    shown(description["data_offsets"]));
  const auto begin = static_cast<std::uint64_t>(offsets[0]);
  const auto end = static_cast<std::uint64_t>(offsets[1]);
  SAMEBITS_CHECK_AS(ValueError, end - begin == byte_size(dtype, shape),
                    "{}{} takes {} bytes, but data_offsets {} span {}", to_string(dtype), to_string(shape),
                    byte_size(dtype, shape), to_string(offsets), end - begin);
  return {name, dtype, shape, begin, end};
} catch (const Error& error) {
  fail<ValueError>("tensor {}: {}", shown(name), error.what());
}

void check_entries_cover(const std::vector<Header::Entry>& entries, std::uint64_t data_size) {
  std::uint64_t covered = 0;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const Header::Entry& entry = entries[i];
    SAMEBITS_CHECK_AS(
        ValueError, entry.end <= data_size,
        "the file is cut short, or an offset is out of range: tensor {} ends at byte {} of the data, which "
        "has {}",
        shown(entry.name), entry.end, data_size);
    SAMEBITS_CHECK_AS(ValueError, entry.begin >= covered, "tensors {} and {} overlap from byte {} of the data",
                      shown(entries[i - 1].name), shown(entry.name), entry.begin);
    SAMEBITS_CHECK_AS(ValueError, entry.begin == covered, "bytes {} to {} of the data, before {}, belong to no tensor",
                      covered, entry.begin, shown(entry.name));
    covered = entry.end;
  }
  SAMEBITS_CHECK_AS(ValueError, covered == data_size, "the last {} bytes of the file belong to no tensor",
                    data_size - covered);
}

}  // namespace

Header make_header(const nn::NamedTensors& tensors, const Metadata& metadata) {
  Header header{{}, {}, metadata};
  std::set<std::string_view> names;
  for (const auto& [name, tensor] : tensors) {
    SAMEBITS_CHECK_AS(ValueError, name != kMetadataKey, "the format reserves the name {}", shown(name));
    SAMEBITS_CHECK_AS(ValueError, names.insert(name).second, "the name {} is given twice", shown(name));
    SAMEBITS_CHECK_AS(ValueError, tensor.defined(), "{} is an undefined tensor", shown(name));
    SAMEBITS_CHECK_AS(ValueError, tensor.dtype() != DType::Complex128,
                      "{} is complex128, which safetensors cannot hold; save view_as_real() of it", shown(name));
    check_fits_memory(name, tensor.dtype(), tensor.shape());
    header.entries.push_back({name, tensor.dtype(), tensor.shape(), 0, 0});
  }
  std::sort(header.entries.begin(), header.entries.end(), is_stored_before);
  std::uint64_t offset = 0;
  for (Header::Entry& entry : header.entries) {
    entry.begin = offset;
    entry.end = offset += byte_size(entry.dtype, entry.shape);
  }

  header.bytes = canonical_bytes(header);
  SAMEBITS_CHECK_AS(ValueError, header.bytes.size() - kLengthBytes <= kLongestHeader,
                    "the names and metadata take {} bytes, and the format's limit is {}",
                    header.bytes.size() - kLengthBytes, kLongestHeader);
  return header;
}

std::string canonical_bytes(const Header& header) {
  Header ordered{{}, header.entries, header.metadata};
  std::sort(ordered.entries.begin(), ordered.entries.end(), is_stored_before);
  const std::string text = header_text(ordered);
  const auto length = std::bit_cast<std::array<char, kLengthBytes>>(std::uint64_t{text.size()});
  return std::string(length.begin(), length.end()) + text;
}

Header read_header(InputFile& file) {
  Header header;
  header.bytes = read_header_bytes(file);
  const Json root = parse_json_object(std::string_view(header.bytes).substr(kLengthBytes), "the header", kHeaderLimits);
  for (const auto& item : root.items()) {
    if (item.key() == kMetadataKey) {
      header.metadata = parse_metadata(item.value());
    } else {
      header.entries.push_back(parse_entry(item.key(), item.value()));
    }
  }
  std::sort(header.entries.begin(), header.entries.end(), [](const Header::Entry& a, const Header::Entry& b) {
    return std::tie(a.begin, a.end, a.name) < std::tie(b.begin, b.end, b.name);
  });
  check_entries_cover(header.entries, file.size() - header.bytes.size());
  return header;
}

}  // namespace samebits::internal

#include "samebits/io/json.h"

#include <cfenv>
#include <set>
#include <vector>

#include "samebits/core/check.h"
#include "samebits/core/float_environment.h"
#include "samebits/io/file_error.h"

namespace samebits::internal {
namespace {

// strtod follows the C library's rounding mode, which on x86-64 is not the register that FloatEnvironmentGuard sets.
class NearestRounding {
 public:
  NearestRounding() {
    std::fegetenv(&before_);
    std::fesetround(FE_TONEAREST);
  }
  NearestRounding(const NearestRounding&) = delete;
  NearestRounding& operator=(const NearestRounding&) = delete;
  ~NearestRounding() { std::fesetenv(&before_); }

 private:
  std::fenv_t before_;
};

class JsonChecker final : public nlohmann::json_sax<Json> {
 public:
  JsonChecker(std::string_view what, JsonLimits limits) : what_(what), limits_(limits) {}

  bool null() override { return element(); }
  bool boolean(bool /*value*/) override { return element(); }
  bool number_integer(std::int64_t /*value*/) override { return element(); }
  bool number_unsigned(std::uint64_t /*value*/) override { return element(); }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return element(); }
  bool string(std::string& /*value*/) override { return element(); }
  bool binary(Json::binary_t& /*value*/) override { return element(); }
  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(std::string& name) override {
    SAMEBITS_CHECK_AS(ValueError, open_.back().keys.insert(name).second, "{} has the key {} twice", what_, shown(name));
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception& /*error*/) override {
    fail<ValueError>("{} is not valid JSON at its byte {}", what_, position);
  }

 private:
  struct Container {
    std::set<std::string> keys;
    std::size_t length = 0;
  };

  bool element() {
    if (open_.empty() || !open_.back().keys.empty()) return true;
    SAMEBITS_CHECK_AS(ValueError, ++open_.back().length <= limits_.list_length, "{} has a list of more than {} entries",
                      what_, limits_.list_length);
    return true;
  }
  bool enter() {
    element();
    SAMEBITS_CHECK_AS(ValueError, open_.size() < limits_.depth, "{} is nested more than {} deep", what_, limits_.depth);
    open_.emplace_back();
    return true;
  }
  bool leave() {
    open_.pop_back();
    return true;
  }

  std::string_view what_;
  JsonLimits limits_;
  std::vector<Container> open_;
};

}  // namespace

void with_file_named(std::string_view op, const std::filesystem::path& path, FunctionRef<void()> work) {
  try {
    work();
  } catch (const FileError&) {
    throw;
  } catch (const OutOfMemoryError& error) {
    fail<OutOfMemoryError>("{}: {}: {}", op, path.c_str(), error.what());
  } catch (const Error& error) {
    fail<ValueError>("{}: {}: {}", op, path.c_str(), error.what());
  }
}

Json parse_json_object(std::string_view text, std::string_view what, JsonLimits limits) {
  // The parser would take a null character for the end.
  const std::size_t null = text.find('\0');
  SAMEBITS_CHECK_AS(ValueError, null == std::string_view::npos, "{} is not valid JSON at its byte {}", what, null + 1);
  const FloatEnvironmentGuard environment;
  const NearestRounding rounding;
  JsonChecker checker(what, limits);
  Json::sax_parse(text.begin(), text.end(), &checker);
  Json object = Json::parse(text.begin(), text.end());
  SAMEBITS_CHECK_AS(ValueError, object.is_object(), "expected {} to be a JSON object, got {}", what, shown(object));
  return object;
}

std::string shown(const Json& value) {
  constexpr std::size_t kLongest = 160;
  std::string text = value.dump(-1, ' ', false, Json::error_handler_t::replace);
  if (text.size() <= kLongest) return text;
  std::size_t end = kLongest;
  while ((text[end] & 0xc0) == 0x80) --end;  // not within a character
  return text.substr(0, end) + "...";
}

const Json& field(const Json& object, std::string_view key) {
  const auto found = object.find(key);
  SAMEBITS_CHECK_AS(ValueError, found != object.end(), "expected the key {} in {}", shown(key), shown(object));
  return *found;
}

const Json& field(const Json& object, std::string_view key, Json::value_t type) {
  const Json& value = field(object, key);
  SAMEBITS_CHECK_AS(ValueError, value.type() == type, "expected a JSON {} as {}, got {}", Json(type).type_name(),
                    shown(key), shown(value));
  return value;
}

std::uint64_t unsigned_field(const Json& object, std::string_view key) {
  const Json& value = field(object, key);
  SAMEBITS_CHECK_AS(ValueError, value.is_number_unsigned(), "expected an integer of at least 0 as {}, got {}",
                    shown(key), shown(value));
  return value.get<std::uint64_t>();
}

std::int64_t count_field(const Json& object, std::string_view key) {
  const std::uint64_t value = unsigned_field(object, key);
  SAMEBITS_CHECK_AS(ValueError, value <= std::uint64_t{1} << 62, "expected at most 2^62 as {}, got {}", shown(key),
                    value);
  return static_cast<std::int64_t>(value);
}

}  // namespace samebits::internal

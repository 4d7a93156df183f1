// The trace writer, for the probes, and the readers, for the command line.

#include "trace.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "samebits/core/check.h"
#include "samebits/core/version.h"
#include "samebits/trace/diff.h"
#include "samebits/trace/ranks.h"

namespace samebits::python {
namespace {

namespace nb = nanobind;
using namespace nb::literals;

// A file, a line and a module's path. The module's class and a library's file and line may follow.
using SiteTuple = nb::typed<nb::tuple, nb::any, nb::ellipsis>;
using ValueList = std::vector<trace::Value*>;
using LabelledValues = std::vector<std::pair<nb::str, trace::Value*>>;

// Arrays this large are hashed while other Python threads run.
constexpr std::size_t kUnlockedBytes = std::size_t{1} << 20;

// File names and labels need not be valid Unicode.
std::string bytes_of(nb::handle text) {
  Py_ssize_t size = 0;
  if (const char* utf8 = PyUnicode_AsUTF8AndSize(text.ptr(), &size)) return {utf8, static_cast<std::size_t>(size)};
  PyErr_Clear();
  const auto encoded = nb::cast<nb::bytes>(text.attr("encode")("utf-8", "surrogateescape"));
  return {encoded.c_str(), encoded.size()};
}

std::uint64_t line_from(nb::handle number) {
  return static_cast<std::uint64_t>(std::max<std::int64_t>(nb::cast<std::int64_t>(number), 0));
}

trace::Site site_from(const SiteTuple& site) {
  if (site.size() == 3) return {bytes_of(site[0]), line_from(site[1]), bytes_of(site[2])};
  return {bytes_of(site[0]), line_from(site[1]), bytes_of(site[2]),
          bytes_of(site[3]), bytes_of(site[4]),  line_from(site[5])};
}

trace::OptimizerHashes hashes_from(std::uint64_t identity, const ValueList& parameters, const ValueList& state) {
  trace::OptimizerHashes hashes{identity, {}, {}};
  for (const trace::Value* value : parameters) hashes.parameters.push_back(value->summary.hash);
  for (const trace::Value* value : state) hashes.state.push_back(value->summary.hash);
  return hashes;
}

std::vector<trace::LabelledValue> labelled_from(const LabelledValues& entries) {
  std::vector<trace::LabelledValue> values;
  values.reserve(entries.size());
  for (const auto& [label, value] : entries) values.push_back({bytes_of(label), *value});
  return values;
}

Shape sizes_from(const std::vector<std::int64_t>& sizes) {
  Shape shape(sizes.begin(), sizes.end());
  check_shape("trace", shape);
  return shape;
}

void open_writer(TraceWriterHandle* self, nb::handle path, std::uint64_t first_step,
                 std::optional<std::uint64_t> end_step, const std::string& values, std::uint64_t rank, int threads,
                 std::uint64_t ranks) {
  trace::WriterOptions options;
  options.header = {rank, {first_step, end_step.value_or(trace::StepRange().end)}};
  SAMEBITS_CHECK_AS(ValueError, values == "none" || values == "small" || values == "all",
                    "expected values to be none, small or all, got {}", values);
  if (values != "small") options.values = values == "all" ? trace::KeptValues::All : trace::KeptValues::None;
  options.ranks = ranks;
  options.threads = std::max(threads, 1);
  new (self) TraceWriterHandle{std::make_shared<trace::Writer>(bytes_of(nb::str(path)), options)};
}

trace::Value describe_memory(const TraceWriterHandle& self, std::uintptr_t address, const std::string& dtype,
                             const std::vector<std::int64_t>& shape, const std::vector<std::int64_t>& strides) {
  const std::optional<trace::ElementType> type = trace::element_type_named(dtype);
  SAMEBITS_CHECK_AS(ValueError, type.has_value(), "a trace cannot hold elements of type {}", dtype);
  SAMEBITS_CHECK_AS(ValueError, shape.size() == strides.size(), "expected a stride for each size");
  trace::Array array{reinterpret_cast<const std::byte*>(address), *type, sizes_from(shape), {}};
  for (const std::int64_t stride : strides)
    array.strides.push_back(stride * static_cast<std::int64_t>(info(*type).size));
  std::optional<nb::gil_scoped_release> unlocked;
  if (array.bytes() >= kUnlockedBytes) unlocked.emplace();
  return {0, self.writer->describe(array)};
}

void write_op(const TraceWriterHandle& self, trace::Role role, trace::Phase phase, const nb::str& kind,
              const nb::str& attributes, const nb::str& name, const nb::str& replay, const SiteTuple& site,
              const ValueList& operands, const ValueList& outputs, const nb::str& seed, std::uint64_t generator) {
  trace::Op op{
      role, phase,          bytes_of(kind), bytes_of(attributes), bytes_of(name), bytes_of(replay), site_from(site), {},
      {},   bytes_of(seed), generator};
  for (trace::Value* operand : operands) {
    if (operand->id == 0) {
      operand->id =
          self.writer->op({trace::Role::Carried, phase, "carried", "", "", "", op.site, {}, {operand->summary}});
    }
    op.operands.push_back(operand->id);
  }
  for (const trace::Value* output : outputs) op.outputs.push_back(output->summary);
  trace::ValueId id = self.writer->op(op);
  if (id == 0) return;
  for (trace::Value* output : outputs) output->id = id++;
}

void bind_trace_value(nb::module_& module) {
  nb::class_<trace::Value>(module, "TraceValue")
      .def_ro("id", &trace::Value::id)
      .def_prop_ro("hash", [](const trace::Value& self) { return to_string(self.summary.hash); })
      .def_prop_ro("dtype", [](const trace::Value& self) { return std::string(info(self.summary.type).name); })
      .def_prop_ro("shape",
                   [](const trace::Value& self) {
                     const std::vector<std::int64_t> sizes(self.summary.shape.begin(), self.summary.shape.end());
                     return nb::typed<nb::tuple, int, nb::ellipsis>(nb::tuple(nb::cast(sizes)));
                   })
      .def(
          "reshaped",
          [](const trace::Value& self, const std::vector<std::int64_t>& shape) {
            trace::Value value{0, self.summary};
            value.summary.shape = sizes_from(shape);
            SAMEBITS_CHECK_AS(ValueError, numel(value.summary.shape) == numel(self.summary.shape),
                              "cannot reshape {} to {}", to_string(self.summary.shape), to_string(value.summary.shape));
            return value;
          },
          "shape"_a);
}

void bind_step_facts(nb::module_& module) {
  nb::class_<trace::StepFacts>(module, "TraceStepFacts")
      .def(
          "__init__",
          [](trace::StepFacts* self, std::uint64_t optimizer, const ValueList& parameters, const ValueList& state,
             std::uint64_t generator, const nb::str& schedule, const LabelledValues& gradients) {
            trace::StepFacts facts{hashes_from(optimizer, parameters, state), generator, bytes_of(schedule), {}};
            for (const auto& [label, value] : gradients)
              facts.gradients.push_back({bytes_of(label), value->summary.hash});
            new (self) trace::StepFacts(std::move(facts));
          },
          "optimizer"_a, "parameters"_a, "state"_a, "generator"_a, "schedule"_a, "gradients"_a);
}

void bind_trace_writer(nb::module_& module) {
  using Self = const TraceWriterHandle&;
  nb::class_<TraceWriterHandle>(module, "TraceWriter")
      .def("__init__", open_writer, "path"_a, "first_step"_a = 0, "end_step"_a = nb::none(), "values"_a = "small",
           "rank"_a = 0, "threads"_a = 1, "ranks"_a = 1)
      .def_prop_ro("step", [](Self self) { return self.writer->step(); })
      .def_prop_ro("detailed", [](Self self) { return self.writer->is_detailed(); })
      .def_prop_ro("failure", [](Self self) { return self.writer->failure(); })
      .def("describe", describe_memory, "address"_a, "dtype"_a, "shape"_a, "strides"_a)
      .def("op", write_op, "role"_a, "phase"_a, "kind"_a, "attributes"_a, "name"_a, "replay"_a, "site"_a, "operands"_a,
           "outputs"_a, "seed"_a = "", "generator"_a = 0)
      .def(
          "environment",
          [](Self self, const nb::typed<nb::dict, nb::str, nb::str>& entries) {
            trace::Environment environment;
            for (const auto [name, value] : entries) environment.entries[bytes_of(name)] = bytes_of(value);
            // PyTorch under the bridge computes by samebits' numerics too.
            if (const auto kernels = environment.entries.find("kernels");
                kernels != environment.entries.end() && kernels->second == "samebits") {
              environment.entries["numerics"] = std::to_string(kNumericsVersion);
            }
            self.writer->environment(std::move(environment));
          },
          "entries"_a)
      .def(
          "note",
          [](Self self, const nb::str& text, const SiteTuple& site) {
            self.writer->note({bytes_of(text), site_from(site)});
          },
          "text"_a, "site"_a)
      .def(
          "output",
          [](Self self, const trace::Value& value, const SiteTuple& site) {
            self.writer->output(value, site_from(site));
          },
          "value"_a, "site"_a)
      .def(
          "begin_training", [](Self self, const trace::StepFacts& facts) { self.writer->begin_training(facts.after); },
          "facts"_a)
      .def(
          "end_step",
          [](Self self, const LabelledValues& state, const SiteTuple& site, const trace::StepFacts* facts) {
            self.writer->end_step(labelled_from(state), site_from(site),
                                  facts != nullptr ? *facts : trace::StepFacts());
          },
          "state"_a, "site"_a, "facts"_a = nb::none())
      .def("keep_ending", [](Self self) { self.writer->keep_ending(); })
      .def(
          "finish",
          [](Self self, const LabelledValues& state, const LabelledValues& variables, std::int64_t status) {
            self.writer->finish(labelled_from(state), labelled_from(variables), static_cast<std::uint32_t>(status));
          },
          "state"_a, "variables"_a, "status"_a);
}

void bind_trace_readers(nb::module_& module) {
  module.def("_trace_rank_suffix", [](std::uint64_t rank) { return trace::path_of_rank("", rank); });
  module.def(
      "diff_traces",
      [](nb::handle a, nb::handle b, std::optional<double> rtol) {
        return trace::diff_as_json(bytes_of(nb::str(a)), bytes_of(nb::str(b)), rtol);
      },
      "path_a"_a, "path_b"_a, "rtol"_a = nb::none());
  module.def(
      "describe_trace", [](nb::handle path) { return trace::overview_as_json(bytes_of(nb::str(path))); }, "path"_a);
  module.def(
      "trace_ops", [](nb::handle path) { return trace::ops_as_json(bytes_of(nb::str(path))); }, "path"_a);
  module.def(
      "trace_elements",
      [](nb::handle path, const std::string& hash) -> std::optional<nb::bytes> {
        const std::optional<std::string> bytes = trace::kept_elements(bytes_of(nb::str(path)), hash);
        if (!bytes) return std::nullopt;
        return nb::bytes(bytes->data(), bytes->size());
      },
      "path"_a, "hash"_a);
}

}  // namespace

void bind_trace(nb::module_& module) {
  nb::enum_<trace::Role>(module, "TraceRole")
      .value("Compute", trace::Role::Compute)
      .value("Move", trace::Role::Move)
      .value("Constant", trace::Role::Constant)
      .value("Data", trace::Role::Data)
      .value("Weights", trace::Role::Weights)
      .value("Random", trace::Role::Random)
      .value("Carried", trace::Role::Carried)
      .value("Opaque", trace::Role::Opaque);
  nb::enum_<trace::Phase>(module, "TracePhase")
      .value("Forward", trace::Phase::Forward)
      .value("Backward", trace::Phase::Backward)
      .value("Update", trace::Phase::Update);
  bind_trace_value(module);
  bind_step_facts(module);
  bind_trace_writer(module);
  bind_trace_readers(module);
}

}  // namespace samebits::python

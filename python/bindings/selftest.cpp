// The self-test, for the command, and its cases, for the tests that compare them with PyTorch.

#include "samebits/selftest/selftest.h"

#include "registry.h"
#include "samebits/core/version.h"
#include "samebits/selftest/case.h"

namespace samebits::python {
namespace {

nb::object run_selftest(OptionalDevice device) {
  const selftest::Report report = selftest::run(device.value_or(Device::Cpu));
  return nb::make_tuple(report.passed, to_python(report.text));
}

nb::object list_selftest_cases() {
  nb::list cases;
  for (const selftest::Case& subject : selftest::all_cases()) {
    nb::list dtypes;
    for (const DType dtype : subject.dtypes) dtypes.append(to_python(dtype));
    cases.append(nb::make_tuple(to_python(subject.name()), to_python(std::string(subject.expression.text)), dtypes));
  }
  return cases;
}

// The case's inputs, results, weights and gradients.
nb::object evaluate_selftest_case(std::int64_t position, DType dtype) {
  const selftest::Case& subject = selftest::all_cases().at(static_cast<std::size_t>(position));
  const std::vector<Tensor> inputs = subject.sample_inputs(dtype);
  const selftest::Evaluation done = selftest::evaluate(subject, dtype, inputs);
  return nb::make_tuple(to_python(inputs), to_python(done.results), to_python(done.weights), to_python(done.gradients));
}

}  // namespace

void bind_selftest(Registry& registry) {
  registry.define(kFunction, "_numerics_version()", [] { return std::int64_t{kNumericsVersion}; });
  registry.define(kFunction, "_build_description()", selftest::build_description);
  registry.define(kFunction, "_selftest(device=None) -> tuple[bool, str]", run_selftest);
  registry.define(kFunction, "_selftest_digest_table()", selftest::digest_table);
  registry.define(kFunction, "_selftest_cases() -> list[tuple[str, str, list[samebits._types.dtype]]]",
                  list_selftest_cases);
  registry.define(kFunction, "_selftest_evaluate(position, dtype) -> tuple[tuple[Tensor, ...], ...]",
                  evaluate_selftest_case);
}

}  // namespace samebits::python

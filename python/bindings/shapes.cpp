// Views, and ops that rearrange elements.

#include "registry.h"
#include "samebits/ops/arrange.h"
#include "samebits/ops/views.h"

namespace samebits::python {
namespace {

template <Tensor (*kReshape)(const Tensor&, const Shape&)>
Tensor with_shape_of(const Tensor& self, const Tensor& other) {
  return kReshape(self, other.shape());
}

// The function takes a sequence. The method also takes separate integers.
void define_with_list(Registry& registry, const std::string& name, const std::string& parameter,
                      Tensor (*op)(const Tensor&, const Shape&)) {
  registry.define(kFunction, name + "(input, " + parameter + ")", op);
  registry.define(kMethod, name + "(self, *" + parameter + ")", op);
}

std::vector<Tensor> split_either_way(const Tensor& input, nb::handle sizes, std::int64_t dim) {
  if (accepts<std::int64_t>(sizes)) return split(input, load<std::int64_t>(sizes), dim);
  if (accepts<Shape>(sizes)) return split_with_sizes(input, load<Shape>(sizes), dim);
  throw ArgumentError(PyExc_TypeError, "expected a size or a sequence of sizes, got " + describe_type(sizes));
}

}  // namespace

void bind_shapes(Registry& registry) {
  registry.define(kMethod, "view(self, *size)", view);
  registry.define(kMethod, "expand(self, *size)", expand);
  registry.define(kMethod, "repeat(self, *repeats)", repeat);
  define_with_list(registry, "reshape", "shape", reshape);
  define_with_list(registry, "broadcast_to", "size", expand);
  define_with_list(registry, "permute", "dims", permute);
  define_with_list(registry, "flip", "dims", flip);
  define_with_list(registry, "tile", "dims", tile);
  registry.define(kMethod, "view_as(self, other)", with_shape_of<view>);
  registry.define(kMethod, "reshape_as(self, other)", with_shape_of<reshape>);
  registry.define(kMethod, "expand_as(self, other)", with_shape_of<expand>);

  registry.define(kMethod, "contiguous(self)", contiguous);
  registry.define(kFunctionAndMethod, "flatten(input, start_dim=0, end_dim=-1)", flatten);
  registry.define(kFunctionAndMethod, "unflatten(input, dim, sizes)", unflatten);
  registry.define(kFunctionAndMethod, "squeeze(input)", [](const Tensor& input) { return squeeze(input); });
  define_with_list(registry, "squeeze", "dim", squeeze);
  registry.define(kFunctionAndMethod, "unsqueeze(input, dim)", unsqueeze);
  registry.define(kFunctionAndMethod, "transpose|swapdims(input, dim0, dim1)", transpose);
  registry.define(kFunctionAndMethod, "swapaxes(input, axis0, axis1)", transpose);
  registry.define(kFunctionAndMethod, "t(input)", t);
  registry.define(kFunctionAndMethod, "movedim|moveaxis(input, source, destination)", movedim);
  registry.define(kFunction, "broadcast_tensors(*tensors: Tensor=())", broadcast_tensors);

  registry.define(kFunctionAndMethod, "narrow(input, dim, start, length)", narrow);
  registry.define(kFunctionAndMethod, "select(input, dim, index)", samebits::select);
  registry.define(kFunctionAndMethod, "diagonal(input, offset=0, dim1=0, dim2=1)", diagonal);
  registry.define(kFunction, "split(tensor, split_size_or_sections: samebits._types.Ints, dim=0)", split_either_way);
  registry.define(kMethod, "split(self, split_size: samebits._types.Ints, dim=0)", split_either_way);
  registry.define(kFunctionAndMethod, "split_with_sizes(input, split_sizes, dim=0)", split_with_sizes);
  registry.define(kFunctionAndMethod, "chunk(input, chunks, dim=0)", chunk);
  registry.define(kFunctionAndMethod, "unbind(input, dim=0)", unbind);

  registry.define(kFunction, "cat|concat|concatenate(tensors, dim=0)", cat);
  registry.define(kFunction, "stack(tensors, dim=0)", stack);
  registry.define(kFunctionAndMethod, "repeat_interleave(input, repeats, dim=None)", repeat_interleave);
  registry.define(kFunctionAndMethod, "roll(input, shifts, dims=None)",
                  [](const Tensor& input, const Shape& shifts, const Dims& dims) { return roll(input, shifts, dims); });
  registry.define(kFunctionAndMethod, "diag(input, diagonal=0)", diag);
}

}  // namespace samebits::python

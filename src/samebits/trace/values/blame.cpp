#include "samebits/trace/values/blame.h"

#include "samebits/trace/values/scene.h"

namespace samebits::trace {

Blame find_blame(Agreement& agreement, Front& own, Front& others, double limit) {
  const Scene scene(agreement, own, others, limit);
  const Index root = own.root();
  if (scene.node(root).operand_count == 0) return {root};
  if (scene.their_ops.empty()) return find_reinterpretation(scene, root).value_or(Blame{root});
  // A weight is lost if it was loaded into the wrong tensor, or if another was loaded over it. The op shows the latter.
  if (const auto lost = find_lost_weight(scene)) return find_misplaced_operand(scene, root).value_or(*lost);
  if (const auto blame = find_missing_bias(scene, root)) return *blame;
  if (scene.node(root).role == Role::Move && !scene.looks_up(scene.side, root))
    return find_reinterpretation(scene, root).value_or(Blame{root});
  if (const auto blame = find_astray_operand(scene, root)) return *blame;
  if (passes_over_a_value(scene, root)) return {root};
  // The kinds of slip with the plainest evidence come first.
  for (const auto find :
       {find_idle_line, find_wrong_slice, find_unfinished_operand, find_missing_step, find_wrong_order,
        find_misplaced_operand, find_wrong_join, find_weight_laid_out_unseen, find_wrong_factor}) {
    if (const auto blame = find(scene, root)) return *blame;
  }
  // A factor may be scaled before its product.
  const bool scales =
      scene.family(root) == Family::Scale && scene.node(root).operand_count == 1 && scene.our_ops.size() > 1;
  return (scales ? find_wrong_factor(scene, scene.our_ops[1]) : std::nullopt).value_or(Blame{root});
}

}  // namespace samebits::trace

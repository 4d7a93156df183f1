#pragma once

#include <string>

namespace samebits {

// Where an op came from, for people. It never reaches a graph's key or a result.
struct Origin {
  std::string op;
  std::string site;         // the user's "file:line", if the host knows it; for a derivative, the forward op's
  std::string tags;         // see joined_tags
  std::string backward_of;  // for a derivative, the forward op

  // Such as "mul at train.py:12 (in block 3)".
  std::string describe() const {
    return op + (backward_of.empty() ? "" : " in the backward of " + backward_of) +
           (site.empty() ? "" : " at " + site) + (tags.empty() ? "" : " (in " + tags + ")");
  }
};

}  // namespace samebits

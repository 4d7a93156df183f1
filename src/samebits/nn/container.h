#pragma once

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "samebits/nn/module.h"

namespace samebits::nn {

// Items registered under their positions, as a module derived from `Base`.
template <class Item, class Base = Module>
class ModuleList : public Base {
 public:
  // Any module derived from Item, or a shared pointer to one.
  struct Entry {
    template <std::derived_from<Item> M>
    Entry(M value) : module(std::make_shared<M>(std::move(value))) {}
    template <std::derived_from<Item> M>
    Entry(std::shared_ptr<M> shared) : module(std::move(shared)) {}
    std::shared_ptr<Item> module;
  };

  // Only braces fix the order in which the items are built, and so the draws that initialise them.
  ModuleList(std::initializer_list<Entry> entries = {}) {
    for (const Entry& entry : entries) append(entry);
  }

  void append(const Entry& entry) { items_.push_back(&this->register_module(std::to_string(size()), entry.module)); }
  std::size_t size() const { return items_.size(); }
  Item& operator[](std::size_t position) const { return *items_.at(position); }
  // Over pointers to the items.
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }

 private:
  std::vector<Item*> items_;
};

// Feeds each module's output to the next: `nn::Sequential model{nn::Linear(4, 8), nn::ReLU(), nn::Linear(8, 2)}`.
class Sequential : public ModuleList<UnaryModule, UnaryModule> {
 public:
  Sequential(std::initializer_list<Entry> entries = {}) : ModuleList(entries) {}

  Tensor forward(const Tensor& input) override {
    Tensor value = input;
    for (UnaryModule* module : *this) value = module->forward(value);
    return value;
  }
};

}  // namespace samebits::nn

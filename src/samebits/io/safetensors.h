#pragma once

// Tensors by name in the safetensors format. docs/guides/files.md has the details.

#include <filesystem>
#include <map>
#include <string>

#include "samebits/io/file_error.h"
#include "samebits/nn/state.h"

namespace samebits {

using Metadata = std::map<std::string, std::string>;

// Replaces the file whole or not at all. Its bytes depend only on the names, dtypes, shapes, values and metadata.
void save(const nn::NamedTensors& tensors, const std::filesystem::path& path, const Metadata& metadata = {});

// Sorted by name. A file that is not valid gives a ValueError, and one that cannot be read a FileError.
nn::NamedTensors load(const std::filesystem::path& path, Device device = Device::Cpu);
// Reads the header alone.
Metadata load_metadata(const std::filesystem::path& path);

}  // namespace samebits

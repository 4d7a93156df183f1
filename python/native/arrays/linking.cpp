// Reads and rewrites the slots through which a loaded library calls the functions of other libraries.
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>

#include "arrays/kernels.h"

namespace samebits::arrays {
namespace {

#if defined(__x86_64__)
constexpr unsigned kCallSlot = R_X86_64_JUMP_SLOT;
constexpr unsigned kAddressSlot = R_X86_64_GLOB_DAT;
constexpr unsigned kPointer = R_X86_64_64;
#else
constexpr unsigned kCallSlot = R_AARCH64_JUMP_SLOT;
constexpr unsigned kAddressSlot = R_AARCH64_GLOB_DAT;
constexpr unsigned kPointer = R_AARCH64_ABS64;
#endif

template <class Visit>
void for_each_library(Visit visit) {
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* data) {
        (*static_cast<Visit*>(data))(*library);
        return 0;
      },
      &visit);
}

std::span<const Elf64_Phdr> segments_of(const dl_phdr_info& library) { return {library.dlpi_phdr, library.dlpi_phnum}; }

// The value of an entry of the dynamic section, or 0.
std::uintptr_t dynamic_entry(const dl_phdr_info& library, Elf64_Sxword tag) {
  for (const Elf64_Phdr& segment : segments_of(library)) {
    if (segment.p_type != PT_DYNAMIC) continue;
    for (auto* entry = reinterpret_cast<const Elf64_Dyn*>(library.dlpi_addr + segment.p_vaddr); entry->d_tag != DT_NULL;
         ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
  }
  return 0;
}

// The loader has usually added the library's base to such an entry already.
template <class T>
const T* dynamic_table(const dl_phdr_info& library, Elf64_Sxword tag) {
  const std::uintptr_t value = dynamic_entry(library, tag);
  return reinterpret_cast<const T*>(value != 0 && value < library.dlpi_addr ? value + library.dlpi_addr : value);
}

// Calls visit(name, slot) for each use of a symbol that the library does not define.
template <class Visit>
void for_each_import(const dl_phdr_info& library, Visit visit) {
  const auto* const symbols = dynamic_table<Elf64_Sym>(library, DT_SYMTAB);
  const auto* const names = dynamic_table<char>(library, DT_STRTAB);
  const auto visit_table = [&](Elf64_Sxword table, Elf64_Sxword size, std::size_t without_symbols) {
    const std::span all(dynamic_table<Elf64_Rela>(library, table), dynamic_entry(library, size) / sizeof(Elf64_Rela));
    for (const Elf64_Rela& relocation : all.subspan(without_symbols)) {
      const auto type = ELF64_R_TYPE(relocation.r_info);
      if ((type != kCallSlot && type != kAddressSlot && type != kPointer) || relocation.r_addend != 0) continue;
      const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
      if (symbol.st_shndx != SHN_UNDEF) continue;
      visit(names + symbol.st_name, reinterpret_cast<void**>(library.dlpi_addr + relocation.r_offset));
    }
  };
  visit_table(DT_JMPREL, DT_PLTRELSZ, 0);
  visit_table(DT_RELA, DT_RELASZ, dynamic_entry(library, DT_RELACOUNT));
}

// The loader makes some slots read-only once it has filled them.
bool write_slot(const dl_phdr_info& library, void** slot, void* value) {
  const auto page_size = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  const std::uintptr_t page = reinterpret_cast<std::uintptr_t>(slot) & ~(page_size - 1);
  bool is_protected = false;
  for (const Elf64_Phdr& segment : segments_of(library)) {
    const std::uintptr_t start = library.dlpi_addr + segment.p_vaddr;
    is_protected |= segment.p_type == PT_GNU_RELRO && page >= (start & ~(page_size - 1)) &&
                    page < ((start + segment.p_memsz) & ~(page_size - 1));
  }
  if (is_protected && mprotect(reinterpret_cast<void*>(page), page_size, PROT_READ | PROT_WRITE) != 0) return false;
  *slot = value;
  if (is_protected) mprotect(reinterpret_cast<void*>(page), page_size, PROT_READ);
  return true;
}

const char* returned(std::string text) {
  thread_local std::string kept;
  kept = std::move(text);
  return kept.c_str();
}

}  // namespace

// The paths of the loaded libraries, each followed by a newline. The program's own is empty. Valid until the next call.
SAMEBITS_PUBLIC const char* samebits_libraries() {
  std::string paths;
  for_each_library([&](const dl_phdr_info& library) { paths.append(library.dlpi_name).push_back('\n'); });
  return returned(std::move(paths));
}

// Likewise the names that a library imports, apart from C++'s and Python's.
SAMEBITS_PUBLIC const char* samebits_imports(const char* path) {
  std::string names;
  for_each_library([&](const dl_phdr_info& library) {
    if (std::strcmp(library.dlpi_name, path) != 0) return;
    for_each_import(library, [&](std::string_view name, void** /*slot*/) {
      if (!name.starts_with("_Z") && !name.starts_with("Py") && !name.starts_with("_Py"))
        names.append(name).push_back('\n');
    });
  });
  return returned(std::move(names));
}

// Points a library's uses of each name, in sorted order, at its address. Returns whether all could be written.
SAMEBITS_PUBLIC int samebits_rebind(const char* path, int count, const char* const* names, void* const* addresses) {
  bool is_written = true;
  for_each_library([&](const dl_phdr_info& library) {
    if (std::strcmp(library.dlpi_name, path) != 0) return;
    for_each_import(library, [&](std::string_view name, void** slot) {
      const auto* const found = std::lower_bound(names, names + count, name);
      if (found != names + count && *found == name) is_written &= write_slot(library, slot, addresses[found - names]);
    });
  });
  return static_cast<int>(is_written);
}

}  // namespace samebits::arrays

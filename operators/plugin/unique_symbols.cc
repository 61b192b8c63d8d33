#include "operators/plugin/unique_symbols.h"

#include <elf.h>

#include <cstddef>
#include <cstring>
#include <optional>
#include <string_view>

namespace weir::operators {
namespace {

template <typename T>
std::optional<T> ElfEntry(std::string_view file, uint64_t table, uint64_t index) {
  if (table > file.size() || index >= (file.size() - table) / sizeof(T)) return std::nullopt;
  T entry;
  std::memcpy(&entry, file.data() + table + index * sizeof(T), sizeof(T));
  return entry;
}

}  // namespace

void WeakenUniqueSymbols(std::string& library) {
  const auto header = ElfEntry<Elf64_Ehdr>(library, 0, 0);
  if (!header || header->e_ident[EI_CLASS] != ELFCLASS64) return;
  for (uint64_t number = 0; number < header->e_shnum; ++number) {
    const auto section = ElfEntry<Elf64_Shdr>(library, header->e_shoff, number);
    if (!section || section->sh_type != SHT_DYNSYM) continue;
    for (uint64_t index = 0; index < section->sh_size / sizeof(Elf64_Sym); ++index) {
      const auto symbol = ElfEntry<Elf64_Sym>(library, section->sh_offset, index);
      if (!symbol) break;
      if (ELF64_ST_BIND(symbol->st_info) != STB_GNU_UNIQUE) continue;
      library[section->sh_offset + index * sizeof(Elf64_Sym) + offsetof(Elf64_Sym, st_info)] =
          static_cast<char>(ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(symbol->st_info)));
    }
    return;  // There is only one.
  }
}

}  // namespace weir::operators

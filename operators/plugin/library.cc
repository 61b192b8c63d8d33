#include "operators/plugin/library.h"

#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include <absl/strings/str_replace.h>

#include "common/base/text.h"
#include "operators/plugin/host.h"
#include "operators/plugin/scalar.h"
#include "operators/plugin/values.h"

namespace weir::operators {
namespace {

using PluginEntry = const WeirPlugin* (*)();

// Where each struct ended in version 1.
constexpr size_t kMinPluginBytes = offsetof(WeirPlugin, register_functions) + sizeof(void*);
constexpr size_t kMinFunctionBytes = offsetof(WeirFunction, evict) + sizeof(void*);

struct LoadedLibrary {
  const void* base = nullptr;
  std::vector<PluginFunction> functions;
};

struct LibraryTable {
  const LoadedLibrary* Find(const std::string& sha256) {
    const std::lock_guard lock(mutex);
    const auto found = libraries.find(sha256);
    return found == libraries.end() ? nullptr : &found->second;
  }

  std::mutex loading;
  std::mutex mutex;  // Never held while a plug-in runs.
  std::map<std::string, LoadedLibrary> libraries;
};

// Never destroyed, since tasks may still be running when the process exits.
LibraryTable& TheLibraries() {
  static auto* const kTable = new LibraryTable;
  return *kTable;
}

const void* BaseOf(const void* address) {
  Dl_info info = {};
  return dladdr(address, &info) == 0 ? nullptr : info.dli_fbase;
}

bool HasEntriesOfItsKind(const WeirFunction& function) {
  switch (function.kind) {
    case WEIR_SCALAR:
    case WEIR_WINDOW_FUNCTION:
      return function.evaluate != nullptr;
    case WEIR_AGGREGATE:
      return function.add != nullptr && function.merge != nullptr && function.finish != nullptr;
    case WEIR_ASSIGNER:
      return function.assign != nullptr;
    case WEIR_TRIGGER:
    case WEIR_PROCESS_FUNCTION:
      return function.on_row != nullptr && function.on_timer != nullptr &&
             (function.merge == nullptr) == (function.on_merged == nullptr);
    case WEIR_EVICTOR:
      return function.evict != nullptr;
    default:
      return false;
  }
}

absl::StatusOr<proto::PluginFunction> DescribeEntries(const WeirFunction& function) {
  if (!HasEntriesOfItsKind(function)) return Invalid("it lacks the entries of any known kind");
  proto::PluginFunction description;
  description.set_kind(static_cast<proto::PluginFunction::Kind>(function.kind));
  description.set_name(function.name);
  description.set_state_type(Printable(PluginText(function.state_type)));
  description.set_merges(function.merge != nullptr);
  description.set_retracts(function.retract != nullptr);
  if (function.kind != WEIR_SCALAR && function.kind != WEIR_AGGREGATE) return description;
  if (function.kind == WEIR_AGGREGATE && function.parameter_count == 0) {
    return Invalid("an aggregate takes at least one argument");
  }
  for (const char* const name : std::span(function.parameters, function.parameter_count)) {
    WEIR_ASSIGN_OR_RETURN(const Type type, PluginType(PluginText(name)));
    *description.add_parameters() = ToProto(type);
  }
  WEIR_ASSIGN_OR_RETURN(const Type result, PluginType(PluginText(function.result)));
  *description.mutable_result() = ToProto(result);
  return description;
}

template <typename T>
std::optional<T> ElfEntry(std::string_view file, uint64_t table, uint64_t index) {
  if (table > file.size() || index >= (file.size() - table) / sizeof(T)) return std::nullopt;
  T entry;
  std::memcpy(&entry, file.data() + table + index * sizeof(T), sizeof(T));
  return entry;
}

// GCC marks the static variables of inline functions and templates as unique, and the loader then
// gives all libraries one copy, however they are loaded. This makes them weak in the bytes of a
// `library`, so that two builds of a plug-in share none.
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

class Registrar final : public PluginHost {
 public:
  explicit Registrar(const proto::Plugin& plugin)
      : PluginHost("the plug-in " + plugin.file()), plugin_(plugin) {}

  // Loads from memory, which works even if the work folder is mounted noexec, and leaves no file.
  absl::StatusOr<PluginEntry> Map(std::string contents) {
    if (!contents.starts_with(ELFMAG)) return Invalid("{} is not a shared library", plugin_.file());
    WeakenUniqueSymbols(contents);
    const int file = memfd_create("weir-plugin", MFD_CLOEXEC);
    if (file < 0) return ErrnoStatus(errno, "cannot load a plug-in");
    const std::string path = fmt::format("/proc/self/fd/{}", file);
    void* handle = nullptr;
    if (write(file, contents.data(), contents.size()) != std::ssize(contents)) {
      Fail(Unavailable("there is no memory for {}", place()));
    }
    Enter([&] {
      handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle != nullptr) return;
      const std::string why = absl::StrReplaceAll(dlerror(), {{path + ": ", ""}});
      Fail(Invalid("{} cannot be loaded: {}", plugin_.file(), Printable(why)));
    });
    // On success the file stays open: the loader identifies libraries by path, so the descriptor
    // must not be reused.
    if (handle == nullptr) {
      close(file);
      return status();
    }
    if (void* const entry = dlsym(handle, "weir_plugin")) {
      return reinterpret_cast<PluginEntry>(entry);
    }
    return Invalid(
        "{} is not a plug-in: it lacks the symbol weir_plugin, which WEIR_PLUGIN defines",
        plugin_.file());
  }

  absl::Status Register(PluginEntry entry) {
    const WeirPlugin* found = nullptr;
    WEIR_RETURN_IF_ERROR(Enter([&] { found = entry(); }));
    if (found != nullptr && (found->abi_version < 1 || found->abi_version > WEIR_ABI_VERSION)) {
      return Invalid(
          "{} was built for version {} of the plug-in interface, and this release has version {}; "
          "build it against this release's SDK, or an earlier one",
          plugin_.file(), found->abi_version, WEIR_ABI_VERSION);
    }
    if (found == nullptr || found->size < kMinPluginBytes || found->register_functions == nullptr) {
      return Invalid("{} is not a plug-in: its weir_plugin gives no WeirPlugin", plugin_.file());
    }
    WEIR_RETURN_IF_ERROR(Enter([&] { found->register_functions(call()); }));

    library_.base = BaseOf(reinterpret_cast<const void*>(entry));
    for (const PluginFunction& function : library_.functions) {
      if (function.entries.kind == WEIR_SCALAR) RegisterScalar(plugin_.sha256(), function);
    }
    const std::lock_guard lock(TheLibraries().mutex);
    TheLibraries().libraries.emplace(plugin_.sha256(), std::move(library_));
    return absl::OkStatus();
  }

 private:
  void AddFunction(const WeirFunction& given) override {
    if (given.size < kMinFunctionBytes) return Blame(Invalid("a WeirFunction lacks its size"));
    // Entries that were added after the library was built stay null.
    WeirFunction entries = {};
    std::memcpy(&entries, &given, std::min(given.size, sizeof entries));
    const std::string_view name = PluginText(entries.name);
    if (const absl::Status fit = CheckPluginName(name); !fit.ok()) return Blame(fit);
    for (const PluginFunction& earlier : library_.functions) {
      if (earlier.description.name() == name) Blame(Invalid("it registers '{}' twice", name));
    }
    absl::StatusOr<proto::PluginFunction> description = DescribeEntries(entries);
    if (!description.ok()) return Blame(Annotate(description.status(), name));
    library_.functions.push_back({*std::move(description), entries});
  }

  const proto::Plugin& plugin_;
  LoadedLibrary library_;
};

}  // namespace

absl::Status LoadLibrary(const proto::Plugin& plugin, std::string_view contents) {
  const std::lock_guard lock(TheLibraries().loading);
  if (IsLibraryLoaded(plugin.sha256())) return absl::OkStatus();
  Registrar registrar(plugin);
  WEIR_ASSIGN_OR_RETURN(const PluginEntry entry, registrar.Map(std::string(contents)));
  return registrar.Register(entry);
}

absl::Status AdoptLibrary(const proto::Plugin& plugin, const WeirPlugin* (*entry)()) {
  const std::lock_guard lock(TheLibraries().loading);
  return IsLibraryLoaded(plugin.sha256()) ? absl::OkStatus() : Registrar(plugin).Register(entry);
}

bool IsLibraryLoaded(const std::string& sha256) { return TheLibraries().Find(sha256) != nullptr; }

bool LibraryHolds(const std::string& sha256, const void* address) {
  const LoadedLibrary* const library = TheLibraries().Find(sha256);
  return library != nullptr && BaseOf(address) == library->base;
}

const PluginFunction* FindPluginFunction(const std::string& sha256, std::string_view name) {
  const LoadedLibrary* const library = TheLibraries().Find(sha256);
  if (library == nullptr) return nullptr;
  for (const PluginFunction& function : library->functions) {
    if (function.description.name() == name) return &function;
  }
  return nullptr;
}

proto::PluginAnswer ListPluginFunctions(const std::string& sha256) {
  proto::PluginAnswer answer;
  for (const PluginFunction& function : TheLibraries().Find(sha256)->functions) {
    *answer.add_functions() = function.description;
  }
  return answer;
}

}  // namespace weir::operators

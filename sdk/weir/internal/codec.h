// State as bytes. Savepoints hold them, so neither the bytes nor the names of types ever change.
// Values of one type compare as their bytes do, which is what orders a MapState.
#pragma once

#include <bit>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "weir/values.h"

namespace weir::sdk::internal {

template <typename T>
concept Struct = requires(T value) { value.Fields(); };
template <typename T>
concept Tuple = IsA<T, std::tuple>::value || IsA<T, std::pair>::value;
template <typename T>
concept Map = IsA<T, std::map>::value || IsA<T, std::unordered_map>::value;
template <typename T>
concept Collection =
    Vector<T> || Map<T> || IsA<T, std::set>::value || IsA<T, std::unordered_set>::value;

template <typename T>
struct ElementOf {
  using Type = typename T::value_type;
};
template <Map T>
struct ElementOf<T> {
  using Type = std::pair<typename T::key_type, typename T::mapped_type>;
};

template <typename T>
std::string StoredTypeName();

template <typename T, size_t... kIndex>
std::string FieldTypeNames(std::index_sequence<kIndex...>) {
  std::string names;
  ((names += (kIndex == 0 ? "" : ", ") +
             StoredTypeName<std::remove_cvref_t<std::tuple_element_t<kIndex, T>>>()),
   ...);
  return "(" + names + ")";
}

template <typename T>
std::string StoredTypeName() {
  if constexpr (Struct<T>) {
    return StoredTypeName<decltype(std::declval<T&>().Fields())>();
  } else if constexpr (Tuple<T>) {
    return FieldTypeNames<T>(std::make_index_sequence<std::tuple_size_v<T>>());
  } else if constexpr (Optional<T>) {
    return "optional<" + StoredTypeName<typename T::value_type>() + ">";
  } else if constexpr (Collection<T>) {
    return "list<" + StoredTypeName<typename ElementOf<T>::Type>() + ">";
  } else if constexpr (std::is_enum_v<T>) {
    return StoredTypeName<std::underlying_type_t<T>>();
  } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    return (std::is_signed_v<T> ? "int" : "uint") + std::to_string(8 * sizeof(T));
  } else {
    static_assert(std::is_same_v<T, bool> || std::is_same_v<T, double> ||
                      std::is_same_v<T, std::string> || std::is_same_v<T, Bytes> ||
                      std::is_same_v<T, Timestamp> || std::is_same_v<T, Duration>,
                  "this type cannot be stored; weir/state.h lists those that can");
    return TypeName<T>();
  }
}

// Flipping it makes signed numbers sort as unsigned ones.
template <typename T>
constexpr uint64_t SignBit() {
  return std::is_signed_v<T> ? uint64_t{1} << (8 * sizeof(T) - 1) : 0;
}

template <typename T>
void Encode(const T& value, std::string& out) {
  if constexpr (Struct<T>) {
    Encode(const_cast<T&>(value).Fields(), out);  // One Fields() both reads and writes.
  } else if constexpr (Tuple<T>) {
    std::apply([&](const auto&... fields) { (Encode(fields, out), ...); }, value);
  } else if constexpr (Optional<T>) {
    Encode(value.has_value(), out);
    if (value) Encode(*value, out);
  } else if constexpr (Collection<T>) {
    for (const auto& element : value) {
      Encode(true, out);
      Encode<typename T::value_type>(element, out);
    }
    Encode(false, out);
  } else if constexpr (std::is_same_v<T, std::string>) {
    // Two zero bytes end the string, so a zero byte inside it is escaped as zero, one.
    for (const char byte : value) {
      out += byte;
      if (byte == 0) out += '\1';
    }
    out.append(2, '\0');
  } else if constexpr (std::is_same_v<T, Bytes>) {
    Encode(value.data, out);
  } else if constexpr (std::is_same_v<T, Timestamp>) {
    Encode(value.time_since_epoch(), out);
  } else if constexpr (std::is_same_v<T, Duration>) {
    Encode<int64_t>(value.count(), out);
  } else if constexpr (std::is_same_v<T, double>) {
    const auto bits = std::bit_cast<int64_t>(value);
    Encode<int64_t>(bits < 0 ? bits ^ std::numeric_limits<int64_t>::max() : bits, out);
  } else if constexpr (std::is_enum_v<T>) {
    Encode(static_cast<std::underlying_type_t<T>>(value), out);
  } else {
    const uint64_t bits = static_cast<uint64_t>(value) ^ SignBit<T>();
    for (size_t left = sizeof(T); left-- > 0;) out += static_cast<char>(bits >> (8 * left));
  }
}

inline std::string_view TakeBytes(std::string_view& in, size_t count) {
  if (count > in.size()) throw std::runtime_error("its stored state is not of the declared type");
  const std::string_view taken = in.substr(0, count);
  in.remove_prefix(count);
  return taken;
}

template <typename T>
T Take(std::string_view& in);

template <typename T>
void Decode(std::string_view& in, T& value) {
  if constexpr (Struct<T>) {
    std::apply([&](auto&... fields) { (Decode(in, fields), ...); }, value.Fields());
  } else if constexpr (Tuple<T>) {
    std::apply([&](auto&... fields) { (Decode(in, fields), ...); }, value);
  } else if constexpr (Optional<T>) {
    value = Take<bool>(in) ? T(Take<typename T::value_type>(in)) : T();
  } else if constexpr (Collection<T>) {
    value.clear();
    while (Take<bool>(in)) value.insert(value.end(), Take<typename ElementOf<T>::Type>(in));
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = TakeBytes(in, in.find('\0'));
    while (Take<uint16_t>(in) != 0) (value += '\0') += TakeBytes(in, in.find('\0'));
  } else if constexpr (std::is_same_v<T, Bytes>) {
    Decode(in, value.data);
  } else if constexpr (std::is_same_v<T, Timestamp> || std::is_same_v<T, Duration>) {
    value = T(Duration(Take<int64_t>(in)));
  } else if constexpr (std::is_same_v<T, double>) {
    const auto bits = Take<int64_t>(in);
    value = std::bit_cast<double>(bits < 0 ? bits ^ std::numeric_limits<int64_t>::max() : bits);
  } else if constexpr (std::is_enum_v<T>) {
    value = static_cast<T>(Take<std::underlying_type_t<T>>(in));
  } else {
    uint64_t bits = 0;
    for (const char byte : TakeBytes(in, sizeof(T))) bits = bits << 8 | static_cast<uint8_t>(byte);
    value = static_cast<T>(bits ^ SignBit<T>());
  }
}

template <typename T>
T Take(std::string_view& in) {
  T value{};
  Decode(in, value);
  return value;
}

template <typename T>
std::string Encoded(const T& value) {
  std::string bytes;
  Encode(value, bytes);
  return bytes;
}

// No bytes at all stand for T{}.
template <typename T>
T Decoded(WeirBytes bytes) {
  std::string_view in = ViewOf(bytes);
  return in.empty() ? T{} : Take<T>(in);
}

}  // namespace weir::sdk::internal

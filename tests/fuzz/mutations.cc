#include "tests/fuzz/mutations.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include <absl/strings/ascii.h>
#include <google/protobuf/descriptor.h>

#include "common/base/text.h"

namespace weir::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr auto kAwkwardIntegers = std::to_array<int64_t>(
    {0, 1, -1, 2, 3, 9, 38, 39, -40, 1000, 32'768, INT32_MAX, INT32_MIN, int64_t{1} << 32,
     253'402'300'800'000, int64_t{1} << 62, INT64_MAX, INT64_MIN});
constexpr auto kAwkwardFractions = std::to_array<std::string_view>(
    {"0.5", "1e308", "1e-320", "99999999999999999999999999999999999999",
     ".99999999999999999999999999999999999999"});

size_t IndexBelow(size_t size, Chance& chance) {
  return chance.Between(0, static_cast<int64_t>(size) - 1);
}

const auto& AnyOf(const auto& choices, Chance& chance) {
  return choices[IndexBelow(choices.size(), chance)];
}

enum class WordKind { kName, kNumber, kString, kOther };

WordKind KindOfWord(std::string_view word) {
  if (absl::ascii_isdigit(word[0])) return WordKind::kNumber;
  if (absl::ascii_isalpha(word[0]) || word[0] == '_') return WordKind::kName;
  return word[0] == '\'' ? WordKind::kString : WordKind::kOther;
}

// Each word keeps the spaces after it, so joining them gives `text` again.
std::vector<std::string> SplitWords(std::string_view text) {
  std::vector<std::string> words;
  while (!text.empty()) {
    const WordKind kind = KindOfWord(text);
    size_t end = 1;
    if (kind == WordKind::kString) {
      end = std::min(text.find('\'', 1), text.size() - 1) + 1;
    } else if (kind != WordKind::kOther) {
      const auto continues = [&](char c) {
        return absl::ascii_isdigit(c) || KindOfWord({&c, 1}) == kind;
      };
      while (end < text.size() && continues(text[end])) ++end;
    }
    end = std::min(text.find_first_not_of(' ', end), text.size());
    words.emplace_back(text.substr(0, end));
    text.remove_prefix(end);
  }
  return words;
}

void CollectMessages(Message& message, std::vector<Message*>& all) {
  all.push_back(&message);
  const auto& access = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  access.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr || field->is_map()) continue;
    if (!field->is_repeated()) CollectMessages(*access.MutableMessage(&message, field), all);
    for (int i = 0; field->is_repeated() && i < access.FieldSize(message, field); ++i) {
      CollectMessages(*access.MutableRepeatedMessage(&message, field, i), all);
    }
  }
}

void AddElement(Message& message, const FieldDescriptor* field, Chance& chance) {
  const auto& access = *message.GetReflection();
  const int size = access.FieldSize(message, field);
  if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT32) {
    access.AddInt32(&message, field, static_cast<int32_t>(AnyOf(kAwkwardIntegers, chance)));
  } else if (field->message_type() != nullptr && !field->is_map()) {
    Message& added = *access.AddMessage(&message, field);
    const auto copied = static_cast<int>(chance.Between(0, size));
    if (copied < size) added.CopyFrom(access.GetRepeatedMessage(message, field, copied));
  }
}

void SetField(Message& message, const FieldDescriptor* field, Chance& chance, ByteMutator bytes) {
  const auto& access = *message.GetReflection();
  const int64_t number = AnyOf(kAwkwardIntegers, chance);
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return access.SetInt32(&message, field, static_cast<int32_t>(number));
    case FieldDescriptor::CPPTYPE_INT64:
      return access.SetInt64(&message, field, number);
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return access.SetDouble(&message, field, static_cast<double>(number));
    case FieldDescriptor::CPPTYPE_BOOL:
      return access.SetBool(&message, field, chance.OneIn(2));
    case FieldDescriptor::CPPTYPE_ENUM:
      return access.SetEnumValue(
          &message, field, static_cast<int>(chance.Between(-1, field->enum_type()->value_count())));
    case FieldDescriptor::CPPTYPE_STRING:
      return access.SetString(&message, field, Printable(bytes(access.GetString(message, field))));
    case FieldDescriptor::CPPTYPE_MESSAGE:
      access.MutableMessage(&message, field);
      return;
    default:
      return;
  }
}

}  // namespace

WordMutator::WordMutator(const Inputs& samples) {
  for (const std::string& sample : samples) {
    if (!sample.empty()) samples_.push_back(SplitWords(sample));
  }
}

// Mostly of the same kind, and a name mostly from nearby, where it may mean something.
std::string WordMutator::Replacement(const std::string& word, const Words& neighbours,
                                     Chance& chance) const {
  const WordKind kind = KindOfWord(word);
  const std::string spaces = word.substr(word.find_last_not_of(' ') + 1);
  if (kind == WordKind::kNumber || chance.OneIn(10)) {
    if (chance.OneIn(5)) return std::string(AnyOf(kAwkwardFractions, chance)) + spaces;
    return std::to_string(AnyOf(kAwkwardIntegers, chance)) + spaces;
  }
  if (kind == WordKind::kString && chance.OneIn(4)) {
    return "'" + std::to_string(AnyOf(kAwkwardIntegers, chance)) + "' ";
  }
  constexpr int kTries = 20;
  for (int i = 0; i < kTries; ++i) {
    const std::string& other =
        AnyOf(chance.OneIn(3) ? neighbours : AnyOf(samples_, chance), chance);
    if (KindOfWord(other) == kind) return other.substr(0, other.find_last_not_of(' ') + 1) + spaces;
  }
  return word;
}

std::string WordMutator::Mutate(const std::string& text, Chance& chance, ByteMutator bytes) const {
  Words words = SplitWords(text);
  if (words.empty() || chance.OneIn(8)) return bytes(text);
  const size_t at = IndexBelow(words.size(), chance);
  const auto phrase_end = [&](const Words& of, size_t first) {
    return std::min<size_t>(first + chance.Between(1, 12), of.size());
  };
  const int64_t how = chance.Between(0, 9);
  if (how < 6) {
    words[at] = Replacement(words[at], words, chance);
  } else if (how == 6) {
    words[at] = bytes(words[at]);
  } else if (how == 7) {
    for (size_t i = at, end = phrase_end(words, at); i < end; ++i) words[i].clear();
  } else {
    // A phrase that starts with the same word is likely to fit here.
    const Words& donor = chance.OneIn(3) ? words : AnyOf(samples_, chance);
    size_t first = IndexBelow(donor.size(), chance);
    for (size_t i = 0; i < donor.size() && donor[first] != words[at]; ++i) {
      first = (first + 1) % donor.size();
    }
    std::string phrase;
    for (size_t i = first, end = phrase_end(donor, first); i < end; ++i) phrase += donor[i];
    words[at] = how == 8 ? phrase : phrase + words[at];
  }
  std::string edited;
  for (const std::string& word : words) edited += word;
  return edited;
}

void MutateMessage(Message& message, Chance& chance, ByteMutator bytes) {
  std::vector<Message*> all;
  CollectMessages(message, all);
  Message& part = *AnyOf(all, chance);
  const int fields = part.GetDescriptor()->field_count();
  if (fields == 0) return;
  const FieldDescriptor* field =
      part.GetDescriptor()->field(static_cast<int>(IndexBelow(fields, chance)));
  if (chance.OneIn(4)) {
    part.GetReflection()->ClearField(&part, field);
  } else if (field->is_repeated()) {
    AddElement(part, field, chance);
  } else {
    SetField(part, field, chance, bytes);
  }
}

}  // namespace weir::fuzz

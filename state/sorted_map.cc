#include "state/sorted_map.h"

#include <algorithm>
#include <utility>

#include <absl/container/inlined_vector.h>

namespace weir::state {
namespace {

// A page is this header, the entries in order, and a four-byte offset for each entry. An entry is
// the key's size as a varint, the key and the value. In an inner page, the value is a child's page
// number and the key is that child's lower bound; the first key is unused. Pages are never empty.
// They are split, but never merged.
struct PageHeader {
  uint32_t last_number;  // In the root: the number of the newest page.
  uint16_t count;
  uint16_t level;  // Zero for a leaf.
};

constexpr size_t kPageBytes = 2048;
constexpr size_t kOffsetBytes = sizeof(uint32_t);

uint32_t LoadNumber(const char* at) { return LoadWord<uint32_t>(at); }
void StoreNumber(char* at, size_t number) { StoreWord(at, static_cast<uint32_t>(number)); }

// Keys mostly differ within their first eight bytes.
int CompareKeys(std::string_view left, std::string_view right) {
  if (std::min(left.size(), right.size()) >= sizeof(uint64_t)) {
    const uint64_t left_prefix = __builtin_bswap64(LoadWord<uint64_t>(left.data()));
    const uint64_t right_prefix = __builtin_bswap64(LoadWord<uint64_t>(right.data()));
    if (left_prefix != right_prefix) return left_prefix < right_prefix ? -1 : 1;
  }
  return left.compare(right);
}

struct PageEntry {
  std::string_view key;
  std::string_view value;
};

class PageView {
 public:
  explicit PageView(const StateRecord& record) : header_(record.Read<PageHeader>()) {
    if (record.empty()) return;
    data_ = record.data();
    end_ = record.size() - header_.count * kOffsetBytes;
  }

  int count() const { return header_.count; }
  bool is_leaf() const { return header_.level == 0; }
  bool overfull() const { return end_ > kPageBytes && count() >= (is_leaf() ? 2 : 4); }

  // Where an entry starts; with count(), where the last ends.
  size_t offset(int index) const {
    return index == count() ? end_ : LoadNumber(data_ + end_ + index * kOffsetBytes);
  }

  PageEntry at(int index) const {
    const size_t start = offset(index);
    ByteReader in({data_ + start, offset(index + 1) - start});
    const std::string_view key = in.ReadSized();
    return {key, in.rest()};
  }

  // The first index from `low` whose key is above `key`, or with `inclusive` not below it.
  int Bound(std::string_view key, bool inclusive, int low = 0) const {
    for (int high = count(); low < high;) {
      const int middle = (low + high) / 2;
      const int order = CompareKeys(at(middle).key, key);
      if (order < 0 || (order == 0 && !inclusive)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  bool EndsBefore(std::string_view key) const {
    return count() == 0 || CompareKeys(at(count() - 1).key, key) < 0;
  }

  int ChildFor(std::string_view key) const {
    return (EndsBefore(key) ? count() : Bound(key, /*inclusive=*/false, 1)) - 1;
  }

 private:
  PageHeader header_;
  const char* data_ = nullptr;
  size_t end_ = sizeof(PageHeader);
};

size_t EntryBytes(std::string_view key, std::string_view value) {
  size_t bytes = 1 + key.size() + value.size();
  for (size_t rest = key.size(); rest >= 0x80; rest >>= 7) ++bytes;
  return bytes;
}

bool HasRoom(const StateRecord& page, std::string_view key, std::string_view value) {
  return page.size() + EntryBytes(key, value) + kOffsetBytes <= kPageBytes;
}

void InsertEntry(StateRecord& page, int index, std::string_view key, std::string_view value) {
  const int count = page.Edit<PageHeader>().count;
  const PageView view(page);
  const size_t start = view.offset(index);
  const size_t end = view.offset(count);
  const size_t added = EntryBytes(key, value);
  char* const data = page.Resize(page.size() + added + kOffsetBytes);
  char* const offsets = data + end + added;
  std::memmove(data + start + added, data + start, end - start + count * kOffsetBytes);
  for (int i = count; i > index; --i) {
    StoreNumber(offsets + i * kOffsetBytes, LoadNumber(offsets + (i - 1) * kOffsetBytes) + added);
  }
  StoreNumber(offsets + index * kOffsetBytes, start);

  char* out = data + start;
  size_t rest = key.size();
  for (; rest >= 0x80; rest >>= 7) *out++ = static_cast<char>(rest | 0x80);
  *out++ = static_cast<char>(rest);
  CopyBytes(key, out);
  CopyBytes(value, out + key.size());
  ++page.Edit<PageHeader>().count;
}

// Removes entries [from, to), but leaves the header of a page that has none left.
void RemoveEntries(StateRecord& page, int from, int to) {
  const PageView view(page);
  const int count = view.count();
  const size_t start = view.offset(from);
  const size_t removed = view.offset(to) - start;
  const size_t end = view.offset(count) - removed;
  char* const data = page.Edit();
  std::memmove(data + start, data + start + removed, page.size() - start - removed);
  for (int i = to; i < count; ++i) {
    StoreNumber(data + end + (i - to + from) * kOffsetBytes,
                LoadNumber(data + end + i * kOffsetBytes) - removed);
  }
  page.Edit<PageHeader>().count = static_cast<uint16_t>(count - (to - from));
  page.Resize(end + (count - (to - from)) * kOffsetBytes);
}

void RemoveEntry(StateRecord& page, int index) {
  if (PageView(page).count() == 1) return page.Clear();
  RemoveEntries(page, index, index + 1);
}

void CopyPage(const StateRecord& from, StateRecord& to) {
  std::memcpy(to.Resize(from.size()), from.data(), from.size());
}

}  // namespace

SortedMap::Cursor::Cursor(SortedMap* map, StateRecord leaf, int index)
    : map_(map), leaf_(std::move(leaf)), index_(index) {
  const PageEntry entry = PageView(leaf_).at(index_);
  key_ = entry.key;
  value_ = entry.value;
}

void SortedMap::Cursor::Load() {
  const PageView view(leaf_);
  if (index_ < view.count()) {
    const PageEntry entry = view.at(index_);
    key_ = entry.key;
    value_ = entry.value;
  } else if (leaf_.data() == map_->root_.data()) {
    leaf_ = {};
  } else {
    *this = map_->After(view.at(index_ - 1).key);
  }
}

void SortedMap::Cursor::Next() {
  ++index_;
  Load();
}

void SortedMap::Cursor::Erase() {
  if (PageView(leaf_).count() > 1) {
    RemoveEntry(leaf_, index_);
    return Load();
  }
  const absl::InlinedVector<char, 64> key(key_.begin(), key_.end());
  map_->Erase({key.data(), key.size()});
  *this = map_->From({key.data(), key.size()});
}

StateRecord SortedMap::ChildOf(const StateRecord& page, int index) {
  StateRecord child =
      table_.Open(key_, {space_, LoadNumber(PageView(page).at(index).value.data())});
  if (child.empty()) table_.Fail(Damaged("a page of stored state is missing"));
  return child;
}

StateRecord SortedMap::NewPage(uint32_t& number, size_t expected_bytes) {
  while (true) {
    number = ++root_.Edit<PageHeader>().last_number;  // It may wrap.
    StateRecord page = table_.Open(key_, {space_, number}, expected_bytes);
    if (page.empty()) return page;
  }
}

SortedMap::Cursor SortedMap::Forward(const StateRecord& page, std::string_view key,
                                     bool inclusive) {
  const PageView view(page);
  if (view.is_leaf()) {
    const int index = key.empty() && inclusive ? 0 : view.Bound(key, inclusive);
    return index < view.count() ? Cursor(this, page, index) : Cursor();
  }
  for (int index = view.ChildFor(key); index < view.count(); ++index) {
    if (Cursor found = Forward(ChildOf(page, index), key, inclusive)) return found;
  }
  return {};
}

SortedMap::Cursor SortedMap::Backward(const StateRecord& page,
                                      std::optional<std::string_view> key) {
  const PageView view(page);
  int index =
      (key ? view.Bound(*key, /*inclusive=*/true, view.is_leaf() ? 0 : 1) : view.count()) - 1;
  if (view.is_leaf()) return index >= 0 ? Cursor(this, page, index) : Cursor();
  for (; index >= 0; --index) {
    if (Cursor found = Backward(ChildOf(page, index), key)) return found;
  }
  return {};
}

SortedMap::Cursor SortedMap::Find(std::string_view key) {
  Cursor found = From(key);
  return found && found.key() == key ? found : Cursor();
}

// Returns whether the entry is the last under `page`.
bool SortedMap::PutUnder(StateRecord& page, std::string_view key, std::string_view value) {
  const PageView view(page);
  if (view.is_leaf()) {
    const bool last = view.EndsBefore(key);
    const int index = last ? view.count() : view.Bound(key, /*inclusive=*/true);
    if (!last && view.at(index).key == key) RemoveEntries(page, index, index + 1);
    InsertEntry(page, index, key, value);
    return last;
  }
  const int index = view.ChildFor(key);
  StateRecord child = ChildOf(page, index);
  const bool rightmost = index == view.count() - 1;
  if (rightmost && !HasRoom(child, key, value) && PageView(child).is_leaf() &&
      PageView(child).EndsBefore(key)) {
    BeginLeaf(page, key, value);
    return true;
  }
  const bool last = PutUnder(child, key, value) && rightmost;
  if (PageView(child).overfull()) Split(page, index, child, last);
  return last;
}

// When appending, start a new leaf instead of splitting, so that pages stay full.
void SortedMap::BeginLeaf(StateRecord& parent, std::string_view key, std::string_view value) {
  uint32_t number = 0;
  StateRecord leaf = NewPage(number, value.size() < kPageBytes / 2 ? kPageBytes : 0);
  InsertEntry(leaf, 0, key, value);
  InsertEntry(parent, PageView(parent).count(), key, BytesOfNumbers(number));
}

void SortedMap::Split(StateRecord& parent, int index, StateRecord& child, bool appending) {
  uint32_t number = 0;
  StateRecord sibling = NewPage(number);
  const int count = PageView(child).count();
  const int kept = appending ? count - 1 : count / 2;
  CopyPage(child, sibling);
  RemoveEntries(sibling, 0, kept);
  RemoveEntries(child, kept, count);
  InsertEntry(parent, index + 1, PageView(sibling).at(0).key, BytesOfNumbers(number));
}

void SortedMap::Put(std::string_view key, std::string_view value) {
  if (root_.empty()) {
    root_ =
        table_.Open(key_, {space_, 0}, sizeof(PageHeader) + EntryBytes(key, value) + kOffsetBytes);
  }
  const bool last = PutUnder(root_, key, value);
  if (!PageView(root_).overfull()) return;
  uint32_t number = 0;
  StateRecord child = NewPage(number);
  CopyPage(root_, child);
  RemoveEntries(root_, 0, PageView(root_).count());
  ++root_.Edit<PageHeader>().level;
  InsertEntry(root_, 0, {}, BytesOfNumbers(number));
  Split(root_, 0, child, last);
}

int64_t SortedMap::Append(std::string_view prefix, std::string_view value) {
  absl::InlinedVector<char, 32> bytes(prefix.size() + sizeof(int64_t));
  const std::string_view key(bytes.data(), bytes.size());
  CopyBytes(prefix, bytes.data());
  const auto number_key = [&](int64_t number) {
    CopyBytes(SortableNumber(number).view(), bytes.data() + prefix.size());
  };
  number_key(INT64_MAX);
  int64_t number = 0;
  if (Cursor last = prefix.empty() ? Last() : Before(key); last && last.key().starts_with(prefix)) {
    number = SortableNumber::At(last.key().substr(prefix.size())) + 1;
    number_key(number);
    // Without a prefix, the entry is the last of all, so no other page can be meant for it.
    if (prefix.empty() && HasRoom(last.leaf_, key, value)) {
      InsertEntry(last.leaf_, last.index_ + 1, key, value);
      return number;
    }
  }
  number_key(number);
  Put(key, value);
  return number;
}

void SortedMap::EraseUnder(StateRecord& page, std::string_view key) {
  const PageView view(page);
  if (view.is_leaf()) {
    const int index = view.Bound(key, /*inclusive=*/true);
    if (index < view.count() && view.at(index).key == key) RemoveEntry(page, index);
    return;
  }
  const int index = view.ChildFor(key);
  StateRecord child = ChildOf(page, index);
  EraseUnder(child, key);
  if (child.empty()) RemoveEntry(page, index);
}

int64_t SortedMap::Increment(std::string_view key) {
  if (Cursor entry = Find(key)) {
    const auto count = entry.Read<int64_t>();
    entry.Write(count + 1);
    return count;
  }
  Put(key, BytesOfNumbers(int64_t{1}));
  return 0;
}

int64_t SortedMap::Decrement(std::string_view key) {
  Cursor entry = Find(key);
  if (!entry) return 0;
  const auto count = entry.Read<int64_t>();
  if (count == 1) {
    entry.Erase();
  } else {
    entry.Write(count - 1);
  }
  return count;
}

void SortedMap::Erase(std::string_view key) {
  EraseUnder(root_, key);
  while (!PageView(root_).is_leaf() && PageView(root_).count() == 1) {
    const uint32_t last_number = root_.Read<PageHeader>().last_number;
    StateRecord child = ChildOf(root_, 0);
    CopyPage(child, root_);
    child.Clear();
    root_.Edit<PageHeader>().last_number = last_number;
  }
}

void SortedMap::ClearUnder(StateRecord& page) {
  const PageView view(page);
  for (int index = 0; !view.is_leaf() && index < view.count(); ++index) {
    StateRecord child = ChildOf(page, index);
    ClearUnder(child);
  }
  page.Clear();
}

void SortedMap::Clear() { ClearUnder(root_); }

}  // namespace weir::state

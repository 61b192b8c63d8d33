#pragma once

#include <vector>

#include "formats/text_decoder.h"

namespace weir::formats {

class JsonLayout final : public TextLayout {
 public:
  enum class Style {
    kLines,    // One record on each line.
    kObjects,  // One object after another, each over any number of lines.
    kArray,    // The file is an array of objects.
  };

  explicit JsonLayout(Style style = Style::kLines) : style_(style) {}

  // Returns Unavailable if the file is still too short to tell.
  absl::Status Detect(Chunk start, bool lines_may_be_arrays);

  // Fails only if a record is too long and is not on a line of its own, so it cannot be skipped.
  absl::StatusOr<Frames> Frame(Chunk chunk, size_t most_records, FramePosition& position,
                               std::vector<Record>& records) const override;

 private:
  Style style_;
};

}  // namespace weir::formats

// Reads SQL's expressions and types. Each function takes as many tokens as belong to it, and leaves
// the rest to its caller.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/data/type.h"
#include "planner/parser/tokens.h"

namespace weir::planner {

// Protobuf reads messages 100 deep, and each level of a stored expression takes two.
inline constexpr int kMaxExpressionDepth = 40;
inline constexpr int kMaxTypeDepth = 8;

struct OverClause;
struct Query;

// An expression as it was written, except that every operator and special form is a call of its
// entry in the table of functions: `a NOT BETWEEN b AND c` is not(and(>=(a, b), <=(a, c))).
struct Syntax {
  enum class Kind {
    kNull,
    kBoolean,
    kNumber,
    kString,
    kName,
    kStar,      // In count(*).
    kInterval,  // `text` is its unit, and the one argument how many.
    kCall,
    kSubquery,  // `text` is "exists", "scalar", or "in", whose one argument is what is looked for.
  };

  Kind kind = Kind::kNull;
  size_t place = 0;
  std::string text;  // A literal, a name, or a function's name in lower case.
  std::vector<Syntax> arguments;
  std::string qualifier;  // The `new` of new.price.
  Type type;              // What a cast casts to, or what RETURNING asks for.
  bool distinct = false;
  std::optional<bool> ignore_nulls;  // IGNORE NULLS or RESPECT NULLS.
  std::vector<Syntax> filter;        // An aggregate's condition, if it has one.
  std::shared_ptr<const OverClause> over;
  std::shared_ptr<const Query> query;

  // Of the tree from here down.
  int depth = 1;
  size_t weight = 0;
};

Syntax ParseExpression(TokenStream& tokens);

// The n of CHAR(n), VARBINARY(n) and their kin, which only a cast enforces.
struct TypeLength {
  std::optional<int> most;
  bool padded = false;
};

// A NOT NULL after the whole type is left to the caller.
Type ParseType(TokenStream& tokens, TypeLength* length = nullptr);

}  // namespace weir::planner

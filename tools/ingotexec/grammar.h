#pragma once

#include <optional>
#include <string>
#include <vector>

namespace ingot::tools {

/// trtexec's arguments: `--name` or `--name=value`. Reading a flag removes it, so what is left is unknown.
class FlagList {
 public:
  struct Flag {
    std::string name;
    std::optional<std::string> value;
  };

  FlagList() = default;
  explicit FlagList(const std::vector<std::string>& arguments);

  /// A switch. Unlike trtexec, `--fp16=false` and `--fp16=0` turn it off.
  bool take_switch(std::string_view name);
  /// Throws if the flag is repeated or has no value.
  std::optional<std::string> take(std::string_view name);
  /// A number of at least `least`.
  std::optional<double> take_number(std::string_view name, double least);
  std::optional<int> take_integer(std::string_view name, int least);
  /// Whether the flag was there, in any form and any number of times.
  bool discard(std::string_view name);
  /// For each `--profile=N`, the shape flags that follow it, in the order of N.
  std::vector<FlagList> take_profiles();

  const std::vector<Flag>& remaining() const { return flags_; }

 private:
  std::optional<Flag> take_once(std::string_view name);

  std::vector<Flag> flags_;
};

/// `name:value,name:value`. The cut is at the last colon, unless the name is in single quotes.
using NamedValues = std::vector<std::pair<std::string, std::string>>;
NamedValues parse_named_values(const std::string& text);

/// Gives each name the value of its own entry, or else that of a pattern with one `*`. An entry that matches no name
/// throws.
NamedValues resolve_names(const NamedValues& entries, const std::vector<std::string>& names);

}  // namespace ingot::tools

#include "grammar.h"

#include <algorithm>
#include <limits>

#include "common/text.h"

namespace ingot::tools {
namespace {

bool matches_pattern(std::string_view pattern, std::string_view name) {
  const std::size_t star = pattern.find('*');
  return star != std::string_view::npos && name.size() + 1 >= pattern.size() &&
         name.starts_with(pattern.substr(0, star)) && name.ends_with(pattern.substr(star + 1));
}

}  // namespace

FlagList::FlagList(const std::vector<std::string>& arguments) {
  for (const std::string& argument : arguments) {
    const std::size_t cut = argument.find('=');
    flags_.push_back({argument.substr(0, cut)});
    if (cut != std::string::npos) flags_.back().value = argument.substr(cut + 1);
  }
}

std::optional<FlagList::Flag> FlagList::take_once(std::string_view name) {
  const auto found = std::ranges::find(flags_, name, &Flag::name);
  if (found == flags_.end()) return std::nullopt;
  Flag flag = *found;
  flags_.erase(found);
  if (discard(name)) throw bad_argument("{} is given more than once", name);
  return flag;
}

bool FlagList::take_switch(std::string_view name) {
  const auto flag = take_once(name);
  if (!flag) return false;
  const std::string value = lower_case(flag->value.value_or(""));
  return value != "false" && value != "0";
}

std::optional<std::string> FlagList::take(std::string_view name) {
  const auto flag = take_once(name);
  if (!flag) return std::nullopt;
  if (flag->value.value_or("").empty()) {
    throw bad_argument("{} needs a value", name).hint(fmt::format("write {}=VALUE, without spaces", name));
  }
  return flag->value;
}

std::optional<double> FlagList::take_number(std::string_view name, double least) {
  const auto text = take(name);
  if (!text) return std::nullopt;
  try {
    const double number = parse_number(*text);
    if (number < least) throw bad_argument("{} is below {}", *text, least);
    return number;
  } catch (Error& error) {
    throw error.during(fmt::format("reading {}", name));
  }
}

std::optional<int> FlagList::take_integer(std::string_view name, int least) {
  const auto number = take_number(name, least);
  if (!number) return std::nullopt;
  if (*number > std::numeric_limits<int>::max() || *number != static_cast<int>(*number)) {
    throw bad_argument("{} takes a whole number, not {}", name, *number);
  }
  return static_cast<int>(*number);
}

bool FlagList::discard(std::string_view name) {
  return std::erase_if(flags_, [&](const Flag& flag) { return flag.name == name; }) > 0;
}

std::vector<FlagList> FlagList::take_profiles() {
  const auto count = std::ranges::count(flags_, "--profile", &Flag::name);
  std::vector<FlagList> profiles(count);
  std::vector<Flag> others;
  FlagList* open = nullptr;
  for (const Flag& flag : flags_) {
    if (flag.name == "--profile") {
      const std::int64_t index = parse_integer(flag.value.value_or(""));
      if (index < 0 || index >= count) throw bad_argument("profiles are numbered from 0 without gaps, not {}", index);
      open = &profiles[index];
    } else if (open && (flag.name == "--minShapes" || flag.name == "--optShapes" || flag.name == "--maxShapes")) {
      open->flags_.push_back(flag);
    } else {
      others.push_back(flag);
    }
  }
  flags_ = others;
  for (std::size_t i = 0; i < profiles.size(); ++i) {
    if (profiles[i].flags_.empty()) throw bad_argument("no shapes follow --profile={}", i);
  }
  return profiles;
}

NamedValues parse_named_values(const std::string& text) {
  NamedValues entries;
  for (const std::string& item : split(text, ',')) {
    const auto quotes = std::ranges::count(item, '\'');
    const std::size_t last_quote = item.rfind('\''), colon = item.rfind(':');
    if (quotes == 2 && item[0] == '\'' && last_quote + 2 < item.size()) {
      entries.emplace_back(item.substr(1, last_quote - 1), item.substr(last_quote + 2));
    } else if (quotes == 0 && colon != std::string::npos && colon > 0) {
      entries.emplace_back(item.substr(0, colon), item.substr(colon + 1));
    } else {
      throw bad_argument("\"{}\" is neither name:value nor 'name':value", item);
    }
  }
  return entries;
}

NamedValues resolve_names(const NamedValues& entries, const std::vector<std::string>& names) {
  for (const auto& entry : entries) {
    const auto fits = [&](const std::string& name) {
      return entry.first == name || matches_pattern(entry.first, name);
    };
    if (std::ranges::none_of(names, fits)) {
      throw bad_argument("the model has no input '{}'", entry.first).hint("its inputs are " + joined(names));
    }
  }
  NamedValues resolved;
  for (const std::string& name : names) {
    auto found = std::ranges::find(entries, name, &NamedValues::value_type::first);
    if (found == entries.end()) {
      found = std::ranges::find_if(entries, [&](const auto& entry) { return matches_pattern(entry.first, name); });
    }
    if (found != entries.end()) resolved.emplace_back(name, found->second);
  }
  return resolved;
}

}  // namespace ingot::tools

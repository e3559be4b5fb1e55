#include "common/table.h"

#include <algorithm>

#include "common/text.h"

namespace ingot::tools {

void Table::add(const std::vector<std::string>& cells) {
  auto& row = rows_.emplace_back();
  for (const std::string& cell : cells) row.push_back(printable(cell));
  row.resize(alignments_.size());
}

std::vector<std::string> Table::lines() const {
  std::vector<std::size_t> widths(alignments_.size());
  for (const auto& row : rows_) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::vector<std::string> lines;
  for (const auto& row : rows_) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      line += (alignments_[i] == '>' ? padding + row[i] : row[i] + padding) + "  ";
    }
    lines.push_back(line.substr(0, line.find_last_not_of(' ') + 1));
  }
  return lines;
}

void Table::print() const {
  for (const std::string& line : lines()) fmt::print("  {}\n", line);
}

}  // namespace ingot::tools

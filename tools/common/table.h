#pragma once

#include <string>
#include <vector>

namespace ingot::tools {

/// Text in aligned columns.
class Table {
 public:
  /// One character for each column: '<' aligns it left, '>' right.
  explicit Table(std::string alignments) : alignments_(std::move(alignments)) {}

  void add(const std::vector<std::string>& cells);
  std::vector<std::string> lines() const;
  /// To standard output, indented.
  void print() const;

 private:
  std::string alignments_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace ingot::tools

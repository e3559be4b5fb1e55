#include "runtime/cpu/program.h"

#include "runtime/cpu/elements.h"

namespace ingot::cpu {
namespace {

constexpr Index kSlotFloats = 1024;

Index row_stride(const Strided& access) { return access.strides[access.strides.size() - 2]; }

}  // namespace

/// Rows that differ in the last row axis only, so that every access has one stride for them.
struct Program::Tile {
  Frame frame;
  Index outer = 0;  // The position among the other row axes.
  Range rows;
  Range columns;
  Index stride = 0;  // Of the slots.
  float* slots = nullptr;

  float* slot(int index) const { return slots + index * kSlotFloats; }
};

Program::Program(const Step& step, const Setting& setting, bool keeps_columns)
    : kernels_(&setting.kernels), shape_(evaluate(step.shape, setting.bindings)), code_(step.program.size()) {
  std::vector<Dims*> strides;
  for (std::size_t i = 0; i < code_.size(); ++i) {
    const Instruction& instruction = step.program[i];
    Code& code = code_[i];
    code = {instruction.kind, instruction.operands, instruction.fn, instruction.combine,
            instruction.storage.value_or(Storage{})};
    if (code.kind == Instruction::Kind::kApply) code.kernel = pointwise_kernel(*kernels_, code.fn);
    if (instruction.count) code.number = static_cast<float>(instruction.count->evaluate(setting.bindings));
    if (instruction.view) {
      code.access = setting.bind(*instruction.view);
      strides.push_back(&code.access.strides);
    }
  }
  collapse(shape_, strides, keeps_columns ? 1 : 0);
  if (!keeps_columns) lengthen_rows(shape_, strides);
  rows_ = product_of(std::span(shape_).first(shape_.size() - 1));
  assign_slots();
}

bool Program::is_plain(const Strided& access) const {
  return access.dtype == DType::kFloat32 && (access.strides.back() == kFloatBytes || columns() == 1);
}

void Program::begin_at(int position) {
  code_[position] = {Instruction::Kind::kAnchor};
  assign_slots();
}

void Program::assign_slots() {
  const int size = static_cast<int>(code_.size());
  std::vector<int> last_use(size, -1);
  live_.clear();
  for (int i = size - 1; i >= 0; --i) {
    const Code& code = code_[i];
    const bool stores = code.kind == Instruction::Kind::kStore;
    if (!stores && last_use[i] < 0) continue;
    live_.insert(live_.begin(), i);
    for (const int operand : code.operands) last_use[operand] = std::max(last_use[operand], i);
    if (stores && code.combine == Combine::kReplace && is_plain(code.access)) {
      Code& source = code_[code.operands[0]];
      if (source.kind == Instruction::Kind::kApply) source.destination = i;
    }
  }

  std::vector<int> holders;
  for (const int i : live_) {
    const auto free = std::find_if(holders.begin(), holders.end(), [&](int holder) { return last_use[holder] < i; });
    code_[i].slot = static_cast<int>(free - holders.begin());
    (free == holders.end() ? holders.emplace_back() : *free) = i;
  }
  slots_ = static_cast<int>(holders.size());
}

Index Program::scratch_bytes() const {
  return slots_ * kSlotFloats * kFloatBytes + std::ssize(code_) * Index{sizeof(Operand)};
}

std::byte* Program::address(const Strided& access, const Tile& tile) const {
  return access.in(tile.frame) + offset_of(tile.outer, std::span(shape_).first(shape_.size() - 2), access.strides) +
         tile.rows.begin * row_stride(access) + tile.columns.begin * access.strides.back();
}

Operand Program::load(const Code& code, const Tile& tile) const {
  const Strided& access = code.access;
  const std::byte* from = address(access, tile);
  const Index stride = row_stride(access);
  if (is_plain(access)) return {reinterpret_cast<const float*>(from), stride / kFloatBytes};

  const bool uniform = access.strides.back() == 0;
  float* slot = tile.slot(code.slot);
  for (Index row = 0; row < (stride == 0 ? 1 : tile.rows.size()); ++row) {
    float* to = slot + row * tile.stride;
    read_floats(*kernels_, access.dtype, access.scale, from + row * stride, access.strides.back(),
                uniform ? 1 : tile.columns.size(), to);
    if (uniform) std::fill_n(to, kMaxLanes, float{*to});
  }
  return {slot, stride == 0 ? 0 : tile.stride, uniform ? 0 : -1};
}

Operand Program::round(const Code& code, const Operand& in, const Tile& tile) const {
  const DType dtype = code.storage.dtype;
  const float scale = dtype == DType::kInt8 ? code.storage.scale : 0;
  const Index count = in.mask == 0 ? kMaxLanes : tile.columns.size();
  std::uint16_t narrow[kSlotFloats];
  auto* bytes = reinterpret_cast<std::byte*>(narrow);
  for (Index row = 0; row < tile.rows.size(); ++row) {
    write_floats(*kernels_, dtype, scale, in.data + row * in.stride, count, bytes, size_of(dtype));
    read_floats(*kernels_, dtype, scale, bytes, size_of(dtype), count, tile.slot(code.slot) + row * tile.stride);
  }
  return {tile.slot(code.slot), tile.stride, in.mask};
}

void Program::store(const Code& code, const Operand& in, const Tile& tile) const {
  const Strided& access = code.access;
  std::byte* to = address(access, tile);
  const Index stride = row_stride(access);
  const Index count = tile.columns.size();
  const bool across = access.strides.back() == 0;
  if (code.combine != Combine::kReplace && (across || is_plain(access))) {
    return kernels_->accumulate(code.combine, in, tile.rows.size(), count, across, reinterpret_cast<float*>(to),
                                stride / kFloatBytes);
  }
  float* spare = tile.slot(code.slot);
  for (Index row = 0; row < tile.rows.size(); ++row, to += stride) {
    const float* from = in.data + row * in.stride;
    if (code.combine != Combine::kReplace) {
      read_floats(*kernels_, access.dtype, 0, to, access.strides.back(), count, spare);
      kernels_->accumulate(code.combine, {from, 0, in.mask}, 1, count, false, spare, 0);
      from = spare;
    } else if (in.mask == 0) {
      std::fill_n(spare, count, *from);
      from = spare;
    }
    write_floats(*kernels_, access.dtype, access.scale, from, count, to, access.strides.back());
  }
}

void Program::run(Frame frame, Range rows, Range columns, Operand anchor, std::byte* scratch) const {
  if (columns.size() <= 0) return;
  Tile tile{frame};
  tile.slots = reinterpret_cast<float*>(scratch);
  tile.stride = std::min(pad_to(columns.size(), kMaxLanes), kSlotFloats);
  auto* results = reinterpret_cast<Operand*>(tile.slot(slots_));
  const Range inner{0, shape_[shape_.size() - 2]};

  for (Index row = rows.begin; row < rows.end; row += tile.rows.size()) {
    tile.outer = row / inner.end;
    tile.rows = inner.from(row % inner.end, std::min(rows.end - row, kSlotFloats / tile.stride));
    for (Index column = columns.begin; column < columns.end; column += tile.stride) {
      tile.columns = columns.from(column, tile.stride);
      for (const int i : live_) {
        const Code& code = code_[i];
        switch (code.kind) {
          case Instruction::Kind::kAnchor:
            results[i] = {anchor.data + (row - rows.begin) * anchor.stride + (column - columns.begin), anchor.stride};
            break;
          case Instruction::Kind::kLoad:
            results[i] = load(code, tile);
            break;
          case Instruction::Kind::kCount:
            std::fill_n(tile.slot(code.slot), kMaxLanes, code.number);
            results[i] = {tile.slot(code.slot), 0, 0};
            break;
          case Instruction::Kind::kRound:
            results[i] = round(code, results[code.operands[0]], tile);
            break;
          case Instruction::Kind::kStore:
            if (code_[code.operands[0]].destination != i) store(code, results[code.operands[0]], tile);
            break;
          case Instruction::Kind::kApply: {
            Operand operands[3];
            for (std::size_t k = 0; k < code.operands.size(); ++k) operands[k] = results[code.operands[k]];
            float* out = tile.slot(code.slot);
            Index stride = tile.stride;
            if (code.destination >= 0) {
              out = reinterpret_cast<float*>(address(code_[code.destination].access, tile));
              stride = row_stride(code_[code.destination].access) / kFloatBytes;
            }
            code.kernel(operands, tile.rows.size(), tile.columns.size(), out, stride);
            results[i] = {out, stride};
            break;
          }
        }
      }
    }
  }
}

}  // namespace ingot::cpu

#include "runtime/cuda/schedule.h"

#include <algorithm>
#include <functional>

#include "base/error.h"
#include "runtime/arena.h"

namespace ingot::cuda {
namespace {

/// Kernels that need more than this fill the GPU alone, so overlap is not worth memory.
constexpr std::uint64_t kLargeArenaBytes = std::uint64_t{256} << 20;
/// Ancestry takes a bit for each pair of steps. Longer plans run in order.
constexpr int kMostStepsInDag = 16384;

std::vector<Step> sized_steps(const Plan& plan, const Bindings& bindings) {
  constexpr std::array<std::int64_t, 3> kLargestGrid{0x7fffffff, 0xffff, 0xffff};
  std::vector<Step> steps;
  for (const Launch& launch : plan.launches) {
    const Dims grid = evaluate(launch.grid, bindings);
    if (std::ranges::count(grid, 0) > 0) continue;
    Step& step = steps.emplace_back(Step{&launch});
    for (int axis = 0; axis < 3; ++axis) {
      if (grid[axis] < 0 || grid[axis] > kLargestGrid[axis] || grid[0] % launch.cluster != 0) {
        throw error(ErrorCode::kUnsupported, "these shapes need a grid of {} blocks for kernel '{}', which no GPU runs",
                    grid, plan.kernels[launch.kernel].entry)
            .hint("use smaller inputs or a smaller batch");
      }
      step.grid[axis] = static_cast<unsigned>(grid[axis]);
    }
  }
  return steps;
}

/// The accesses to one buffer so far.
struct BufferHistory {
  struct Access {
    int step;
    int part;
  };
  /// Since the last write of the whole, and including it. Every earlier access is behind one of these.
  std::vector<Access> writes, reads;
  /// Steps that use the buffer without following another that does.
  std::vector<int> first_users;
  ArenaRequest lifetime;

  void record(const Address& address, bool written, int step, std::vector<int>& after) {
    if (lifetime.last_step < 0) lifetime.first_step = step;
    lifetime.last_step = step;
    const std::size_t known = after.size();
    const auto follow = [&](const std::vector<Access>& accesses) {
      for (const Access& access : accesses) {
        const bool overlaps = access.part == 0 || address.part == 0 || access.part == address.part;
        if (overlaps && access.step != step) after.push_back(access.step);
      }
    };
    follow(writes);
    if (written) follow(reads);
    if (after.size() == known) first_users.push_back(step);
    if (written && address.part == 0) {
      writes.clear();
      reads.clear();
    }
    (written ? writes : reads).push_back({step, address.part});
  }

  std::vector<int> last_users() const {
    std::vector<int> steps;
    for (const Access& access : writes) steps.push_back(access.step);
    for (const Access& access : reads) steps.push_back(access.step);
    return steps;
  }
};

std::vector<BufferHistory> order_by_accesses(const Plan& plan, std::vector<Step>& steps) {
  std::vector<BufferHistory> histories(plan.buffers.size());
  for (int index = 0; index < std::ssize(steps); ++index) {
    Step& step = steps[index];
    const auto record = [&](const Address& address) {
      const Buffer::Kind kind = plan.buffers[address.buffer].kind;
      if (kind == Buffer::Kind::kWeight) return;
      histories[address.buffer].record(address, address.written || kind == Buffer::Kind::kCounters, index, step.after);
    };
    for (const TensorMap& map : step.launch->maps) record(map.base);
    for (const Address& address : step.launch->pointers) record(address);
  }
  return histories;
}

/// Which steps run before which. Making it drops the edges that others imply.
class Ancestry {
 public:
  explicit Ancestry(std::vector<Step>& steps) : words_((steps.size() + 63) / 64) {
    const int count = static_cast<int>(steps.size());
    if (count > kMostStepsInDag) {
      for (int step = 1; step < count; ++step) steps[step].after = {step - 1};
      return;
    }
    bits_.resize(words_ * count);
    for (int step = 0; step < count; ++step) {
      std::vector<int> candidates = std::move(steps[step].after);
      std::ranges::sort(candidates, std::greater{});
      steps[step].after.clear();
      for (const int earlier : candidates) {
        if (precedes(earlier, step)) continue;
        steps[step].after.push_back(earlier);
        for (std::size_t word = 0; word < words_; ++word) bits_[step * words_ + word] |= bits_[earlier * words_ + word];
        bits_[step * words_ + earlier / 64] |= std::uint64_t{1} << (earlier % 64);
      }
    }
  }

  bool precedes(int earlier, int later) const {
    if (bits_.empty()) return earlier < later;
    return ((bits_[later * words_ + earlier / 64] >> (earlier % 64)) & 1) != 0;
  }

 private:
  std::size_t words_;
  std::vector<std::uint64_t> bits_;
};

}  // namespace

Schedule make_schedule(const Plan& plan, const Bindings& bindings, std::uint64_t roomy_bytes) {
  Schedule schedule{bindings, sized_steps(plan, bindings)};
  const std::vector<BufferHistory> histories = order_by_accesses(plan, schedule.steps);
  const Ancestry ancestry(schedule.steps);

  std::vector<ArenaRequest> requests(plan.buffers.size());
  std::vector<std::vector<int>> last_users(plan.buffers.size());
  for (std::size_t index = 0; index < plan.buffers.size(); ++index) {
    schedule.buffer_bytes.push_back(std::max<std::int64_t>(0, plan.buffers[index].bytes.evaluate(bindings)));
    if (plan.buffers[index].kind != Buffer::Kind::kArena) continue;
    requests[index] = histories[index].lifetime;
    requests[index].bytes = schedule.buffer_bytes.back();
    last_users[index] = histories[index].last_users();
  }

  const auto already_ordered = [&](int earlier, int later) {
    return std::ranges::all_of(histories[later].first_users, [&](int first) {
      return std::ranges::all_of(last_users[earlier], [&](int last) { return ancestry.precedes(last, first); });
    });
  };
  ArenaLayout layout = lay_out_arena(requests, {.may_reuse = already_ordered});
  if (layout.bytes > std::min(roomy_bytes, kLargeArenaBytes)) {
    ArenaLayout tight = lay_out_arena(requests, {.prefer_recent = false});
    if (tight.bytes < layout.bytes) {
      layout = std::move(tight);
      for (std::size_t later = 0; later < requests.size(); ++later) {
        for (const int earlier : layout.previous_holders[later]) {
          for (const int first : histories[later].first_users) {
            std::vector<int>& after = schedule.steps[first].after;
            after.insert(after.end(), last_users[earlier].begin(), last_users[earlier].end());
          }
        }
      }
      const Ancestry reduced(schedule.steps);
    }
  }
  schedule.arena_offsets = std::move(layout.offsets);
  schedule.arena_bytes = layout.bytes;
  schedule.largest_buffer = layout.largest;
  return schedule;
}

std::vector<int> layer_ends(const Schedule& schedule) {
  const std::vector<Step>& steps = schedule.steps;
  std::vector<int> ends;
  for (int end = 1; end <= std::ssize(steps); ++end) {
    if (end == std::ssize(steps) || steps[end].launch->layer != steps[end - 1].launch->layer) ends.push_back(end);
  }
  return ends;
}

std::uint64_t weight_bytes(const Plan& plan) {
  std::uint64_t bytes = 0;
  for (const Buffer& buffer : plan.buffers) {
    if (buffer.kind == Buffer::Kind::kWeight) bytes += padded_buffer_bytes(buffer.bytes.constant());
  }
  return bytes;
}

std::uint64_t least_working_bytes(const Plan& plan, const Bindings& bindings) {
  const Schedule schedule = make_schedule(plan, bindings, 0);
  std::uint64_t bytes = schedule.arena_bytes;
  for (std::size_t index = 0; index < plan.buffers.size(); ++index) {
    if (plan.buffers[index].kind == Buffer::Kind::kCounters) bytes += padded_buffer_bytes(schedule.buffer_bytes[index]);
  }
  return bytes;
}

}  // namespace ingot::cuda

#include "runtime/arena.h"

#include <algorithm>
#include <list>
#include <map>
#include <optional>

#include "base/error.h"

namespace ingot {
namespace {

/// Bounds on the search for a gap, which keep the sweep near linear however wide the graph is.
constexpr int kMostGapsTried = 64;
constexpr int kMostSegmentsInGap = 64;
/// A small tensor in a much larger gap would spoil it for the next large one.
constexpr std::uint64_t kLoosestRecentFit = 4;

class ArenaSweep {
 public:
  explicit ArenaSweep(const ArenaOptions& options) : options_(options) {}

  std::uint64_t top() const { return top_; }

  std::uint64_t take(int request, std::uint64_t bytes, std::vector<int>& previous_holders) {
    const std::uint64_t begin = find_place(request, bytes);
    const std::uint64_t end = begin + bytes;
    for (auto at = segments_.lower_bound(begin); at != segments_.end() && at->first < end; at = segments_.erase(at)) {
      const Segment& segment = at->second;
      previous_holders.push_back(segment.holder);
      if (segment.end > end) {
        **segment.freed = end;
        segments_.emplace(end, segment);
      } else {
        freed_.erase(*segment.freed);
      }
    }
    segments_.emplace(begin, Segment{end, request, std::nullopt});
    top_ = std::max(top_, end);
    return begin;
  }

  void release(std::uint64_t offset) { segments_.at(offset).freed = freed_.insert(freed_.begin(), offset); }

 private:
  struct Segment {
    std::uint64_t end;
    int holder;                                               ///< The last one, if it is free.
    std::optional<std::list<std::uint64_t>::iterator> freed;  ///< Its entry in `freed_`.
  };
  using Segments = std::map<std::uint64_t, Segment>;

  bool is_open(const Segment& segment, int request) const {
    return segment.freed && (!options_.may_reuse || options_.may_reuse(segment.holder, request));
  }

  /// Where the run of open segments that ends just before `at` begins, going back no further than `enough`.
  std::uint64_t open_before(Segments::const_iterator at, int request, std::uint64_t enough = 0) const {
    std::uint64_t begin = at == segments_.end() ? top_ : at->first;
    for (int i = 0; i < kMostSegmentsInGap && begin > enough && is_open((--at)->second, request); ++i) {
      begin = at->first;
    }
    return begin;
  }

  std::uint64_t open_from(Segments::const_iterator at, int request) const {
    std::uint64_t end = at->first;
    for (int i = 0; i < kMostSegmentsInGap && at != segments_.end() && is_open(at->second, request); ++i, ++at) {
      end = at->second.end;
    }
    return end;
  }

  std::uint64_t find_place(int request, std::uint64_t bytes) const {
    std::optional<std::uint64_t> best;
    std::uint64_t best_gap = 0;
    int tried = 0;
    for (const std::uint64_t offset : freed_) {
      if (++tried > kMostGapsTried) break;
      const auto seed = segments_.find(offset);
      const std::uint64_t end = open_from(seed, request);
      if (end == offset) continue;
      const std::uint64_t begin = open_before(seed, request);
      const std::uint64_t gap = end - begin;
      if (gap < bytes) continue;
      if (options_.prefer_recent && gap / kLoosestRecentFit <= bytes) return open_before(seed, request, end - bytes);
      if (!best || gap < best_gap) {
        best = begin;
        best_gap = gap;
      }
    }
    return best ? *best : open_before(segments_.end(), request);
  }

  const ArenaOptions& options_;
  Segments segments_;               ///< By offset. They tile the arena.
  std::list<std::uint64_t> freed_;  ///< Offsets of free segments, the most recently freed first.
  std::uint64_t top_ = 0;
};

}  // namespace

ArenaLayout lay_out_arena(const std::vector<ArenaRequest>& requests, const ArenaOptions& options) {
  constexpr std::uint64_t kMostBytes = std::uint64_t{1} << 62;
  std::vector<int> starts;
  for (int i = 0; i < static_cast<int>(requests.size()); ++i) {
    if (requests[i].bytes > 0 && requests[i].first_step <= requests[i].last_step) starts.push_back(i);
  }
  std::vector<int> ends = starts;
  std::ranges::stable_sort(starts, [&](int a, int b) {
    return std::pair(requests[a].first_step, requests[b].bytes) < std::pair(requests[b].first_step, requests[a].bytes);
  });
  std::ranges::stable_sort(ends, [&](int a, int b) { return requests[a].last_step < requests[b].last_step; });

  ArenaLayout layout;
  layout.offsets.resize(requests.size());
  layout.previous_holders.resize(requests.size());
  ArenaSweep sweep(options);
  std::uint64_t live_bytes = 0;
  std::uint64_t peak_bytes = 0;
  int peak_step = 0;
  auto next_end = ends.begin();
  for (const int index : starts) {
    const ArenaRequest& request = requests[index];
    for (; requests[*next_end].last_step < request.first_step; ++next_end) {
      sweep.release(layout.offsets[*next_end]);
      live_bytes -= requests[*next_end].bytes;
    }
    if (request.bytes > kMostBytes || sweep.top() > kMostBytes) {
      throw error(ErrorCode::kOutOfMemory, "the tensors of these shapes need more than {}", format_bytes(kMostBytes));
    }
    const std::uint64_t bytes = (request.bytes + options.alignment - 1) / options.alignment * options.alignment;
    layout.offsets[index] = sweep.take(index, bytes, layout.previous_holders[index]);
    live_bytes += request.bytes;
    if (live_bytes > peak_bytes) {
      peak_bytes = live_bytes;
      peak_step = request.first_step;
    }
  }
  layout.bytes = sweep.top();
  for (const int index : starts) {
    const ArenaRequest& request = requests[index];
    if (request.first_step > peak_step || request.last_step < peak_step) continue;
    if (layout.largest < 0 || request.bytes > requests[layout.largest].bytes) layout.largest = index;
  }
  return layout;
}

Error arena_does_not_fit(const std::string& memory, std::uint64_t needed_bytes, std::uint64_t available_bytes,
                         const std::string& tensor, const Dims& dims, std::uint64_t tensor_bytes) {
  return error(ErrorCode::kOutOfMemory,
               "these shapes need {} of {} and {} is available: tensor '{}' of shape {} takes {} bytes ({})",
               format_bytes(static_cast<double>(needed_bytes)), memory,
               format_bytes(static_cast<double>(available_bytes)), tensor, dims, tensor_bytes,
               format_bytes(static_cast<double>(tensor_bytes)))
      .hint("use smaller inputs or a smaller batch, or allow more memory");
}

}  // namespace ingot

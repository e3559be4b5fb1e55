#include "base/file.h"
#include "engine/timing_cache.h"
#include "ingot/build.h"

namespace ingot {

void merge_timing_caches(const std::vector<std::string>& paths, const std::string& merged_path) {
  Timings merged;
  for (const std::string& path : paths) {
    merged.merge(parse_timings(MappedFile::open(path)->bytes(), formatted("'{}'", path)));
  }
  save_timings(merged, merged_path);
}

}  // namespace ingot

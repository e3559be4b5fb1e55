#include "ingot/c_api.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "ingot/context.h"
#include "ingot/log.h"

struct IngotEngine {
  ingot::Engine engine;
};

struct IngotContext {
  ingot::Context context;
};

namespace ingot {
namespace {

static_assert(INGOT_INTERNAL == static_cast<int>(ErrorCode::kInternal) + 1, "a status is its error code plus one");

thread_local std::string last_error_text;

IngotStatus remember_failure(ErrorCode code, const char* text) noexcept {
  try {
    last_error_text = text;
  } catch (const std::bad_alloc&) {
    last_error_text.clear();
  }
  return static_cast<IngotStatus>(static_cast<int>(code) + 1);
}

IngotStatus status_of_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& fault) {
    return remember_failure(fault.code(), fault.what());
  } catch (const std::bad_alloc&) {
    return remember_failure(ErrorCode::kOutOfMemory, "out of memory");
  } catch (const std::exception& fault) {
    return remember_failure(ErrorCode::kInternal, fault.what());
  } catch (...) {
    return remember_failure(ErrorCode::kInternal, "an unknown exception");
  }
}

template <class Call>
IngotStatus guarded(Call call) noexcept {
  try {
    call();
    return INGOT_OK;
  } catch (...) {
    return status_of_current_exception();
  }
}

template <class T>
T* not_null(T* pointer, const char* parameter) {
  if (pointer == nullptr) throw error(ErrorCode::kInvalidArgument, "'{}' is null", parameter);
  return pointer;
}

Memory to_memory(IngotMemory memory) { return memory == INGOT_HOST ? Memory::kHost : Memory::kDevice; }

IngotTensorInfo to_c_info(const std::vector<TensorInfo>& infos, std::size_t index) {
  if (index >= infos.size()) {
    throw error(ErrorCode::kInvalidArgument, "index {} is past the {} tensors that there are", index, infos.size());
  }
  const TensorInfo& info = infos[index];
  return {info.name.c_str(),
          static_cast<int>(info.dtype),
          static_cast<std::size_t>(size_of(info.dtype)),
          info.dims.size(),
          info.dims.data(),
          info.range.min.data(),
          info.range.max.data(),
          info.data_dependent ? 1 : 0};
}

}  // namespace

extern "C" {

const char* ingot_version() { return INGOT_VERSION; }
const char* ingot_last_error() { return last_error_text.c_str(); }

IngotStatus ingot_set_log_sink(void (*sink)(void*, int, const char*), void* user) {
  return guarded([&] {
    const auto forward = [=](Severity severity, const std::string& line) {
      sink(user, static_cast<int>(severity), line.c_str());
    };
    set_log_sink(sink != nullptr ? LogSink(forward) : nullptr);
  });
}

IngotStatus ingot_engine_load(const char* path, IngotEngine** engine) {
  return guarded([&] {
    *not_null(engine, "engine") = nullptr;
    *engine = new IngotEngine{Engine::load(not_null(path, "path"))};
  });
}

IngotStatus ingot_engine_deserialize(const void* data, size_t bytes, IngotEngine** engine) {
  return guarded([&] {
    *not_null(engine, "engine") = nullptr;
    *engine = new IngotEngine{Engine::deserialize({static_cast<const char*>(not_null(data, "data")), bytes})};
  });
}

void ingot_engine_destroy(IngotEngine* engine) { delete engine; }

size_t ingot_engine_input_count(const IngotEngine* engine) { return engine ? engine->engine.inputs().size() : 0; }
size_t ingot_engine_output_count(const IngotEngine* engine) { return engine ? engine->engine.outputs().size() : 0; }

IngotStatus ingot_engine_input(const IngotEngine* engine, size_t index, IngotTensorInfo* info) {
  return guarded([&] { *not_null(info, "info") = to_c_info(not_null(engine, "engine")->engine.inputs(), index); });
}

IngotStatus ingot_engine_output(const IngotEngine* engine, size_t index, IngotTensorInfo* info) {
  return guarded([&] { *not_null(info, "info") = to_c_info(not_null(engine, "engine")->engine.outputs(), index); });
}

IngotStatus ingot_engine_metadata(const IngotEngine* engine, const char* key, const char** value, size_t* bytes) {
  return guarded([&] {
    const Metadata& metadata = not_null(engine, "engine")->engine.metadata();
    const auto found = metadata.find(not_null(key, "key"));
    if (found == metadata.end()) throw error(ErrorCode::kInvalidArgument, "the engine has no metadata '{}'", key);
    *not_null(value, "value") = found->second.c_str();
    if (bytes != nullptr) *bytes = found->second.size();
  });
}

IngotStatus ingot_context_create(const IngotEngine* engine, IngotContext** context) {
  return ingot_context_create_limited(engine, 0, 0, context);
}

IngotStatus ingot_context_create_limited(const IngotEngine* engine, int threads, uint64_t device_memory_bytes,
                                         IngotContext** context) {
  return guarded([&] {
    *not_null(context, "context") = nullptr;
    *context = new IngotContext{Context(not_null(engine, "engine")->engine, {threads, device_memory_bytes})};
  });
}

void ingot_context_destroy(IngotContext* context) { delete context; }

IngotMemory ingot_context_preferred_memory(const IngotContext* context) {
  return context != nullptr && context->context.preferred_memory() == Memory::kDevice ? INGOT_DEVICE : INGOT_HOST;
}

IngotStatus ingot_context_set_input_shape(IngotContext* context, const char* name, const int64_t* dims, size_t rank) {
  return guarded([&] {
    const Dims shape = rank == 0 ? Dims() : Dims(not_null(dims, "dims"), dims + rank);
    not_null(context, "context")->context.set_input_shape(not_null(name, "name"), shape);
  });
}

IngotStatus ingot_context_output_shape(IngotContext* context, const char* name, int64_t* dims, size_t capacity) {
  return guarded([&] {
    const Dims shape = not_null(context, "context")->context.output_shape(not_null(name, "name"));
    if (shape.size() > capacity) {
      throw error(ErrorCode::kInvalidArgument, "output '{}' has {} axes, not {}", name, shape.size(), capacity);
    }
    if (!shape.empty()) std::copy(shape.begin(), shape.end(), not_null(dims, "dims"));
  });
}

IngotStatus ingot_context_bind_input(IngotContext* context, const char* name, const void* data, IngotMemory memory,
                                     size_t bytes) {
  return guarded([&] {
    not_null(context, "context")->context.bind_input(not_null(name, "name"), data, to_memory(memory), bytes);
  });
}

IngotStatus ingot_context_bind_output(IngotContext* context, const char* name, void* data, IngotMemory memory,
                                      size_t bytes) {
  return guarded([&] {
    not_null(context, "context")->context.bind_output(not_null(name, "name"), data, to_memory(memory), bytes);
  });
}

IngotStatus ingot_context_enqueue(IngotContext* context, void* stream) {
  return guarded([&] { not_null(context, "context")->context.enqueue(stream); });
}

IngotStatus ingot_context_synchronize(IngotContext* context) {
  return guarded([&] { not_null(context, "context")->context.synchronize(); });
}

IngotStatus ingot_context_read_late_output(const IngotContext* context, const char* name, void* data, size_t bytes) {
  return guarded([&] {
    const Tensor output = not_null(context, "context")->context.late_output(not_null(name, "name"));
    if (output.bytes() > bytes) {
      throw error(ErrorCode::kInvalidArgument, "output '{}' needs {} bytes, not {}", name, output.bytes(), bytes);
    }
    if (output.bytes() > 0) std::memcpy(not_null(data, "data"), output.data(), output.bytes());
  });
}

}  // extern "C"

}  // namespace ingot

/* The runtime for C, and for any language that can call C. It is in both libraries, and follows engine.h and
 * context.h, which say more.
 *
 *     IngotEngine* engine;
 *     IngotContext* context;
 *     if (ingot_engine_load("model.engine", &engine) != INGOT_OK) puts(ingot_last_error());
 *     ingot_context_create(engine, &context);
 *     ingot_context_set_input_shape(context, "images", dims, 4);
 *     ingot_context_bind_input(context, "images", images, INGOT_HOST, sizeof images);
 *     ingot_context_bind_output(context, "logits", logits, INGOT_HOST, sizeof logits);
 *     ingot_context_enqueue(context, NULL);
 */
#ifndef INGOT_C_API_H
#define INGOT_C_API_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct IngotEngine IngotEngine;
typedef struct IngotContext IngotContext;

typedef enum IngotStatus {
  INGOT_OK = 0,
  INGOT_INVALID_ARGUMENT,
  INGOT_INVALID_MODEL,
  INGOT_UNSUPPORTED,
  INGOT_SHAPE_OUTSIDE_PROFILE,
  INGOT_INVALID_ENGINE,
  INGOT_FILE,
  INGOT_OUT_OF_MEMORY,
  INGOT_DEVICE_FAILURE,
  INGOT_ACCURACY,
  INGOT_CANCELLED,
  INGOT_INTERNAL
} IngotStatus;

typedef enum IngotMemory { INGOT_HOST = 0, INGOT_DEVICE = 1 } IngotMemory;

#define INGOT_UNKNOWN_SIZE SIZE_MAX

/* Its pointers last as long as the engine. Callers allocate it, so it must never gain a member. */
typedef struct IngotTensorInfo {
  const char* name;
  int dtype; /* Numbered as in ONNX: 1 is float32. */
  size_t element_bytes;
  size_t rank;
  const int64_t* dims; /* -1 where the extent is not fixed. */
  const int64_t* min_dims;
  const int64_t* max_dims;
  int data_dependent;
} IngotTensorInfo;

const char* ingot_version(void);
/* The message of this thread's last failure, valid until its next one. */
const char* ingot_last_error(void);
/* Severity runs from 0, an error, to 3, verbose. With NULL, warnings and errors go to standard error. */
IngotStatus ingot_set_log_sink(void (*sink)(void* user, int severity, const char* line), void* user);

IngotStatus ingot_engine_load(const char* path, IngotEngine** engine);
IngotStatus ingot_engine_deserialize(const void* data, size_t bytes, IngotEngine** engine);
/* Its contexts stay usable. NULL is ignored. */
void ingot_engine_destroy(IngotEngine* engine);

size_t ingot_engine_input_count(const IngotEngine* engine);
size_t ingot_engine_output_count(const IngotEngine* engine);
IngotStatus ingot_engine_input(const IngotEngine* engine, size_t index, IngotTensorInfo* info);
IngotStatus ingot_engine_output(const IngotEngine* engine, size_t index, IngotTensorInfo* info);
/* The value lasts as long as the engine, and a zero byte follows it. `bytes` may be NULL. */
IngotStatus ingot_engine_metadata(const IngotEngine* engine, const char* key, const char** value, size_t* bytes);

IngotStatus ingot_context_create(const IngotEngine* engine, IngotContext** context);
/* Zero leaves either limit at its default. */
IngotStatus ingot_context_create_limited(const IngotEngine* engine, int threads, uint64_t device_memory_bytes,
                                         IngotContext** context);
void ingot_context_destroy(IngotContext* context);
IngotMemory ingot_context_preferred_memory(const IngotContext* context);

IngotStatus ingot_context_set_input_shape(IngotContext* context, const char* name, const int64_t* dims, size_t rank);
/* `dims` has room for `capacity` extents, which must be at least the output's rank. */
IngotStatus ingot_context_output_shape(IngotContext* context, const char* name, int64_t* dims, size_t capacity);
IngotStatus ingot_context_bind_input(IngotContext* context, const char* name, const void* data, IngotMemory memory,
                                     size_t bytes);
IngotStatus ingot_context_bind_output(IngotContext* context, const char* name, void* data, IngotMemory memory,
                                      size_t bytes);
IngotStatus ingot_context_enqueue(IngotContext* context, void* stream);
IngotStatus ingot_context_synchronize(IngotContext* context);
/* Copies a data-dependent output of the last run to host memory. Its shape says how much room it needs. */
IngotStatus ingot_context_read_late_output(const IngotContext* context, const char* name, void* data, size_t bytes);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif

/* The calls of the CUDA runtime that Polygraphy makes, on host memory, so that it runs where there is no GPU. */

#include <stdlib.h>
#include <string.h>

int cudaMalloc(void** memory, size_t bytes) { return posix_memalign(memory, 256, bytes); }

int cudaFree(void* memory) {
  free(memory);
  return 0;
}

int cudaMemcpy(void* target, const void* source, size_t bytes, int kind) {
  memcpy(target, source, bytes);
  return 0;
}

int cudaMemcpyAsync(void* target, const void* source, size_t bytes, int kind, void* stream) {
  return cudaMemcpy(target, source, bytes, kind);
}

int cudaStreamCreate(void** stream) {
  *stream = NULL;
  return 0;
}

int cudaStreamSynchronize(void* stream) { return 0; }
int cudaStreamDestroy(void* stream) { return 0; }

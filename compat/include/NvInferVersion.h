#pragma once

// The release that is presented, for programs that branch on it. Define it as 8 to take their older path.
#ifndef NV_TENSORRT_MAJOR
#define NV_TENSORRT_MAJOR 10
#endif
#define NV_TENSORRT_MINOR (NV_TENSORRT_MAJOR == 8 ? 6 : 3)
#define NV_TENSORRT_PATCH 0
#define NV_TENSORRT_BUILD 0
#define NV_TENSORRT_VERSION (NV_TENSORRT_MAJOR * (NV_TENSORRT_MAJOR == 8 ? 1000 : 10000) + NV_TENSORRT_MINOR * 100)

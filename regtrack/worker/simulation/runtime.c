/* A stand-in for CUDA's runtime and driver: one card, whose memory is the host's.
 *
 * It is loaded before torch, so torch's calls end here. Work is done as it is asked for, so streams
 * and events are only names. It runs no kernel: a launch fails as it would on a card without code.
 * The compiler's command line gives the card: NAME, MAJOR, MINOR, PROCESSORS, SHARED and L2.
 */
#include <driver_types.h>
#include <stdlib.h>
#include <string.h>

#define MEMORY ((size_t)80 << 30)
#define DONE(name) int name() { return cudaSuccess; }
#define GIVES(name, type, value) int name(type *out) { *out = value; return cudaSuccess; }
#define GIVES_SECOND(name, type, value) \
    int name(void *unused, type *out) { *out = value; return cudaSuccess; }
#define REFUSES(name) int name() { return last_error = cudaErrorNoKernelImageForDevice; }

static __thread int last_error;
static size_t handles;

int cudaPeekAtLastError(void) { return last_error; }
int cudaGetLastError(void) { int error = last_error; last_error = cudaSuccess; return error; }
REFUSES(cudaLaunchKernel) REFUSES(cudaLaunchKernelExC) REFUSES(cudaLaunchCooperativeKernel)
REFUSES(__cudaLaunchKernel) REFUSES(cudaStreamBeginCapture)

/* The card */
GIVES(cudaGetDeviceCount, int, 1)
GIVES(cudaGetDevice, int, 0)
GIVES(cudaDriverGetVersion, int, 13020)
DONE(cudaDeviceSynchronize)
int cudaSetDevice(int index) { return last_error = index ? cudaErrorInvalidDevice : cudaSuccess; }
int cuDevicePrimaryCtxGetState(int index, unsigned *flags, int *active) {
    *flags = 0, *active = 1;
    return cudaSuccess;
}

int cudaGetDeviceProperties(struct cudaDeviceProp *card, int index) {
    memset(card, 0, sizeof *card);
    strcpy(card->name, NAME);
    card->major = MAJOR, card->minor = MINOR, card->multiProcessorCount = PROCESSORS;
    card->totalGlobalMem = MEMORY, card->l2CacheSize = L2, card->memoryBusWidth = 5120;
    card->sharedMemPerBlock = 48 << 10, card->sharedMemPerBlockOptin = SHARED;
    card->sharedMemPerMultiprocessor = SHARED + 1024;
    card->regsPerBlock = card->regsPerMultiprocessor = 65536, card->warpSize = 32;
    card->maxThreadsPerBlock = 1024, card->maxThreadsPerMultiProcessor = 2048;
    card->maxThreadsDim[0] = card->maxThreadsDim[1] = 1024, card->maxThreadsDim[2] = 64;
    card->maxGridSize[0] = 2147483647, card->maxGridSize[1] = card->maxGridSize[2] = 65535;
    return cudaSuccess;
}
int cudaGetDeviceProperties_v2(struct cudaDeviceProp *card, int index) {
    return cudaGetDeviceProperties(card, index);
}
int cudaDeviceGetAttribute(int *value, int attribute, int index) {
    *value = attribute == cudaDevAttrComputeCapabilityMajor ? MAJOR
           : attribute == cudaDevAttrComputeCapabilityMinor ? MINOR
           : attribute == cudaDevAttrMultiProcessorCount ? PROCESSORS
           : attribute == cudaDevAttrClockRate || attribute == cudaDevAttrMemoryClockRate ? 1980000
           : 0;
    return cudaSuccess;
}

/* Memory. Pinned blocks are kept in a list, since torch asks whether an address is pinned. */
static struct pinned { char *start; size_t size; struct pinned *next; } *pinned;

int cudaMalloc(void **address, size_t size) {
    return last_error = posix_memalign(address, 512, size) ? cudaErrorMemoryAllocation : cudaSuccess;
}
int cudaFree(void *address) { free(address); return cudaSuccess; }
int cudaHostAlloc(void **address, size_t size) {
    if (cudaMalloc(address, size)) return last_error;
    struct pinned *block = malloc(sizeof *block);
    *block = (struct pinned){*address, size, pinned};
    pinned = block;
    return cudaSuccess;
}
DONE(cudaFreeHost)
int cudaPointerGetAttributes(struct cudaPointerAttributes *found, const char *address) {
    memset(found, 0, sizeof *found);
    for (struct pinned *block = pinned; block; block = block->next)
        if (block->start <= address && address < block->start + block->size)
            found->type = cudaMemoryTypeHost;
    return cudaSuccess;
}
int cudaMemGetInfo(size_t *available, size_t *total) { *available = *total = MEMORY; return cudaSuccess; }
int cudaMemcpy(void *to, const void *from, size_t size) { memmove(to, from, size); return cudaSuccess; }
int cudaMemcpyAsync(void *to, const void *from, size_t size) { return cudaMemcpy(to, from, size); }
int cudaMemsetAsync(void *to, int byte, size_t size) { memset(to, byte, size); return cudaSuccess; }

/* Streams and events */
GIVES(cudaStreamCreateWithPriority, size_t, ++handles)
GIVES(cudaEventCreateWithFlags, size_t, ++handles)
GIVES(cudaEventElapsedTime, float, 1)
GIVES_SECOND(cudaStreamIsCapturing, int, cudaStreamCaptureStatusNone)
GIVES_SECOND(cudaStreamGetCaptureInfo, int, cudaStreamCaptureStatusNone)
GIVES_SECOND(cudaStreamGetCaptureInfo_v2, int, cudaStreamCaptureStatusNone)
GIVES_SECOND(cudaStreamGetPriority, int, 0)
int cudaDeviceGetStreamPriorityRange(int *least, int *most) { *least = 0, *most = -3; return cudaSuccess; }
DONE(cudaStreamSynchronize) DONE(cudaStreamQuery) DONE(cudaStreamWaitEvent) DONE(cudaStreamDestroy)
DONE(cudaEventRecord) DONE(cudaEventRecordWithFlags) DONE(cudaEventSynchronize) DONE(cudaEventQuery)
DONE(cudaEventDestroy) DONE(cudaThreadExchangeStreamCaptureMode)

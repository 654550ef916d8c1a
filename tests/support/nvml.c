/* A stand-in for libnvidia-ml. The box is described by variables:
   BOX_NAME, BOX_CAPABILITY, BOX_CUDA, BOX_CARDS and BOX_SLICES. Card 0 is busy. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OK, NOT_SUPPORTED = 3, NOT_FOUND = 6, NO_DRIVER = 9 };
static int number(const char *name) { return getenv(name) ? atoi(getenv(name)) : 0; }
/* Handles are 1 + the card, or 100 + the slice. */
static int sliced(long handle) { return handle >= 100; }

int nvmlInitWithFlags(int flags) { return number("BOX_CARDS") ? OK : NO_DRIVER; }
int nvmlShutdown(void) { return OK; }
int nvmlSystemGetDriverVersion(char *text, int size) { strcpy(text, "999.1"); return OK; }
int nvmlSystemGetCudaDriverVersion(int *cuda) { *cuda = number("BOX_CUDA"); return OK; }
int nvmlDeviceGetCount_v2(int *count) { *count = number("BOX_CARDS"); return OK; }
int nvmlDeviceGetHandleByIndex_v2(int index, long *card) { *card = index + 1; return OK; }
int nvmlDeviceGetName(long card, char *text, int size) { strcpy(text, getenv("BOX_NAME")); return OK; }
int nvmlDeviceGetMaxMigDeviceCount(long card, int *count) { *count = 7; return OK; }

int nvmlDeviceGetUUID(long card, char *text, int size) {
    sprintf(text, sliced(card) ? "MIG-%ld" : "GPU-%ld", card);
    return OK;
}

int nvmlDeviceGetCudaComputeCapability(long card, int *major, int *minor) {
    *major = number("BOX_CAPABILITY") / 10;
    *minor = number("BOX_CAPABILITY") % 10;
    return OK;
}

int nvmlDeviceGetMigMode(long card, int *now, int *pending) {
    *now = *pending = 1;
    return number("BOX_SLICES") ? OK : NOT_SUPPORTED;
}

int nvmlDeviceGetMigDeviceHandleByIndex(long card, int slot, long *slice) {
    *slice = 100 + slot;
    return slot < number("BOX_SLICES") ? OK : NOT_FOUND;
}

int nvmlDeviceGetMemoryInfo(long card, unsigned long long *total_free_used) {
    total_free_used[0] = 80000;
    total_free_used[2] = card == 1 ? 70000 : 0;
    return OK;
}

int nvmlDeviceGetUtilizationRates(long card, unsigned *rates) {
    rates[0] = rates[1] = 0;
    return sliced(card) ? NOT_SUPPORTED : OK;
}

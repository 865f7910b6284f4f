/* The GPU that the stand-in's two libraries pretend to be. */
#ifndef GP_TESTS_DRIVER_SETTINGS_H
#define GP_TESTS_DRIVER_SETTINGS_H

#include <stdbool.h>

#define PRODUCT "Stand-in GPU"
#define MEMORY_MIB 8192

int setting(const char *name, int usual);
/* NULL unless tests/faults/injector.c is preloaded. */
__attribute__((weak)) bool fault_is_due(const char *kind);

/* Devices are numbered from 1 for MIG instances, and 0 is the whole GPU. */
int instance_count(void);
int instance_slices(int device);
int sms_of_slices(int slices);
int mib_of_slices(int slices);

typedef struct {
    char text[96];
} label;
label device_name(int device);
/* All zeros but for its last byte, which is the device's number. */
label device_uuid(int device);

#endif

/* How registers limit occupancy on every GPU since Volta, as cuda_occupancy.h has it: each quarter
 * of an SM has 16,384, and a thread takes them eight at a time. */
#ifndef GP_KERNELS_OCCUPANCY_H
#define GP_KERNELS_OCCUPANCY_H

#define GP_QUARTER_REGISTERS 16384
#define GP_REGISTER_STEP 8
#define GP_MOST_REGISTERS 255 /* of a thread */
#define GP_MOST_WARPS 64      /* of an SM */

/* The warps that fit in an SM's registers, if each thread has so many. */
#define GP_WARPS_BY_REGISTERS(registers)                                                           \
    (4 * (GP_QUARTER_REGISTERS / (32 * GP_REGISTER_STEP) /                                         \
          (((registers) + GP_REGISTER_STEP - 1) / GP_REGISTER_STEP)))

#endif

/* Device code that the build embeds. */
#ifndef GP_KERNELS_IMAGES_H
#define GP_KERNELS_IMAGES_H

/* The fatbin of a file in DEVICE_FILES, by its name without folder and extension. NULL if there
 * is none, as in a build without the CUDA toolkit. */
const void *gp_device_image(const char *name);
/* The folder whose files take the place of built-in images, or NULL; and an image as built. */
const char *gp_device_code_folder(void);
const void *gp_built_in_image(const char *name);

/* The claiming protocol as PTX, to be placed after a module's header. It has no .version, .target
 * or .address_size, needs PTX 6.3, sm_70 and 64-bit addresses, and every name that it defines
 * starts with gpuplan_. NULL in a build without the CUDA toolkit. It defines
 *
 *     .func (.param .b32 joined) gpuplan_join(.param .b64 admission)
 *     .func (.param .b64 ticket) gpuplan_next_ticket()
 *
 * A pinned entry keeps its name, its block shape and its parameters, and takes four more at the
 * end: .u64 admission, then the .u32 x, y and z of the grid that the user asked for. One thread of
 * each resident block calls gpuplan_join, and the block exits if that gives 0. The thread then
 * calls gpuplan_next_ticket, and again whenever a barrier has shown that every thread has finished
 * the ticket. A ticket's low half is its first block, as x + X * (y + Y * z), or GP_NO_BLOCK, on
 * which all threads exit. Its high half is the block after its last. */
const char *gp_claim_ptx(void);
#define GP_NO_BLOCK 0xffffffffu

#endif

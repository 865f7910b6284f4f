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
 *     .func (.param .b32 block) gpuplan_first(.param .b64 admission)
 *     .func (.param .b32 block) gpuplan_next()
 *
 * A pinned entry keeps its name, its block shape and its parameters, and takes four more at the
 * end: .u64 admission, then the .u32 x, y and z of the grid that the user asked for. One thread of
 * each resident block calls gpuplan_first, and gpuplan_next after each virtual block, once a
 * barrier has shown that every thread finished it. It passes the result to the others through a
 * second barrier. The result is x + X * (y + Y * z), or GP_NO_BLOCK, on which all threads exit. */
const char *gp_claim_ptx(void);
#define GP_NO_BLOCK 0xffffffffu

#endif

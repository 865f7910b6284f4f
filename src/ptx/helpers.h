/* The PTX that a pinned module gains besides the claiming protocol.
 *
 *     gpuplan_place            shared: the block's x, the x at which its ticket or row ends, its y
 *                              and its z; and at 16, the grid's x, y and z
 *     gpuplan_next_row(admission)
 *                              sets the first four for the ticket's next row, or else from a new
 *                              ticket; x is -1 before the first ticket and after the last
 *
 * and, where threads are tracked,
 *
 *     gpuplan_threads_at       shared: the address of the kernel's array of a word for each thread
 *     gpuplan_enter()          says that this thread is running a block
 *     gpuplan_leave()          says that it has finished it
 *     gpuplan_has_left()       not 0 after gpuplan_leave
 *     gpuplan_gather(mask)     waits until each lane of the mask has left or called this with the
 *                              same mask, and gives the lanes that called
 *
 * and, where a kernel initialises mbarriers,
 *
 *     gpuplan_mbarriers                  shared: a list of 254, whose first word starts at 0
 *     gpuplan_note_mbarrier(address)     adds one to it
 *     gpuplan_strike_mbarriers(address)  takes one off; with -1, invalidates and takes off all */
#ifndef GP_PTX_HELPERS_H
#define GP_PTX_HELPERS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

void gp_ptx_print_helpers(FILE *stream, bool tracks_threads, bool lists_mbarriers);
/* At least the static shared memory that these and the protocol take. */
uint64_t gp_ptx_added_shared(int tracked_threads, bool lists_mbarriers);

#endif

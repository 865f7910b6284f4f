/* Preloaded into a program, this counts the chances for the kind of fault that FAULT names, and
 * takes the one that FAULT_AT numbers:
 *
 *     allocation               it fails
 *     driver                   a call to the stand-in driver or its NVML fails
 *     full, interrupt, kill    as a file is written: no space is left, SIGINT, or SIGKILL
 *
 * At exit it writes the number of chances, and of blocks never freed, to the file "report". It
 * lists the files that are read in "inputs", and the callers of a failed allocation in "stack". */
#include "tests/driver/settings.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

void *libc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *libc_realloc(void *old, size_t size) __asm__("__libc_realloc");
void libc_free(void *memory) __asm__("__libc_free");
#define NEXT(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

enum { MOST_FRAMES = 64, LOADER_BYTES = 256 << 10 };
static const uint64_t counted_mark = 0x6661756c74656421;

static const char *fault = "";
static long doomed;
static atomic_long *chances; /* shared with forked children */
static atomic_long live;

/* Libraries that were loaded before this one have made their start-up allocations by now. */
__attribute__((constructor)) static void start(void)
{
    const char *kind = getenv("FAULT"), *number = getenv("FAULT_AT");
    void *frame;
    backtrace(&frame, 1); /* its first call allocates */
    unsetenv("LD_PRELOAD");
    chances =
        mmap(NULL, sizeof *chances, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    doomed = number ? strtol(number, NULL, 10) : 0;
    fault = kind ? kind : "";
}

__attribute__((destructor)) static void report(void)
{
    fault = "";
    while (dlerror()) /* frees the message of a dlopen that failed */
        continue;
    long unfreed = live;
    dprintf(open("report", O_WRONLY | O_CREAT | O_TRUNC, 0600), "%ld %ld\n", (long)*chances,
            unfreed);
}

bool fault_is_due(const char *kind)
{
    return strcmp(kind, fault) == 0 && ++*chances == doomed;
}

/* The stand-in's own memory is the GPU's, and fails as a driver call. */
static bool allocation_fails(void)
{
    void *frames[MOST_FRAMES];
    if (!fault_is_due("allocation"))
        return false;
    int depth = backtrace(frames, MOST_FRAMES);
    Dl_info place;
    for (int i = 0; i < depth; i++)
        if (dladdr(frames[i], &place) && strstr(place.dli_fname, "libcuda"))
            return false;
    backtrace_symbols_fd(frames, depth,
                         open("stack", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    errno = ENOMEM;
    return true;
}

static void *mark_of(void *memory)
{
    return (char *)memory + malloc_usable_size(memory) - sizeof counted_mark;
}

/* The loader keeps some memory for threads that have ended, as many as happened to overlap. */
static void *count(void *memory, const void *caller)
{
    if (memory && (uintptr_t)caller - getauxval(AT_BASE) >= LOADER_BYTES) {
        memcpy(mark_of(memory), &counted_mark, sizeof counted_mark);
        live++;
    }
    return memory;
}

static void *discount(void *memory)
{
    if (memory && memcmp(mark_of(memory), &counted_mark, sizeof counted_mark) == 0) {
        explicit_bzero(mark_of(memory), sizeof counted_mark);
        live--;
    }
    return memory;
}

static void *resize(void *old, size_t size, const void *caller)
{
    return allocation_fails()
               ? NULL
               : count(libc_realloc(discount(old), size + sizeof counted_mark), caller);
}

void *malloc(size_t size)
{
    return resize(NULL, size, __builtin_return_address(0));
}

void *realloc(void *ptr, size_t size)
{
    return resize(ptr, size, __builtin_return_address(0));
}

void *calloc(size_t nmemb, size_t size)
{
    return allocation_fails() ? NULL
                              : count(libc_calloc(1, nmemb * size + sizeof counted_mark),
                                      __builtin_return_address(0));
}

void free(void *ptr)
{
    libc_free(discount(ptr));
}

static bool disk_fails(void)
{
    if (fault_is_due("interrupt"))
        kill(getpid(), SIGINT);
    if (fault_is_due("kill"))
        kill(getpid(), SIGKILL);
    if (!fault_is_due("full"))
        return false;
    errno = ENOSPC;
    return true;
}

/* Every other write is cut short, so that faults also come in the middle of a file. */
ssize_t write(int fd, const void *buf, size_t n)
{
    static _Thread_local bool cut;
    return disk_fails() ? -1 : NEXT(write)(fd, buf, (cut = !cut) ? (n + 1) / 2 : n);
}

int fsync(int fd)
{
    return disk_fails() ? -1 : NEXT(fsync)(fd);
}

int rename(const char *old, const char *new)
{
    return disk_fails() ? -1 : NEXT(rename)(old, new);
}

FILE *fopen(const char *filename, const char *modes)
{
    if (!*fault && *filename != '/') {
        int list = open("inputs", O_WRONLY | O_CREAT | O_APPEND, 0600);
        dprintf(list, "%s\n", filename);
        close(list);
    }
    return NEXT(fopen)(filename, modes);
}

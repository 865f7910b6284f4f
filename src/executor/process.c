#include "src/executor/process.h"

#include "models/core/number.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define GRACE_SECONDS 2.0
#define ABANDON_SECONDS 60.0
#define RECHECK_MS 20
#define DISMISS_SIGNAL SIGRTMIN

static const int passed_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

/* All that the forked processes need. They may not allocate, since gpuplan may have threads. */
typedef struct {
    char *const *argv;
    char **variables;
    const char *directory;
    cpu_set_t cores;
    int output; /* -1 in the foreground */
    int report; /* takes the errno of a program that cannot start */
    pid_t parent;
    sigset_t mask;
} launch;

static int shell_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

static _Noreturn void report_failure(const launch *start)
{
    int cause = errno;
    _exit(write(start->report, &cause, sizeof cause) < 0 ? 126 : 127);
}

static _Noreturn void become_program(const launch *start)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (start->output >= 0)
        setpgid(0, 0);
    if (CPU_COUNT(&start->cores) && sched_setaffinity(0, sizeof start->cores, &start->cores) != 0)
        report_failure(start);
    if (start->directory && chdir(start->directory) != 0)
        report_failure(start);
    if (start->output >= 0 &&
        (dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0 ||
         dup2(start->output, STDOUT_FILENO) < 0 || dup2(start->output, STDERR_FILENO) < 0))
        report_failure(start);
    sigprocmask(SIG_SETMASK, &start->mask, NULL);
    execvpe(start->argv[0], start->argv, start->variables);
    report_failure(start);
}

/* Where the system does not list children, as in a bare chroot, `fallback` gets the signal. */
static void signal_children(int signal_number, pid_t fallback)
{
    int list = open("/proc/thread-self/children", O_RDONLY);
    if (list < 0 && fallback)
        kill(fallback, signal_number);
    pid_t child = 0;
    for (char digit; read(list, &digit, 1) == 1;) {
        if (digit != ' ') {
            child = child * 10 + (digit - '0');
        } else if (child > 0) {
            kill(child, signal_number);
            child = 0;
        }
    }
    close(list);
}

/* The keeper's life: every signal is blocked, and taken here in turn. */
static _Noreturn void keep(const launch *start, pid_t program)
{
    const struct timespec recheck = {.tv_nsec = RECHECK_MS * 1000000L};
    sigset_t every;
    sigfillset(&every);
    const pid_t group = -program;
    int status = 0;
    double deadline = INFINITY;
    for (;;) {
        siginfo_t sender = {0};
        int received = sigtimedwait(&every, &sender, isinf(deadline) ? NULL : &recheck);
        bool ending = received == DISMISS_SIGNAL;
        if (received > 0 && received != SIGCHLD && !ending && program &&
            sender.si_pid == start->parent)
            kill(program, received);

        int wait_status;
        pid_t ended;
        while ((ended = waitpid(-1, &wait_status, WNOHANG)) > 0) {
            if (ended == program) {
                status = shell_status(wait_status);
                program = 0;
                ending = true;
            }
        }
        /* What SIGKILL has not ended by now is out of reach, or stuck in a driver. */
        if (ended < 0 || gp_now() > deadline + ABANDON_SECONDS)
            _exit(program ? 128 + SIGKILL : status);
        if (ending)
            deadline = fmin(deadline, gp_now() + GRACE_SECONDS);
        if (ending || gp_now() > deadline)
            signal_children(ending ? SIGTERM : SIGKILL, start->output >= 0 ? group : program);
    }
}

static _Noreturn void become_keeper(const launch *start)
{
    /* Under gpuplan's name, killall would end it too, and leave the program's children. */
    prctl(PR_SET_NAME, "job-keeper");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, DISMISS_SIGNAL);
    if (getppid() != start->parent)
        _exit(EXIT_FAILURE);
    if (start->output >= 0)
        setsid();
    pid_t program = fork();
    if (program < 0)
        report_failure(start);
    if (program == 0)
        become_program(start);
    close(start->report);
    /* A SIGKILL for the foreground group must leave the keeper to clean up. */
    setpgid(0, 0);
    keep(start, program);
}

static bool is_replaced(const gp_environment *environment, int from, const char *assignment)
{
    for (int i = from; i < environment->count; i++) {
        size_t length = strlen(environment->items[i].name);
        if (strncmp(assignment, environment->items[i].name, length) == 0 &&
            assignment[length] == '=')
            return true;
    }
    return false;
}

static char **merge_environment(gp_ctx *ctx, const gp_environment *environment)
{
    int inherited = 0;
    while (environ[inherited])
        inherited++;
    char **variables = GP_NEW(ctx, char *, inherited + environment->count + 1);
    if (!variables)
        return NULL;
    int count = 0;
    for (int i = 0; i < inherited; i++)
        if (!is_replaced(environment, 0, environ[i]))
            variables[count++] = environ[i];
    for (int i = 0; i < environment->count; i++) {
        const gp_variable *variable = &environment->items[i];
        char *assignment = gp_format(ctx, "%s=%s", variable->name, variable->value);
        if (!assignment)
            return NULL;
        if (!is_replaced(environment, i + 1, assignment))
            variables[count++] = assignment;
    }
    return variables;
}

/* `mask` is the signal mask that the program starts with. */
static bool spawn(gp_ctx *ctx, char *const *argv, const gp_confinement *confinement, int output,
                  const sigset_t *mask, pid_t *keeper)
{
    GP_SCRATCH(scratch, ctx->error);
    launch start = {.argv = argv, .output = output, .parent = getpid(), .mask = *mask};
    start.directory = confinement->directory;
    if (!(start.variables = merge_environment(&scratch, &confinement->environment)))
        return false;
    for (int i = 0; i < confinement->cores.count; i++)
        CPU_SET(confinement->cores.ids[i], &start.cores);
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0)
        return gp_fail(ctx, GP_SYSTEM_FAILED, "cannot start %s: %s", argv[0], strerror(errno));
    start.report = report[1];

    /* Children of a process that inherited an ignored SIGCHLD would vanish unreported. */
    signal(SIGCHLD, SIG_DFL);
    sigset_t every, before;
    sigfillset(&every);
    pthread_sigmask(SIG_SETMASK, &every, &before);
    *keeper = fork();
    if (*keeper == 0)
        become_keeper(&start);
    int cause = *keeper < 0 ? errno : 0;
    close(report[1]);
    if (*keeper > 0 && read(report[0], &cause, sizeof cause) > 0)
        waitpid(*keeper, NULL, 0);
    close(report[0]);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!cause)
        return true;
    *keeper = 0;
    bool users_fault = cause == ENOENT || cause == EACCES || cause == ENOTDIR;
    return gp_fail(ctx, users_fault ? GP_BAD_INPUT : GP_SYSTEM_FAILED, "cannot start %s: %s",
                   argv[0], strerror(cause));
}

/* Opens the reading and the writing end of a terminal, as pipe2 does those of a pipe. */
static bool open_terminal(int ends[2])
{
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    char name[64];
    if ((ends[0] = posix_openpt(flags)) < 0)
        return false;
    if (unlockpt(ends[0]) == 0 && ptsname_r(ends[0], name, sizeof name) == 0 &&
        (ends[1] = open(name, flags)) >= 0)
        return true;
    close(ends[0]);
    return false;
}

bool gp_process_start(gp_ctx *ctx, char *const *argv, const gp_confinement *confinement,
                      gp_process *process)
{
    int ends[2];
    if (!open_terminal(ends) && pipe2(ends, O_CLOEXEC) != 0)
        return gp_fail(ctx, GP_SYSTEM_FAILED, "cannot start %s: %s", argv[0], strerror(errno));
    sigset_t none;
    sigemptyset(&none);
    *process = (gp_process){.output = ends[0], .started = gp_now()};
    bool started = spawn(ctx, argv, confinement, ends[1], &none, &process->keeper);
    close(ends[1]);
    if (!started)
        close(ends[0]);
    return started;
}

void gp_process_dismiss(const gp_process *process)
{
    if (process->keeper)
        kill(process->keeper, DISMISS_SIGNAL);
}

void gp_process_reap(gp_process *process)
{
    if (!process->keeper)
        return;
    /* A program that prints as it ends must not block on a full terminal. */
    char discarded[4096];
    int wait_status = 0;
    struct rusage usage = {0};
    /* A process that the keeper has abandoned may hold the terminal open, so its end is not
     * awaited. */
    for (int waiting = WNOHANG;
         TEMP_FAILURE_RETRY(wait4(process->keeper, &wait_status, waiting, &usage)) == 0;)
        if (poll(&(struct pollfd){process->output, POLLIN, 0}, 1, RECHECK_MS) > 0 &&
            read(process->output, discarded, sizeof discarded) <= 0)
            waiting = 0;
    close(process->output);
    process->keeper = 0;
    process->ended = gp_now();
    process->status = shell_status(wait_status);
    process->peak_mib = (double)usage.ru_maxrss / 1024;
}

bool gp_process_foreground(gp_ctx *ctx, char *const *argv, const gp_confinement *confinement,
                           int *status)
{
    sigset_t awaited, before;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (int i = 0; i < GP_LENGTH(passed_signals); i++)
        sigaddset(&awaited, passed_signals[i]);
    pthread_sigmask(SIG_BLOCK, &awaited, &before);

    pid_t keeper = 0;
    int wait_status = 0;
    bool started = spawn(ctx, argv, confinement, -1, &before, &keeper);
    while (started && waitpid(keeper, &wait_status, WNOHANG) == 0) {
        siginfo_t sender;
        int received = sigwaitinfo(&awaited, &sender);
        /* The terminal's signals have reached the program already. */
        if (received > 0 && received != SIGCHLD && sender.si_code != SI_KERNEL)
            kill(keeper, received);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    *status = shell_status(wait_status);
    return started;
}

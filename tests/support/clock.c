// A library for LD_PRELOAD. Once the file named by CLOCK_JUMP_FILE exists, it sets the program's monotonic clock
// ahead by CLOCK_JUMP_SECONDS. See clock.py.
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int status = syscall(SYS_clock_gettime, clock, time);
    if (status != 0 || clock != CLOCK_MONOTONIC) {
        return status;
    }

    // The caller may not have read an earlier call's errno yet, and access() sets it when the file is absent.
    int earlier_errno = errno;
    if (access(getenv("CLOCK_JUMP_FILE"), F_OK) == 0) {
        time->tv_sec += atoi(getenv("CLOCK_JUMP_SECONDS"));
    }
    errno = earlier_errno;
    return 0;
}

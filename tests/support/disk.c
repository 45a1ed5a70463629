// A library for LD_PRELOAD. It makes writes to files under SMALL_DISK_FOLDER fail with ENOSPC once those files together
// would have more than SMALL_DISK_BYTES. See disk.py.
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_on_small_disk(int file) {
    const char *folder = getenv("SMALL_DISK_FOLDER");
    char link[64];
    char path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return readlink(link, path, sizeof path - 1) > 0 && strncmp(path, folder, strlen(folder)) == 0;
}

static off_t used_bytes(void) {
    DIR *folder = opendir(getenv("SMALL_DISK_FOLDER"));
    off_t total = 0;
    struct stat status;
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode)) {
            total += status.st_size;
        }
    }
    closedir(folder);
    return total;
}

// A negative offset stands for the file's end.
static int fits(int file, off_t offset, size_t count) {
    struct stat status;
    if (!is_on_small_disk(file) || fstat(file, &status) != 0) {
        return 1;
    }
    off_t growth = offset < 0 ? (off_t)count : offset + (off_t)count - status.st_size;
    off_t unlisted = status.st_nlink == 0 ? status.st_size : 0;
    if (growth <= 0 || used_bytes() + unlisted + growth <= atoll(getenv("SMALL_DISK_BYTES"))) {
        return 1;
    }
    errno = ENOSPC;
    return 0;
}

ssize_t write(int file, const void *data, size_t count) {
    return fits(file, -1, count) ? syscall(SYS_write, file, data, count) : -1;
}

ssize_t pwrite64(int file, const void *data, size_t count, off64_t offset) {
    return fits(file, offset, count) ? syscall(SYS_pwrite64, file, data, count, offset) : -1;
}

ssize_t pwrite(int file, const void *data, size_t count, off_t offset) {
    return pwrite64(file, data, count, offset);
}

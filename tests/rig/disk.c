/* Preloaded into a process to watch its syncs. disk.py sets the variables.
 *
 *   DISK_FOLDER     where this keeps its own files
 *   DISK_WATCHED    a folder whose files are copied aside at each sync: what a power cut leaves
 *   DISK_DELAY_US   how much longer each sync takes
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char *own_path(char *path, const char *prefix, const char *name) {
    snprintf(path, PATH_MAX, "%s/%s%s", getenv("DISK_FOLDER"), prefix, name);
    return path;
}

static void count_sync(void) {
    static int counter = -1;
    char path[PATH_MAX];
    if (counter < 0) counter = open(own_path(path, "", "syncs"), O_WRONLY | O_APPEND | O_CLOEXEC);
    if (write(counter, ".", 1) != 1) abort();
}

/* The file's name, if it is a regular file right in the watched folder. */
static const char *watched_name(int fd, char *path) {
    const char *folder = getenv("DISK_WATCHED");
    char link[32];
    struct stat status;
    if (!folder || fstat(fd, &status) || !S_ISREG(status.st_mode)) return NULL;
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    if (length < 0) abort();
    path[length] = '\0';
    char *slash = strrchr(path, '/');
    *slash = '\0';
    return strcmp(path, folder) ? NULL : slash + 1;
}

/* Reads through the caller's descriptor: closing one of our own would drop SQLite's locks. */
static void keep_copy(int fd, const char *name) {
    char partial[PATH_MAX], kept[PATH_MAX], block[65536];
    int copy = open(own_path(partial, "partial-", name), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    ssize_t size;
    for (off_t at = 0; (size = pread(fd, block, sizeof block, at)) > 0; at += size)
        if (write(copy, block, size) != size) abort();
    close(copy);
    if (size == 0 && rename(partial, own_path(kept, "synced/", name))) abort();
}

/* An order is a file, and is obeyed once. */
static void die_if_ordered(const char *order) {
    char path[PATH_MAX];
    if (unlink(own_path(path, "", order)) == 0) kill(getpid(), SIGKILL);
}

static int watch_sync(const char *function, int fd) {
    char path[PATH_MAX];
    const char *name = watched_name(fd, path), *delay_us = getenv("DISK_DELAY_US");
    if (name) die_if_ordered("die-before-sync");
    int result = ((int (*)(int))dlsym(RTLD_NEXT, function))(fd);
    if (result) return result;
    count_sync();
    if (delay_us) usleep(atoi(delay_us));
    if (name) {
        keep_copy(fd, name);
        die_if_ordered("die-after-sync");
    }
    return 0;
}

int fsync(int fd) { return watch_sync("fsync", fd); }

int fdatasync(int fd) { return watch_sync("fdatasync", fd); }

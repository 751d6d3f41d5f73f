/* Makes one folder misbehave as a NAS does, for the processes that preload this.
 *
 * SLOW_NAS_FOLDER is the folder. SLOW_NAS_CONTROL is a folder of switches, read at each call:
 *   hang_at   a write at this offset or later hangs, and "hanging" appears
 *   fail_at   a write at this offset or later fails with EIO
 *   flip_at   the write at this offset is stored with a wrong byte, once
 *   hang_after_publishing, hang_after_deleting   with 0: hang, at those two moments of a move
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static const char *control(const char *name, char *path) {
    snprintf(path, PATH_MAX, "%s/%s", getenv("SLOW_NAS_CONTROL"), name);
    return path;
}

static int reached(const char *name, long long offset) {
    char path[PATH_MAX];
    long long limit = LLONG_MAX;
    FILE *file = fopen(control(name, path), "r");
    if (!file) return 0;
    int read = fscanf(file, "%lld", &limit);
    fclose(file);
    return read == 1 && offset >= limit;
}

static void hang(const char *name, long long offset) {
    char path[PATH_MAX];
    while (reached(name, offset)) {
        close(open(control("hanging", path), O_CREAT | O_WRONLY, 0600));
        usleep(10000);
    }
}

static int on_nas(int descriptor) {
    char link[64], path[PATH_MAX] = "";
    const char *folder = getenv("SLOW_NAS_FOLDER");
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 && !strncmp(path, folder, strlen(folder));
}

ssize_t pwrite64(int descriptor, const void *bytes, size_t count, off64_t offset) {
    char path[PATH_MAX];
    if (on_nas(descriptor)) {
        hang("hang_at", offset);
        if (reached("fail_at", offset)) return errno = EIO, -1;
        if (reached("flip_at", offset)) {
            char wrong = ~*(const char *)bytes;
            unlink(control("flip_at", path));
            return REAL(pwrite64)(descriptor, &wrong, 1, offset);
        }
    }
    return REAL(pwrite64)(descriptor, bytes, count, offset);
}

int linkat(int from_folder, const char *from, int to_folder, const char *to, int flags) {
    /* Like most SMB shares, it has no hard links. */
    if (on_nas(to_folder)) return errno = EPERM, -1;
    return REAL(linkat)(from_folder, from, to_folder, to, flags);
}

int renameat(int from_folder, const char *from, int to_folder, const char *to) {
    int result = REAL(renameat)(from_folder, from, to_folder, to);
    if (!result && on_nas(to_folder)) hang("hang_after_publishing", 0);
    return result;
}

int unlinkat(int folder, const char *name, int flags) {
    int result = REAL(unlinkat)(folder, name, flags);
    if (!result && !on_nas(folder)) hang("hang_after_deleting", 0);
    return result;
}

/* Preloaded into each of the drill's processes, to give it a disk and a clock that the drill can spoil.
 *
 * DRILL_DISK     the folder that stands for its disk
 * DRILL_PLATTER  where each of those files is copied, under its inode number, when it is synced
 * DRILL_PANEL    a file that holds a struct panel, shared with the drill
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) ({ static typeof(name) *real; real ?: (real = dlsym(RTLD_NEXT, #name)); })

struct panel {
    int64_t clock_offset_s, disk_is_full, writes_refused;
};

/* Other libraries start before this one does. */
static struct panel at_rest;
static volatile struct panel *panel = &at_rest;
static const char *disk, *platter;

__attribute__((constructor)) static void start(void) {
    disk = getenv("DRILL_DISK");
    platter = getenv("DRILL_PLATTER");
    int file = open(getenv("DRILL_PANEL"), O_RDWR);
    panel = mmap(NULL, sizeof *panel, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    int result = REAL(clock_gettime)(clock, now);
    if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE) now->tv_sec += panel->clock_offset_s;
    return result;
}

int gettimeofday(struct timeval *now, void *zone) {
    int result = REAL(gettimeofday)(now, zone);
    now->tv_sec += panel->clock_offset_s;
    return result;
}

time_t time(time_t *now) {
    time_t seconds = REAL(time)(NULL) + panel->clock_offset_s;
    return now ? *now = seconds : seconds;
}

/* Python 3.10 times its locks by the date, which the kernel knows to be another. */
int sem_timedwait(sem_t *semaphore, const struct timespec *until) {
    struct timespec true_until = {until->tv_sec - panel->clock_offset_s, until->tv_nsec};
    return REAL(sem_timedwait)(semaphore, &true_until);
}

static int is_on_disk(int file, char path[PATH_MAX]) {
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length > 0 ? length : 0] = 0;
    return disk && strncmp(path, disk, strlen(disk)) == 0 && path[strlen(disk)] == '/';
}

static int has_no_room(int file) {
    char path[PATH_MAX];
    if (!panel->disk_is_full || !is_on_disk(file, path)) return 0;
    __sync_fetch_and_add(&panel->writes_refused, 1);
    errno = ENOSPC;
    return 1;
}

ssize_t write(int file, const void *bytes, size_t size) {
    return has_no_room(file) ? -1 : REAL(write)(file, bytes, size);
}

ssize_t pwrite(int file, const void *bytes, size_t size, off_t at) {
    return has_no_room(file) ? -1 : REAL(pwrite)(file, bytes, size, at);
}

ssize_t pwrite64(int file, const void *bytes, size_t size, off64_t at) {
    return has_no_room(file) ? -1 : REAL(pwrite64)(file, bytes, size, at);
}

int fsync(int file) {
    char path[PATH_MAX], pin[PATH_MAX], kept[PATH_MAX], partial[PATH_MAX];
    struct stat status;
    if (!is_on_disk(file, path)) return REAL(fsync)(file);
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) return 0;
    snprintf(pin, sizeof pin, "%s/%ju.pin", platter, (uintmax_t)status.st_ino);
    snprintf(kept, sizeof kept, "%s/%ju", platter, (uintmax_t)status.st_ino);
    snprintf(partial, sizeof partial, "%s/partial", platter);

    int turn = open(platter, O_RDONLY | O_CLOEXEC);
    flock(turn, LOCK_EX);
    /* A second name keeps the inode's number from passing to another file. */
    if (link(path, pin) != 0 && errno != EEXIST && errno != ENOENT) abort();
    /* Closing a second descriptor would drop SQLite's locks, so one is opened only if this cannot read. */
    int source = (fcntl(file, F_GETFL) & O_ACCMODE) == O_WRONLY ? open(path, O_RDONLY | O_CLOEXEC) : file;
    int copy = open(partial, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    for (off_t at = 0; sendfile(copy, source, &at, 1 << 30) > 0;) {}
    close(copy);
    if (source != file) close(source);
    int result = rename(partial, kept);
    flock(turn, LOCK_UN);
    close(turn);
    return result;
}

int fdatasync(int file) { return fsync(file); }

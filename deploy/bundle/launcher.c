/* hyac-watch: starts the Python in lib/ with the loader and the C library that lie beside it.
 * It is linked statically, since an image may have another C library, or none and no shell.
 * The environment is the command's, and start.py undoes the one change made to it here. */
#define _GNU_SOURCE
#include <err.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static char *inside(const char *folder, const char *name) {
    char *path;
    if (asprintf(&path, "%s/%s", folder, name) < 0) err(71, "out of memory");
    return path;
}

int main(int argc, char **argv) {
    char *self = realpath((char *)getauxval(AT_EXECFN), NULL);
    if (!self) err(78, "cannot find its own folder");
    char *lib = inside(dirname(self), "lib");
    /* The image's own library, such as jemalloc, may not load beside our C library. */
    char *preload = getenv("LD_PRELOAD");
    if (preload && (setenv("HYAC_IMAGE_PRELOAD", preload, 1) || unsetenv("LD_PRELOAD")))
        err(71, "out of memory");
    /* The loader has our name, which is then the name of the process. */
    char *start[] = {inside(lib, "hyac-watch"), "--inhibit-cache", "--library-path", lib,
                     inside(lib, "python"), "-IBS", "-Xutf8", inside(lib, "start.py")};
    size_t count = sizeof start / sizeof *start;
    char *all[count + argc];
    memcpy(all, start, sizeof start);
    memcpy(all + count, argv + 1, argc * sizeof *argv);
    execv(all[0], all);
    err(78, "cannot run %s (copy the whole folder, to a place that allows running programs)", all[0]);
}

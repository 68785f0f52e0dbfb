/* Preloaded, it has SQLite give the version in $SQLITE_VERSION_NUMBER. */
#include <sqlite3.h>
#include <stdlib.h>

__attribute__((visibility("default"))) int sqlite3_libversion_number(void)
{
    const char *version = getenv("SQLITE_VERSION_NUMBER");
    return version ? (int)strtol(version, NULL, 10) : 0;
}

/* bench [PART]: all parts, or the one named. */
#include "bench.h"

static const struct {
    const char *name;
    void (*run)(void);
} parts[] = {
    {"memory", bench_memory},   {"file", bench_file},       {"redis", bench_redis},
    {"mariadb", bench_mariadb}, {"mysql", bench_mysql},     {"postgres", bench_postgres},
    {"command", bench_command}, {"holding", bench_holding},
};

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    int ran = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (argc < 2 || strcmp(argv[1], parts[i].name) == 0) {
            parts[i].run();
            ran++;
        }
    }
    if (!ran) {
        fprintf(stderr, "bench: there is no part named %s\n", argv[1]);
    }
    return !ran;
}

#include "bench.h"

enum {
    ROUNDS = 41
};

static double time_each(contender contender, int repeats)
{
    struct timespec began;
    struct timespec ended;
    clock_gettime(CLOCK_MONOTONIC, &began);
    for (int i = 0; i < repeats; i++) {
        contender.once(contender.data);
    }
    clock_gettime(CLOCK_MONOTONIC, &ended);
    return ((double)(ended.tv_sec - began.tv_sec) * 1e6 + (double)(ended.tv_nsec - began.tv_nsec) / 1e3) /
           repeats;
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *numbers)
{
    qsort(numbers, ROUNDS, sizeof *numbers, compare_numbers);
    return numbers[ROUNDS / 2];
}

void compare(contender ours, contender bare, int repeats, double target)
{
    double our_times[ROUNDS];
    double bare_times[ROUNDS];
    double ratios[ROUNDS];
    time_each(ours, repeats);
    time_each(bare, repeats);
    for (int i = 0; i < ROUNDS; i++) {
        our_times[i] = time_each(ours, repeats);
        bare_times[i] = time_each(bare, repeats);
        ratios[i] = our_times[i] / bare_times[i];
    }
    double ratio = median(ratios);
    printf("%-14s %9.3f us   %-26s %9.3f us   %5.2fx (quartiles %.2f to %.2f), %s %gx\n", ours.name,
           median(our_times), bare.name, median(bare_times), ratio, ratios[ROUNDS / 4],
           ratios[3 * ROUNDS / 4], ratio <= target ? "within" : "MISSES", target);
}

void lock_and_unlock(void *store)
{
    onelock_lock *lock;
    REQUIRE(onelock_acquire(store, "team:42", NULL, &lock, NULL) == ONELOCK_OK);
    REQUIRE(onelock_release(lock, NULL) == ONELOCK_OK);
}

onelock_store *open_for_bench(const char *url)
{
    onelock_store *store;
    EXPECT(ONELOCK_OK, onelock_open(url, NULL, &store, &error));
    return store;
}

/* Speaks the protocol of ../README.md for onelock, or for a store's bare commands. */
#include "client.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    WORDS_MAX = 7,
    THREADS_MAX = 256
};

typedef struct loop {
    pthread_t thread;
    char key[600];
    int64_t from;
    int64_t until;
    int64_t work;
    _Atomic int64_t *counter; /* NULL if there is no work */
    int64_t all;
    int64_t in_window;
    int64_t worst;
} loop;

static const client *the_client;

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return (int64_t)time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static int64_t number(const char *word)
{
    return strtoll(word, NULL, 10);
}

static void *wait_for(const char *key)
{
    void *hold = the_client->lock(key, true);
    if (!hold) {
        errx(1, "%s cannot wait for %s", the_client->name, key);
    }
    return hold;
}

static void add_slowly(_Atomic int64_t *counter, int64_t work)
{
    int64_t seen = *counter;
    for (int64_t done = now() + work; now() < done;) {
    }
    *counter = seen + 1;
}

static void *run_loop(void *data)
{
    loop *loop = data;
    for (int64_t asked = now(); asked < loop->until; asked = now()) {
        void *hold = wait_for(loop->key);
        int64_t granted = now();
        if (loop->counter) {
            add_slowly(loop->counter, loop->work);
        }
        the_client->unlock(loop->key, hold);
        loop->all++;
        if (granted >= loop->from) {
            loop->in_window += granted < loop->until;
            loop->worst = granted - asked > loop->worst ? granted - asked : loop->worst;
        }
    }
    return NULL;
}

static _Atomic int64_t *map_counter(const char *path)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);
    void *counter = mmap(NULL, sizeof(int64_t), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (counter == MAP_FAILED) {
        errx(1, "cannot map %s", path);
    }
    close(fd);
    return counter;
}

static void run(const char *const *words, bool contend)
{
    static loop loops[THREADS_MAX];
    int64_t count = number(words[2]);
    if (count < 1 || count > THREADS_MAX) {
        errx(1, "there can be 1 to %d threads", THREADS_MAX);
    }
    loop sum = {.from = number(words[3]), .until = number(words[4]), .work = number(words[5])};
    sum.counter = contend ? map_counter(words[6]) : NULL;
    for (int i = 0; i < count; i++) {
        loops[i] = sum;
        snprintf(loops[i].key, sizeof loops[i].key, contend ? "%s" : "%s:%d", words[1], i);
        if (pthread_create(&loops[i].thread, NULL, run_loop, &loops[i]) != 0) {
            errx(1, "cannot start a thread");
        }
    }
    for (int i = 0; i < count; i++) {
        pthread_join(loops[i].thread, NULL);
        sum.all += loops[i].all;
        sum.in_window += loops[i].in_window;
        sum.worst = loops[i].worst > sum.worst ? loops[i].worst : sum.worst;
    }
    if (contend) {
        munmap((void *)sum.counter, sizeof *sum.counter);
    }
    printf("%" PRId64 " %" PRId64 " %" PRId64 "\n", sum.all, sum.in_window, sum.worst);
}

static void handle(const char *const *words)
{
    static void *hold;
    if (strcmp(words[0], "try") == 0) {
        hold = the_client->lock(words[1], false);
        puts(hold ? "held" : "busy");
    } else if (strcmp(words[0], "lock") == 0) {
        hold = wait_for(words[1]);
        puts("held");
    } else if (strcmp(words[0], "unlock") == 0) {
        the_client->unlock(words[1], hold);
        puts("free");
    } else if (strcmp(words[0], "spread") == 0 || strcmp(words[0], "contend") == 0) {
        run(words, words[0][0] == 'c');
    } else {
        errx(1, "no such request: %s", words[0]);
    }
}

static void handle_queue_request(const queue *queue, const char *const *words)
{
    if (strcmp(words[0], "add") == 0) {
        queue->add(number(words[1]));
        puts("added");
    } else if (strcmp(words[0], "work") == 0) {
        int64_t began = now();
        int64_t ran = queue->work(number(words[1]), number(words[2]));
        printf("%" PRId64 " %" PRId64 "\n", ran, now() - began);
    } else if (strcmp(words[0], "count") == 0) {
        printf("%" PRId64 "\n", queue->count_done());
    } else {
        errx(1, "no such request: %s", words[0]);
    }
}

static const client *client_named(const char *name)
{
    static const client *const clients[] = {
        &onelock_client,
        &bare_redis,
        &bare_memcached,
        &bare_zookeeper,
        &bare_mysql,
        &bare_mysql_table,
        &bare_postgres,
        &bare_postgres_table,
        &onelock_jobs_client,
        &bare_mysql_jobs,
        &bare_postgres_jobs,
        &bare_sqlite_jobs,
        NULL,
    };
    for (const client *const *each = clients; *each; each++) {
        if (strcmp((*each)->name, name) == 0) {
            return *each;
        }
    }
    errx(1, "no such client: %s", name);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        errx(1, "usage: c_peer CLIENT ADDRESS");
    }
    the_client = client_named(argv[1]);
    the_client->open(argv[2]);
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    for (char line[2048]; fgets(line, sizeof line, stdin);) {
        const char *words[WORDS_MAX];
        char *rest = line;
        for (size_t i = 0; i < WORDS_MAX; i++) {
            words[i] = rest ? strsep(&rest, " \n") : "";
        }
        the_client->queue ? handle_queue_request(the_client->queue, words) : handle(words);
    }
    if (the_client->close) {
        the_client->close();
    }
    return 0;
}

/* The file store on a damaged directory. The input is a line of calls, the table's last ticket, the slots of
 * one column and one overflow slot, and with what is left over, the file of a kept result. */
#include "fuzz/fuzz.h"
#include "stores/file/entry.h"
#include "stores/file/file.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <unistd.h>

enum {
    ROWS = 6
};

static char directory[] = "/tmp/onelock-fuzz-XXXXXX";
static file_store *store;
static char result_path[PATH_MAX];

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_directory(void)
{
    nftw(directory, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static void keep_a_result(void)
{
    driver_request holder = {"key", 3, "", .serial = 1, .mode = {HOLD_EXCLUSIVE, 0}};
    file_driver.take(store, &holder, 1, NEVER);
    ENSURE(file_driver.put_record(store, &holder, &(driver_record){"", 0, DAY, false}, NEVER, NULL) ==
           ONELOCK_OK);
    glob_t found;
    snprintf(result_path, sizeof result_path, "%s/results-*/*/*", directory);
    ENSURE(glob(result_path, 0, NULL, &found) == 0);
    snprintf(result_path, sizeof result_path, "%s", found.gl_pathv[0]);
    globfree(&found);
}

/* A claim's note says where its entry is: here, in the column's first row. */
static void call_with_note(driver_batch_fn *call, driver_request *request)
{
    request->driver_data = subject_of(request->name, request->name_length).column + 1;
    call(store, request, 1, NEVER);
}

#define WITH_NOTE(method)                                                                                    \
    static void method(void *handle, driver_request *requests, size_t count, nanos deadline)                 \
    {                                                                                                        \
        (void)handle, (void)count, (void)deadline;                                                           \
        call_with_note(file_driver.method, requests);                                                        \
    }
WITH_NOTE(take)
WITH_NOTE(renew)
WITH_NOTE(release)

static void set_up(void)
{
    char url[64];
    ENSURE(mkdtemp(directory) && atexit(remove_directory) == 0);
    snprintf(url, sizeof url, "file://%s", directory);
    store = driver_open(&file_driver, url);
    ENSURE(store && table_grow(&store->table, CROWDED_ROWS + 1) == 0);
    keep_a_result();
    /* Owners with small numbers are alive. */
    ENSURE(fcntl(open(store->table.path.text, O_RDWR), F_OFD_SETLK,
                 &(struct flock){.l_type = F_WRLCK, .l_len = 1 << 30}) == 0);
}

static void fill(void *place, size_t size, cursor *input)
{
    size_t given = input->left < size ? input->left : size;
    memset(mempcpy(place, input->at, given), 0, size - given);
    cursor_advance(input, given);
}

static void fill_slot(slot *slot, const subject *subject, cursor *input)
{
    fill(slot, input->left >= sizeof *slot ? sizeof *slot : 0, input);
    /* So that a zero stands for what no mutation would guess. */
    slot->hash ^= subject->hash;
    slot->owner = slot->owner == 1 ? store->table.owner : slot->owner;
}

FUZZ(input)
{
    if (!store) {
        set_up();
    }
    cursor calls = cursor_field(&input, '\n');
    table_file *file = store->table.file;
    subject subject = subject_of("key", 3);
    fill(&file->last_ticket, sizeof file->last_ticket, &input);
    file->heights[subject.column] = ROWS;
    for (uint32_t row = 0; row < ROWS; row++) {
        fill_slot(&file->slots[row][subject.column], &subject, &input);
    }
    slot *overflow = &file->slots[CROWDED_ROWS][subject.column == 0];
    file->overflow_end = OVERFLOW_START + 2;
    fill_slot(overflow, &subject, &input);
    int fd = open(result_path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    ENSURE(write(fd, input.at, input.left) == (ssize_t)input.left && close(fd) == 0);
    driver noting = file_driver;
    noting.take = take;
    noting.renew = renew;
    noting.release = release;
    for (int count = 0; calls.left && count < 4; count++) {
        cursor call = cursor_field(&calls, ' ');
        /* These two would take the result's file away. */
        if (!cursor_equals(call, "put") && !cursor_equals(call, "forget")) {
            driver_call(&noting, store, call);
        }
    }
    for (uint32_t row = 0; row < table_height(&store->table, subject.column); row++) {
        memset(&file->slots[row][subject.column], 0, sizeof(slot));
    }
    memset(overflow, 0, sizeof *overflow);
}

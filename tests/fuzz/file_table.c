/* The file store on a damaged directory. The input is a line of calls, the table's last ticket, the slots of
 * one column and one overflow slot, and with what is left over, the file of a record. */
#include "fuzz/fuzz.h"
#include "stores/file/store.h"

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
static char record_path[PATH_MAX];

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_directory(void)
{
    nftw(directory, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static void put_a_record(void)
{
    driver_request holder = {"key", 3, "", .serial = 1, .mode = {HOLD_EXCLUSIVE, 0}};
    file_driver.take(store, &holder, 1, NEVER);
    ENSURE(file_driver.put_record(store, &holder, &(driver_record){"", 0, DAY, false}, NEVER, NULL) ==
           ONELOCK_OK);
    glob_t found;
    snprintf(record_path, sizeof record_path, "%s/results-*/*/*", directory);
    ENSURE(glob(record_path, 0, NULL, &found) == 0);
    snprintf(record_path, sizeof record_path, "%s", found.gl_pathv[0]);
    globfree(&found);
}

/* A claim's driver_data says where its entry is: here, in the column's first row. */
static void call_with_slot(driver_batch_fn *call, driver_request *request)
{
    request->driver_data = queue_of(&store->table, request->name, request->name_length).column + 1;
    call(store, request, 1, NEVER);
}

#define WITH_SLOT(method)                                                                                    \
    static void method(void *handle, driver_request *requests, size_t count, nanos deadline)                 \
    {                                                                                                        \
        (void)handle, (void)count, (void)deadline;                                                           \
        call_with_slot(file_driver.method, requests);                                                        \
    }
WITH_SLOT(take)
WITH_SLOT(renew)
WITH_SLOT(release)

static void set_up(void)
{
    char url[64];
    ENSURE(mkdtemp(directory) && atexit(remove_directory) == 0);
    snprintf(url, sizeof url, "file://%s", directory);
    store = driver_open(&file_driver, url);
    ENSURE(store && table_grow(&store->table, OVERFLOW_FIRST_ROW + 1) == 0);
    put_a_record();
    /* Owners with small numbers are alive. */
    ENSURE(fcntl(open(store->table.path.text, O_RDWR), F_OFD_SETLK,
                 &(struct flock){.l_type = F_WRLCK, .l_len = 1 << 30}) == 0);
}

static void fill(void *address, size_t size, cursor *input)
{
    size_t given = input->left < size ? input->left : size;
    memset(mempcpy(address, input->at, given), 0, size - given);
    cursor_advance(input, given);
}

static void fill_slot(slot *slot, const queue *queue, cursor *input)
{
    fill(slot, input->left >= sizeof *slot ? sizeof *slot : 0, input);
    /* A zero in the input gives the right hash, and a 1 this handle's owner. No mutation would find those. */
    slot->hash ^= queue->hash;
    slot->owner = slot->owner == 1 ? store->table.owner : slot->owner;
}

FUZZ(input)
{
    if (!store) {
        set_up();
    }
    cursor calls = cursor_field(&input, '\n');
    table_file *file = store->table.file;
    queue queue = queue_of(&store->table, "key", 3);
    fill(&file->last_ticket, sizeof file->last_ticket, &input);
    file->used_rows[queue.column] = ROWS;
    for (uint32_t row = 0; row < ROWS; row++) {
        fill_slot(&file->slots[row][queue.column], &queue, &input);
    }
    slot *overflow = &file->slots[OVERFLOW_FIRST_ROW][queue.column == 0];
    file->overflow_end = OVERFLOW_START + 2;
    fill_slot(overflow, &queue, &input);
    int fd = open(record_path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    ENSURE(write(fd, input.at, input.left) == (ssize_t)input.left && close(fd) == 0);
    driver with_slots = file_driver;
    with_slots.take = take;
    with_slots.renew = renew;
    with_slots.release = release;
    for (int count = 0; calls.left && count < 4; count++) {
        cursor call = cursor_field(&calls, ' ');
        /* These two would remove the record's file. */
        if (!cursor_equals(call, "put") && !cursor_equals(call, "forget")) {
            driver_call(&with_slots, store, call);
        }
    }
    for (uint32_t row = 0; row < table_used_rows(&store->table, queue.column); row++) {
        memset(&file->slots[row][queue.column], 0, sizeof(slot));
    }
    memset(overflow, 0, sizeof *overflow);
}

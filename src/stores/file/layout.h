/* The table that a host's processes map: format 1. A file of zeros is an empty table.
 *
 * There is no mutex in it, so a process that is killed or frozen half-way through an update blocks nobody. */
#ifndef ONELOCK_STORES_FILE_LAYOUT_H
#define ONELOCK_STORES_FILE_LAYOUT_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define TABLE_MAGIC UINT64_C(0x316b636f6c656e6f) /* "onelock1" on a little-endian machine */

/* Set in a slot's ticket until its number is drawn. The other bits make the value unique. */
#define TICKET_UNDRAWN (UINT64_C(1) << 63)

/* Kernel locks on the file's bytes, far past its end, say who uses it. A handle locks
 * - the byte at its owner number. Version 0.1.0 takes a write lock, and later ones a read lock;
 * - one byte from NAME_LOCKS on, for the file name by which it opened the table;
 * - all bytes from PROXY_OWNERS on, once it has added an overflow entry. */
#define NAME_LOCKS (UINT64_C(1) << 61)
#define PROXY_OWNERS (UINT64_C(1) << 62)

/* A crowded name's further entries are overflow entries: one slot each, in other columns, from OVERFLOW_START
 * on. Version 0.1.0 does not look there, so a proxy entry in the name's own column stands for them. */
#define PROXY_SERIAL UINT64_MAX
#define MODE_OVERFLOW (UINT32_C(1) << 31)

/* In `mount`, for a table that was opened through a network file system. */
#define NETWORK_MOUNT UINT64_C(1)

enum {
    COLUMNS = 251, /* a prime, so that a column's slots do not compete for one cache set */
    ROWS_MAX = 4096,
    BELLS = 256,
    SLOT_WORDS = 23,
    SLOT_TEXT = SLOT_WORDS * 8,
    ENTRY_SLOTS_MAX = 5,
    CROWDED_ROWS = 1024,
    /* Slots are also numbered row by row. Overflow entries leave the last rows to other names. */
    OVERFLOW_START = CROWDED_ROWS * COLUMNS,
    OVERFLOW_END = (ROWS_MAX - 256) * COLUMNS
};

/* An entry is a claim on a name: one slot with a ticket, and more of the same column if its text needs them.
 * Only its owner writes to a slot, except that anyone may draw its ticket, end its lease, or free it once the
 * owner is dead. A reader checks afterwards that the ticket has not changed. */
typedef struct slot {
    _Atomic uint64_t owner;  /* 0: free. An owner lives while the file's byte at this offset is locked */
    _Atomic uint64_t ticket; /* 0: no entry starts here. Its place in the queue, and its token */
    _Atomic uint64_t hash;   /* XXH3 of the name */
    _Atomic int64_t expires; /* on the host's CLOCK_BOOTTIME; 0 once it has ended, which is final */
    _Atomic uint64_t serial;
    _Atomic int64_t since_ms; /* 0 while it waits */
    _Atomic uint64_t more;    /* the rows that continue the text, 16 bits each; or see proxy_link */
    _Atomic int64_t pid;
    _Atomic uint32_t text_size;
    _Atomic uint32_t mode;             /* its letter, and above those 8 bits the number of permits */
    _Atomic uint64_t text[SLOT_WORDS]; /* the name, the label and the host, each ended by a NUL */
} slot;

typedef struct table_file {
    _Atomic uint64_t magic;
    _Atomic uint64_t machine;      /* names the directory that new results go to; see this_machine */
    _Atomic uint32_t rows;         /* that the file has room for */
    _Atomic uint32_t next_shelf;   /* where the sweep of expired results goes on */
    _Atomic int64_t swept_at;      /* on CLOCK_BOOTTIME */
    _Atomic uint64_t mount;        /* 0 on a local file system, NETWORK_MOUNT, or a hash of a FUSE mount */
    _Atomic uint32_t overflow_end; /* no overflow entry has had this slot number, or a higher one */
    _Alignas(64) _Atomic uint64_t last_ticket;
    _Alignas(64) _Atomic uint32_t heights[COLUMNS]; /* no slot at or past this row has been used */
    _Alignas(64) _Atomic uint32_t turns[COLUMNS];   /* raised when a waiter in the column should look again */
    _Alignas(64) _Atomic uint32_t bells[BELLS];     /* futexes, shared by the owners with one remainder */
    _Alignas(4096) slot slots[ROWS_MAX][COLUMNS];
} table_file;

_Static_assert(sizeof(slot) == 256 && offsetof(table_file, slots) == 4096, "the layout is a stored format");
_Static_assert(offsetof(table_file, last_ticket) == 64, "the layout is a stored format");
_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "processes share these words");

#endif

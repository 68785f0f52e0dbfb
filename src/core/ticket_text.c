#include "core/ticket_text.h"

#include "base/buffer.h"
#include "base/error.h"
#include "core/lock.h"
#include "core/store.h"

#include <stdio.h>
#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define PREFIX "onelock1_"
#define SPACES " \t\r\n"

typedef struct checksum {
    char text[sizeof "_01234567"];
} checksum;

static checksum checksum_of(const char *text, size_t length)
{
    checksum sum;
    snprintf(sum.text, sizeof sum.text, "_%08x", (unsigned)XXH3_64bits(text, length));
    return sum;
}

static void append_number(buffer *out, uint64_t number)
{
    buffer_append_number(out, (int64_t)number);
    buffer_append_text(out, "_");
}

static bool repeats_earlier_key(const onelock_lock *lock, size_t index)
{
    size_t first = 0;
    while (lock->refs[first].claim != lock->refs[index].claim) {
        first++;
    }
    return first < index;
}

/* These members of a claim do not change after its grant. */
static void append_key(buffer *out, const claim *claim, size_t prefix_length)
{
    buffer_append_text(out, "_");
    append_number(out, claim->serial);
    append_number(out, claim->token);
    append_number(out, claim->driver_data);
    for (const char *at = claim->name + prefix_length; *at; at++) {
        char digits[3];
        snprintf(digits, sizeof digits, "%02x", (unsigned char)*at);
        buffer_append_text(out, digits);
    }
}

char *ticket_write(const onelock_lock *lock)
{
    const onelock_store *store = lock->store;
    hold_mode mode = lock->refs[0].claim->mode;
    char start[128];
    snprintf(start, sizeof start, PREFIX "%s_%.*s_%c_%u", store->identity.id, TICKET_STORE_ID_LENGTH,
             store->id, mode.kind, (unsigned)mode.permits);
    buffer out = {0};
    buffer_append_text(&out, start);
    for (size_t i = 0; i < lock->count; i++) {
        if (!repeats_earlier_key(lock, i)) {
            append_key(&out, lock->refs[i].claim, store->prefix_length);
        }
    }
    if (!out.failed) {
        buffer_append_text(&out, checksum_of(out.bytes, out.size).text);
    }
    if (out.failed) {
        buffer_free(&out);
    }
    return out.bytes;
}

static bool is_hex(const char *text, size_t length)
{
    return strspn(text, "0123456789abcdef") >= length;
}

static bool read_number(cursor *text, int64_t *number)
{
    return cursor_number(text, number) && cursor_skip(text, "_");
}

static bool read_id(cursor *text, char *id, size_t size)
{
    return cursor_copy(cursor_field(text, '_'), id, size) && is_hex(id, size - 1);
}

static bool read_mode(cursor *text, hold_mode *mode)
{
    cursor kind = cursor_field(text, '_');
    int64_t permits;
    if (kind.left != 1 || !read_number(text, &permits) || permits > ONELOCK_PERMITS_MAX) {
        return false;
    }
    *mode = (hold_mode){(hold_kind)*kind.at, (uint32_t)permits};
    return permits ? mode->kind == HOLD_PERMIT : mode->kind == HOLD_EXCLUSIVE || mode->kind == HOLD_SHARED;
}

bool ticket_next_key(ticket *ticket, ticket_key *key)
{
    cursor text = ticket->keys;
    if (!read_number(&text, &key->serial) || !read_number(&text, &key->token) ||
        !read_number(&text, &key->driver_data)) {
        return false;
    }
    cursor digits = cursor_field(&text, '_');
    size_t length = digits.left / 2;
    if (length == 0 || length > ONELOCK_KEY_MAX || digits.left % 2 != 0 || !is_hex(digits.at, digits.left)) {
        return false;
    }
    for (size_t i = 0; i < length; i++) {
        key->key[i] = (char)strtol((char[]){digits.at[2 * i], digits.at[2 * i + 1], '\0'}, NULL, 16);
    }
    key->key[length] = '\0';
    if (strlen(key->key) < length) {
        return false;
    }
    ticket->keys = text;
    return true;
}

static bool read_ticket(cursor text, ticket *ticket)
{
    size_t sum_length = sizeof(checksum) - 1;
    if (text.left < sum_length) {
        return false;
    }
    text.left -= sum_length;
    if (memcmp(text.at + text.left, checksum_of(text.at, text.left).text, sum_length) != 0 ||
        !cursor_skip(&text, PREFIX) || !read_id(&text, ticket->handle_id, sizeof ticket->handle_id) ||
        !read_id(&text, ticket->store_id, sizeof ticket->store_id) || !read_mode(&text, &ticket->mode)) {
        return false;
    }
    ticket->keys = text;
    struct ticket rest = *ticket;
    for (ticket_key key; ticket_next_key(&rest, &key);) {
    }
    return text.left > 0 && rest.keys.left == 0;
}

onelock_status ticket_parse(const char *text, ticket *ticket, onelock_error *error)
{
    text = text ? text + strspn(text, SPACES) : "";
    size_t length = strlen(text);
    while (length > 0 && strchr(SPACES, text[length - 1])) {
        length--;
    }
    if (length == 0) {
        return error_set(error, ONELOCK_INVALID, "the ticket is empty");
    }
    if (strncmp(text, PREFIX, strlen(PREFIX)) != 0) {
        return error_set(error, ONELOCK_INVALID, KEY_FORMAT " is not a ticket: a ticket starts with " PREFIX,
                         text);
    }
    return read_ticket((cursor){text, length}, ticket)
               ? ONELOCK_OK
               : error_set(error, ONELOCK_INVALID, "the ticket is damaged: a part is missing or changed");
}

/* Acquiring, using and releasing locks, and tickets. */
#include "support.h"

#include <onelock/ticket.h>
#include <stdlib.h>
#include <string.h>

/* With a `done` completion it starts the call. Without, it blocks and returns the lock. */
METHOD(jlong, NativeHold, acquire, jlong store, jbyteArray key_bytes, jbyteArray label_bytes,
       jbyteArray owner_bytes, jlong wait_ms, jlong max_hold_ms, jlong min_hold_ms, jboolean reentrant,
       jboolean shared, jint permits, jlong lost, jlong canceller, jlong done)
{
    TEXT(joined);
    TEXT(label);
    TEXT(owner);
    if (!text_read(env, key_bytes, &joined) || !text_read(env, label_bytes, &label) ||
        !text_read(env, owner_bytes, &owner)) {
        return 0;
    }
    const char *keys[ONELOCK_KEYS_MAX];
    size_t count = text_split(&joined, keys, ONELOCK_KEYS_MAX);
    const onelock_options *options =
        ONELOCK_OPTIONS(.wait_ms = wait_ms, .max_hold_ms = max_hold_ms, .min_hold_ms = min_hold_ms,
                        .label = label.bytes, .owner = owner.bytes, .reentrant = reentrant, .shared = shared,
                        .permits = (uint32_t)permits, .on_lost = lost ? onelock_post_lost : NULL,
                        .on_lost_data = pointer(lost), .canceller = pointer(canceller),
                        .keep_waiting = done ? NULL : not_interrupted, .keep_waiting_data = env);
    onelock_lock *lock = NULL;
    onelock_error error;
    if (done) {
        onelock_acquire_async(pointer(store), keys, count, options, onelock_post_done, pointer(done), &error);
    } else {
        onelock_acquire_all(pointer(store), keys, count, options, &lock, &error);
    }
    check(env, &error);
    return address(lock);
}

METHOD(void, NativeHold, release, jlong lock)
{
    onelock_error error;
    onelock_release(pointer(lock), &error);
    check(env, &error);
}

METHOD(jboolean, NativeHold, startRelease, jlong lock, jlong done)
{
    return onelock_release_async(pointer(lock), NULL, onelock_post_done, pointer(done), NULL) == ONELOCK_OK;
}

METHOD(jbyteArray, NativeHold, detach, jlong lock, jlong for_ms)
{
    char *ticket;
    onelock_error error;
    onelock_detach(pointer(lock), for_ms, &ticket, &error);
    jbyteArray bytes = check(env, &error) ? new_bytes(env, ticket, strlen(ticket)) : NULL;
    free(ticket);
    return bytes;
}

METHOD(void, NativeEngine, checkTickets, jlong store)
{
    onelock_error error;
    onelock_tickets_check(pointer(store), &error);
    check(env, &error);
}

METHOD(void, NativeEngine, extendTicket, jlong store, jbyteArray ticket_bytes, jlong for_ms)
{
    TEXT(ticket);
    onelock_error error;
    if (text_read(env, ticket_bytes, &ticket)) {
        onelock_ticket_extend(pointer(store), ticket.bytes, for_ms, &error);
        check(env, &error);
    }
}

METHOD(void, NativeEngine, releaseTicket, jlong store, jbyteArray ticket_bytes)
{
    TEXT(ticket);
    onelock_error error;
    if (text_read(env, ticket_bytes, &ticket)) {
        onelock_ticket_release(pointer(store), ticket.bytes, &error);
        check(env, &error);
    }
}

METHOD(jlong, NativeGrant, token, jlong lock, jint index)
{
    return (jlong)onelock_token_at(pointer(lock), (size_t)index);
}

METHOD(jlong, NativeGrant, remainingMs, jlong lock)
{
    return onelock_remaining_ms(pointer(lock));
}

METHOD(jboolean, NativeGrant, held, jlong lock)
{
    return onelock_held(pointer(lock));
}

METHOD(void, NativeGrant, throwIfLost, jlong lock)
{
    onelock_error error;
    if (onelock_check(pointer(lock), &error) == ONELOCK_LOST) {
        check(env, &error);
    }
}

METHOD(void, NativeGrant, renew, jlong lock)
{
    onelock_error error;
    onelock_renew(pointer(lock), &error);
    check(env, &error);
}

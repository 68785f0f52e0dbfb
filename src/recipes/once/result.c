#include "recipes/once/result.h"

#include "base/error.h"

#include <onelock/binding.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RECORD_MARK "onelock1 "

enum {
    HEADER_MAX = 64
};

void result_clear(onelock_result *result)
{
    buffer_free(&result->content);
    *result = (onelock_result){0};
}

void onelock_result_discard(onelock_result *result)
{
    if (result) {
        result_clear(result);
        result->dropped = true;
    }
}

bool onelock_result_append(onelock_result *result, const void *bytes, size_t size)
{
    if (!result || result->dropped || size == 0) {
        return onelock_result_kept(result);
    }
    if (size > ONELOCK_RESULT_MAX - result->content.size || !buffer_append(&result->content, bytes, size)) {
        onelock_result_discard(result);
        return false;
    }
    return true;
}

bool onelock_result_ran(const onelock_result *result)
{
    return result && result->ran;
}

bool onelock_result_kept(const onelock_result *result)
{
    return result && !result->dropped;
}

int64_t onelock_result_age_ms(const onelock_result *result)
{
    return result ? result->age / MILLISECOND : 0;
}

const void *onelock_result_bytes(const onelock_result *result, size_t *size)
{
    if (size) {
        *size = result ? result->content.size : 0;
    }
    return result && result->content.bytes ? result->content.bytes : "";
}

void onelock_result_free(onelock_result *result)
{
    if (result) {
        buffer_free(&result->content);
        free(result);
    }
}

static bool parse_header(const char *header, size_t rest, record *record, long long *fingerprint_length)
{
    const char *state = header + strlen(RECORD_MARK);
    if (strncmp(header, RECORD_MARK, strlen(RECORD_MARK)) != 0 || !*state || !strchr("raudnec", *state)) {
        return false;
    }
    char *end;
    record->state = (record_state)*state;
    record->keep = from_ms(later(strtoll(state + 1, &end, 10), 0));
    *fingerprint_length = strtoll(end, &end, 10);
    return !*end && *fingerprint_length >= -1 && *fingerprint_length <= (long long)rest;
}

onelock_status record_decode(const driver_record *stored, record *record, onelock_error *error)
{
    *record = (struct record){.left = stored->keep};
    if (!stored->bytes) {
        return ONELOCK_OK;
    }
    const char *newline = memchr(stored->bytes, '\n', stored->size < HEADER_MAX ? stored->size : HEADER_MAX);
    char header[HEADER_MAX] = "";
    size_t length = newline ? (size_t)(newline - stored->bytes) : 0;
    memcpy(header, stored->bytes, length);
    long long fingerprint_length;
    if (!newline || !parse_header(header, stored->size - length - 1, record, &fingerprint_length)) {
        return error_set(
            error, ONELOCK_UNSUPPORTED,
            "the key's stored result is damaged, or in a newer format: upgrade, or forget the key");
    }
    record->fingerprint = fingerprint_length < 0 ? NULL : newline + 1;
    record->fingerprint_length = (size_t)later(fingerprint_length, 0);
    record->result = newline + 1 + record->fingerprint_length;
    record->size = stored->size - length - 1 - record->fingerprint_length;
    return ONELOCK_OK;
}

onelock_status record_encode(const record *record, driver_record *stored, onelock_error *error)
{
    *stored = (driver_record){.bytes = malloc(HEADER_MAX + record->fingerprint_length + record->size),
                              .keep = record->left};
    if (!stored->bytes) {
        return error_no_memory(error);
    }
    char *end = stored->bytes;
    end += sprintf(end, RECORD_MARK "%c %lld %d\n", record->state, (long long)(record->keep / MILLISECOND),
                   record->fingerprint ? (int)record->fingerprint_length : -1);
    if (record->fingerprint) {
        end = mempcpy(end, record->fingerprint, record->fingerprint_length);
    }
    if (record->size) {
        end = mempcpy(end, record->result, record->size);
    }
    stored->size = (size_t)(end - stored->bytes);
    return ONELOCK_OK;
}

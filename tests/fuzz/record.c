/* What run-once keeps, on every store. */
#include "fuzz/fuzz.h"
#include "recipes/once/result.h"

FUZZ(input)
{
    record first;
    record second;
    driver_record stored = {(char *)input.at, input.left, SECOND, false};
    if (record_decode(&stored, &first, NULL) != ONELOCK_OK) {
        return;
    }
    ENSURE(lies_within((cursor){first.result, first.size}, input) && first.keep >= 0);
    ENSURE(record_encode(&first, &stored, NULL) == ONELOCK_OK &&
           record_decode(&stored, &second, NULL) == ONELOCK_OK);
    ENSURE(second.state == first.state && second.keep / MILLISECOND == first.keep / MILLISECOND);
    ENSURE(!second.fingerprint == !first.fingerprint &&
           second.fingerprint_length == first.fingerprint_length);
    ENSURE(second.size == first.size && memcmp(second.result, first.result, first.size) == 0);
    free(stored.bytes);
}

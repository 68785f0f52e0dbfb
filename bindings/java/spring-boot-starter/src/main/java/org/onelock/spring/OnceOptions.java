package org.onelock.spring;

import java.lang.reflect.Type;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.onelock.OnceRequest;

/** A run-once call's settings, from an annotation or a request. They are not changed once a call has them. */
final class OnceOptions {
    final ResultType result;
    String template = "lambda";
    Duration wait = LockOptions.DEFAULT_WAIT;
    @Nullable Duration keep;
    @Nullable Duration maxHold;
    @Nullable String label;
    boolean atMostOnce;

    OnceOptions(Type resultType) {
        this(new ResultType(resultType));
    }

    private OnceOptions(ResultType result) {
        this.result = result;
    }

    OnceOptions copy() {
        OnceOptions copy = new OnceOptions(result);
        copy.template = template;
        copy.wait = wait;
        copy.keep = keep;
        copy.maxHold = maxHold;
        copy.label = label;
        copy.atMostOnce = atMostOnce;
        return copy;
    }

    <T extends @Nullable Object> OnceRequest<T> apply(OnceRequest<T> plain) {
        OnceRequest<T> request = plain.waitFor(wait);
        request = keep == null ? request : request.keep(keep);
        request = maxHold == null ? request : request.maxHold(maxHold);
        request = label == null ? request : request.label(label);
        return atMostOnce ? request.atMostOnce() : request;
    }
}

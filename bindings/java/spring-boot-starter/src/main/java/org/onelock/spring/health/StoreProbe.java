package org.onelock.spring.health;

import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.onelock.Onelock;
import org.onelock.OnelockException;
import org.onelock.Status;

/** Asks the store for the status of one key, which writes nothing. */
final class StoreProbe {
    private static final Log LOG = LogFactory.getLog(StoreProbe.class);
    private static final String KEY = "onelock-health-check";

    record Result(boolean up, Map<String, String> details) {
    }

    private final Onelock store;
    private final Duration timeout;
    private @Nullable FutureTask<?> request;

    StoreProbe(Onelock store, Duration timeout) {
        this.store = store;
        this.timeout = timeout;
    }

    Result check() {
        try {
            currentRequest().get(TimeUnit.NANOSECONDS.convert(timeout), TimeUnit.NANOSECONDS);
            return new Result(true, Map.of("store", store.name()));
        } catch (ExecutionException wrapper) {
            Throwable cause = wrapper.getCause();
            return down(cause instanceof OnelockException known ? known.status() : Status.FAILED, cause.toString());
        } catch (TimeoutException late) {
            return down(Status.UNAVAILABLE, "no answer within " + timeout.toMillis() + " ms");
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
            return down(Status.CANCELLED, "the thread was interrupted");
        }
    }

    /** Checks share a request that is in progress, so that a store that does not answer blocks only one thread. */
    private synchronized FutureTask<?> currentRequest() {
        if (request == null || request.isDone()) {
            FutureTask<?> next = new FutureTask<>(() -> store.status(KEY));
            Thread thread = new Thread(next, "onelock-health");
            thread.setDaemon(true);
            thread.start();
            request = next;
        }
        return request;
    }

    /** The cause is only logged, because a server's message may name the user. */
    private Result down(Status status, String cause) {
        LOG.warn("The health check of " + store.name() + " failed: " + cause);
        return new Result(false, Map.of("store", store.name(), "error", status.name().toLowerCase(Locale.ROOT)));
    }
}
